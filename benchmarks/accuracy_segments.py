"""Several requests in one sentence. Run it through `benchmarks.accuracy`."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

from benchmarks import corpora
from benchmarks.figures import Figure, Options
from benchmarks.scoring import percent, trained
from benchmarks.workloads import SNIPS, Workload
from sluice.engine.evaluation import protocols
from sluice.engine.schema.messages import Request

MOST_WRONGLY_CUT = 0.5  # per cent


def snips(options: Options) -> Iterator[Figure]:
    rows = corpora.first(corpora.rows("mixsnips", "dev"), options.rows)
    results = trained(SNIPS, options).parse_many([Request(row["text"]) for row in rows])
    hits = [is_whole(row, result.to_dict()) for row, result in zip(rows, results, strict=True)]
    yield percent("MixSNIPS dev frames, from plain SNIPS", fmean(hits), 78, f"{len(rows):,} rows")
    yield _wrongly_cut("SNIPS", SNIPS, options)


def hwu64(options: Options) -> Iterator[Figure]:
    yield _wrongly_cut("HWU64", Workload("hwu64"), options)


def is_whole(row: dict[str, Any], result: dict[str, Any]) -> bool:
    """Whether the set of intents and every span are right. To abstain is wrong."""
    parts = result.get("segments") or [result]
    intents = {part["intent"] and part["intent"]["name"] for part in parts}
    slots = [slot for part in parts for slot in part["slots"]]
    return intents == set(row["meta"]["intents"]) and _spans(slots) == _spans(row["slots"])


def _spans(slots: list[dict[str, Any]]) -> list[tuple[str, int, int]]:
    return sorted((slot["slot"], slot["start"], slot["end"]) for slot in slots)


def _wrongly_cut(title: str, workload: Workload, options: Options) -> Figure:
    answers = protocols.answer(trained(workload, options), workload.test(options))
    cut = [bool(result.to_dict().get("segments")) for _, result in answers]
    name, note = f"Single {title} requests wrongly cut", f"{sum(cut)} of {len(cut):,}"
    return Figure(name, 100 * fmean(cut), "%", at_most=MOST_WRONGLY_CUT, note=note)
