"""Slots alone: RESTAURANTS-8K and the HDPSM paper's table. Run through `benchmarks.accuracy`."""

from collections.abc import Iterator
from functools import cache
from typing import Literal

from msgspec.structs import replace

from benchmarks import corpora
from benchmarks.figures import Figure, Options
from benchmarks.scoring import calibration_error, from_rows, percent, report, trained, whole_corpus
from benchmarks.workloads import Workload
from sluice.engine.evaluation import protocols
from sluice.engine.evaluation.scorecard import score

Features = Literal["full", "paper"]

RANKINGS = {
    "CRF": protocols.Variant("crf"),
    "HDP N=5": protocols.Variant("hdpsm", 5),
    "HDP N=300": protocols.Variant("hdpsm", 300),
    "Sluice": protocols.SERVED,
}

# Table 2 of the HDPSM paper, in percent: training rows, then CRF, HDP N=5 and HDP N=300.
PUBLISHED = {
    25: (56.0, 70.6, 68.4),
    50: (70.9, 79.1, 76.5),
    75: (74.8, 82.4, 81.7),
    100: (79.1, 84.5, 83.7),
    200: (83.9, 90.1, 87.6),
    400: (90.4, 93.8, 93.6),
    800: (92.6, 95.3, 94.7),
    None: (93.8, 96.0, 95.1),
}


def restaurants8k(options: Options) -> Iterator[Figure]:
    for size, target in ((128, 72), (256, None), (1024, 92.5), (None, 96.3)):
        workload = Workload("restaurants8k", size)
        # The published subsets overlap the training rows that --dev scores.
        if size is None or options.dev:
            parser = trained(workload, options)
        else:
            parser = protocols.train(corpora.examples("restaurants8k", f"train-{size}"))
        slots = report(parser, workload.test(options)).slots
        yield percent(f"Mean slot F1 {from_rows(size)}", slots.macro_f1, target)
        if size in (1024, None):
            yield calibration_error(f"Slots {from_rows(size)}", slots)


def dstc3_first(options: Options) -> Iterator[Figure]:
    targets = {25: 71, 100: 93.5, None: 97}
    for size in _sizes(options):
        share = _exact_spans("full", size, options)["Sluice"]
        yield percent(f"Exact spans {from_rows(size)}", share, targets.get(size))


def table_2(features: Features, options: Options) -> Iterator[Figure]:
    gains = []
    for size in _sizes(options):
        shares = _exact_spans(features, size, options)
        gains.append(shares["HDP N=5"] - shares["CRF"])
        for name, published in zip(("CRF", "HDP N=5", "HDP N=300"), PUBLISHED[size], strict=True):
            target = 95 if (features, name, size) == ("paper", "HDP N=5", None) else None
            yield percent(f"{name} {from_rows(size)}", shares[name], target, f"paper: {published}")
    target = len(gains) if features == "paper" else None
    yield Figure("Sizes where N=5 beats the CRF", sum(gain > 0 for gain in gains), at_least=target)


def _sizes(options: Options) -> list[int | None]:
    return [25, None] if options.quick else list(PUBLISHED)


@cache
def _exact_spans(features: Features, size: int | None, options: Options) -> dict[str, float]:
    """For each ranking, the share of dstc3-first with every span right, over all the folds."""
    rows = [replace(row, acts=None) for row in whole_corpus("dstc3-first", options)]
    answers: dict[str, list[protocols.Answer]] = {name: [] for name in RANKINGS}
    for train, test in protocols.folds(rows, options.folds, seed=int(options.dev)):
        parser = protocols.train(train[:size], protocols.Variant(features=features))
        for name, variant in RANKINGS.items():
            answers[name] += protocols.answer(variant.rank(parser), test)
    return {name: score(answered).slots.accuracy for name, answered in answers.items()}
