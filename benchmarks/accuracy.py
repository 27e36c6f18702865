"""Every accuracy figure, on two processes: `python -m benchmarks.accuracy [NAME...] [--dev]`."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from benchmarks import accuracy_acts as acts
from benchmarks import accuracy_frames as frames
from benchmarks import accuracy_spans as spans
from benchmarks import figures
from benchmarks.figures import Measure, Options, Results
from sluice.engine.training import online

# The measures of a group share trained models, and so a process. The slowest groups come first.
GROUPS: list[dict[str, Measure]] = [
    {
        "snips": frames.snips,
        "snips-calibration": frames.calibration,
        "snips-ranking": frames.ranking,
        "snips-order": partial(frames.order, "snips"),
        "abstention": frames.abstention,
    },
    {"hwu64": frames.hwu64, "hwu64-order": partial(frames.order, "hwu64")},
    {"dstc3-first": spans.dstc3_first, "hdpsm-own-features": partial(spans.table_2, "full")},
    {"hdpsm-paper": partial(spans.table_2, "paper")},
    {"dstc2": partial(acts.dstc2, "dstc2", 90.0), "dstc2-calibration": acts.calibration},
    {"dstc2-batch": partial(acts.dstc2, "dstc2-batch", 88.2)},
    {"dstc2-run": acts.main_job, "dstc2-deployed": acts.deployed_parser},
    {"restaurants8k": spans.restaurants8k},
    {"hidden-foods": acts.hidden_foods},
    {"alex-pti-cs": acts.alex},
    {name: partial(frames.xsid, name) for name in ("xsid-ja", "xsid-zh")},
]


def on_two_processes(measures: dict[str, Measure], options: Options) -> Results:
    online.warm_up()  # or both processes might compile the kernels
    groups = [{name: measures[name] for name in group if name in measures} for group in GROUPS]
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        parts = pool.map(partial(figures.run_each, options=options), filter(None, groups))
        return {name: found for part in parts for name, found in part.items()}


if __name__ == "__main__":
    everything = {name: measure for group in GROUPS for name, measure in group.items()}
    figures.main("accuracy", everything, run=on_two_processes)
