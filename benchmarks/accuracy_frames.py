"""Intents with slots: SNIPS, HWU64 and xSID. Run them through `benchmarks.accuracy`."""

from collections.abc import Iterator

from benchmarks.figures import Figure, Options
from benchmarks.scoring import calibration_error, from_rows, percent, report, scored, trained
from benchmarks.workloads import Workload
from sluice.engine.evaluation import protocols
from sluice.engine.evaluation.report import Report
from sluice.engine.schema.messages import Example

# The HWU64 scenarios that have nothing to do with any intent of SNIPS.
OFF_TOPIC = (
    "alarm",
    "calendar",
    "cooking",
    "datetime",
    "email",
    "iot",
    "news",
    "social",
    "transport",
)


def snips(options: Options) -> Iterator[Figure]:
    for size, target in ((100, 37), (800, 69), (None, 90.5)):
        yield from _frames(scored(Workload("snips", size), options), from_rows(size), target)


def hwu64(options: Options) -> Iterator[Figure]:
    for size, target in ((800, None), (None, 73)):
        scores = scored(Workload("hwu64", size), options)
        yield from _frames(scores, from_rows(size), target)
        yield from _calibration(scores, from_rows(size))


def xsid(corpus: str, options: Options) -> Iterator[Figure]:
    return _frames(scored(Workload(corpus), options), "from the dev split")


def calibration(options: Options) -> Iterator[Figure]:
    for size in (800, None):
        yield from _calibration(scored(Workload("snips", size), options), from_rows(size))


def ranking(options: Options) -> Iterator[Figure]:
    """What the whole ranker adds to each of the paper's two methods."""
    for size in (100, 800, None):
        workload = Workload("snips", size)
        for title, variant in (
            ("the CRF alone", protocols.Variant("crf")),
            ("the paper's HDPSM, N=5", protocols.Variant("hdpsm", 5)),
            ("the whole ranker", protocols.SERVED),
        ):
            scores = report(variant.rank(trained(workload, options)), workload.test(options))
            yield percent(f"Frames {from_rows(size)}, {title}", scores.frames.accuracy)


def order(corpus: str, options: Options) -> Iterator[Figure]:
    workload = Workload(corpus)
    by_intent = sorted(workload.changes(options), key=lambda example: example.intent)
    in_order = report(protocols.train(by_intent), workload.test(options))
    shuffled = scored(workload, options)
    for name in ("intent accuracy", "frame accuracy"):
        one, other = 100 * in_order.headlines()[name], 100 * shuffled.headlines()[name]
        note = f"sorted by intent {one:.1f}, shuffled {other:.1f}"
        yield Figure(f"Gap in {name}", abs(one - other), "points", at_most=1, note=note)


def off_topic(options: Options) -> list[Example]:
    rows = Workload("hwu64").test(options)
    return [
        Example(row.text, out_of_scope=True) for row in rows if row.intent.startswith(OFF_TOPIC)
    ]


def abstention(options: Options) -> Iterator[Figure]:
    for size, targets in ((800, (97, 80)), (None, (None, None))):
        workload = Workload("snips", size)
        rows = [*workload.test(options), *off_topic(options)]
        shares = report(trained(workload, options), rows).abstention
        yield percent(f"SNIPS rows answered, {from_rows(size)}", shares.answered, targets[0])
        name = f"Off-topic HWU64 rows abstained on, {from_rows(size)}"
        yield percent(name, shares.abstained, targets[1], f"{shares.out_of_scope} rows")


def _frames(scores: Report, source: str, target: float | None = None) -> Iterator[Figure]:
    yield percent(f"Frames {source}", scores.frames.accuracy, target)
    yield percent(f"Intents {source}", scores.intents.accuracy)
    yield percent(f"Slot F1 {source}", scores.slots.f1)


def _calibration(scores: Report, source: str) -> Iterator[Figure]:
    yield calibration_error(f"Intents {source}", scores.intents)
    yield calibration_error(f"Slots {source}", scores.slots)
