"""Every accuracy figure, on two processes: `python -m benchmarks.accuracy [NAME...] [--dev]`."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from benchmarks import accuracy_acts as acts
from benchmarks import accuracy_frames as frames
from benchmarks import accuracy_noise as noise
from benchmarks import accuracy_probes as probes
from benchmarks import accuracy_segments as segments
from benchmarks import accuracy_spans as spans
from benchmarks import figures
from benchmarks.figures import Figure, Measure, Options, Results
from sluice.engine.training import online

# The measures of a group share trained models, and so a process. The slowest groups come first.
# A measure that needs the models of several groups has a part in each, under the one name.
GROUPS: list[dict[str, Measure]] = [
    {
        "snips": frames.snips,
        "snips-calibration": frames.calibration,
        "snips-ranking": frames.ranking,
        "snips-order": partial(frames.order, "snips"),
        "abstention": frames.abstention,
        "robustness": noise.snips,
        "segments": segments.snips,
    },
    {
        "hwu64": frames.hwu64,
        "hwu64-order": partial(frames.order, "hwu64"),
        "robustness": noise.hwu64,
        "segments": segments.hwu64,
    },
    {"dstc3-first": spans.dstc3_first, "hdpsm-own-features": partial(spans.table_2, "full")},
    {"hdpsm-paper": partial(spans.table_2, "paper")},
    {"dstc2": partial(acts.dstc2, "dstc2", 90.0), "dstc2-calibration": acts.calibration},
    {"dstc2-batch": partial(acts.dstc2, "dstc2-batch", 88.2)},
    {"dstc2-run": acts.main_job, "dstc2-deployed": acts.deployed_parser},
    {"restaurants8k": spans.restaurants8k, "robustness": noise.restaurants8k},
    {"probes": probes.probes},
    {"hidden-foods": acts.hidden_foods},
    {"alex-pti-cs": acts.alex},
    {name: partial(frames.xsid, name) for name in ("xsid-ja", "xsid-zh")},
]


def every_part(name: str, options: Options) -> Iterator[Figure]:
    for group in GROUPS:
        if name in group:
            yield from group[name](options)


def joined(groups: list[dict[str, Measure]], parts: list[Results]) -> Results:
    """Each measure's figures from all its groups. If one part failed, the measure has."""
    results: Results = {}
    failed = set()
    for group, part in zip(groups, parts, strict=True):
        failed |= group.keys() - part.keys()
        for name, found in part.items():
            results.setdefault(name, []).extend(found)
    return {name: found for name, found in results.items() if name not in failed}


def on_two_processes(measures: dict[str, Measure], options: Options) -> Results:
    online.warm_up()  # or both processes might compile the kernels
    chosen = ({name: group[name] for name in group if name in measures} for group in GROUPS)
    groups = list(filter(None, chosen))
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        return joined(groups, list(pool.map(partial(figures.run_each, options=options), groups)))


if __name__ == "__main__":
    everything = {name: partial(every_part, name) for group in GROUPS for name in group}
    figures.main("accuracy", everything, run=on_two_processes)
