"""What each kind of noise costs. Run it through `benchmarks.accuracy`."""

from collections.abc import Iterator

from benchmarks.figures import Figure, Options
from benchmarks.scoring import from_rows, percent, scored, trained
from benchmarks.workloads import Workload
from sluice.engine.evaluation.report import Report
from sluice.engine.evaluation.robustness import Robustness

MOST_POINTS_LOST = {
    "final punctuation": 1,
    "as Whisper writes": 1,
    "all capitals": 2,
    "bare lower case": None,
    "courtesy at start": 4,
    "courtesy at end": 4,
    "hesitation at start": 4,
    "hesitation at end": 4,
    "letters swapped": 9,
    "numbers respelt": None,
}


def snips(options: Options) -> Iterator[Figure]:
    for size in (800, None):
        yield from _losses("SNIPS frames", Workload("snips", size), options)


def hwu64(options: Options) -> Iterator[Figure]:
    return _losses("HWU64 frames", Workload("hwu64"), options)


def restaurants8k(options: Options) -> Iterator[Figure]:
    return _losses("RESTAURANTS-8K mean slot F1", Workload("restaurants8k"), options)


def _losses(title: str, workload: Workload, options: Options) -> Iterator[Figure]:
    title, plain = f"{title} {from_rows(workload.size)}", scored(workload, options)
    yield percent(f"{title}, plain", _share(plain), note=", ".join(_decided(plain)))
    robustness = Robustness()
    robustness.add(trained(workload, options), workload.test(options))
    for kind, noisy in robustness.reports().items():
        share = _share(noisy.report)
        notes = f"scores {100 * share:.1f}", *_decided(noisy.report), f"{noisy.changed:,} changed"
        loss = round(100 * (_share(plain) - share), 6)  # or exactly a point might miss its target
        most = MOST_POINTS_LOST[kind]
        yield Figure(f"{title}, loss: {kind}", loss, "points", at_most=most, note=", ".join(notes))


def _share(report: Report) -> float:
    """A corpus without intents has no frames."""
    return report.frames.accuracy if report.frames else report.slots.macro_f1


def _decided(report: Report) -> list[str]:
    return [f"decided {100 * report.decided.frames.accuracy:.1f}"] if report.frames else []
