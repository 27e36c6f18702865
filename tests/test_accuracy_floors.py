"""Quick guards against a loss of accuracy, on dev rows only. benchmarks/ has the real figures."""

import pytest

from benchmarks import corpora
from benchmarks.accuracy_frames import off_topic
from benchmarks.figures import Options
from benchmarks.scoring import report, scored, trained
from benchmarks.workloads import Workload

pytestmark = pytest.mark.skipif(not corpora.available(), reason=corpora.MISSING)

DEV = Options(dev=True)

# Raise a floor when the score rises, to a little under it.
FLOORS = [
    (Workload("snips", 100), "frame accuracy", 0.34),
    (Workload("snips", 800), "frame accuracy", 0.69),
    (Workload("hwu64", 800), "frame accuracy", 0.49),
    (Workload("restaurants8k", 256), "slot F1", 0.78),
    (Workload("dstc2", 800), "item F1", 0.84),
    (Workload("xsid-ja"), "slot F1", 0.85),
    (Workload("xsid-zh"), "slot F1", 0.72),
]
MAX_CALIBRATION_ERROR = 0.08  # twice the target, because a few hundred rows measure it roughly


@pytest.mark.parametrize(("workload", "figure", "floor"), FLOORS, ids=[w.name for w, *_ in FLOORS])
def test_accuracy(workload, figure, floor):
    assert scored(workload, DEV).headlines()[figure] >= floor


@pytest.mark.parametrize(
    ("corpus", "kind"), [("snips", "intents"), ("snips", "slots"), ("dstc2", "items")]
)
def test_calibration(corpus, kind):
    section = getattr(scored(Workload(corpus, 800), DEV), kind)
    assert section.calibration_error <= MAX_CALIBRATION_ERROR


def test_abstention():
    workload = Workload("snips", 800)
    shares = report(trained(workload, DEV), [*workload.test(DEV), *off_topic(DEV)]).abstention
    assert shares.answered >= 0.96
    assert shares.abstained >= 0.70
