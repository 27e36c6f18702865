"""The slowest parse while a rebuild trains in the background and is swapped in."""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

from benchmarks import figures, workloads
from benchmarks.figures import Figure, Options
from benchmarks.timing import seconds
from benchmarks.workloads import SNIPS
from sluice.engine import Engine

IDLE_SECONDS = 3.0


def parse_during(
    job: Callable[[], object], engine: Engine, texts: Sequence[str]
) -> tuple[list[float], float]:
    """Each parse's time, back to back for as long as the job runs, and the job's own."""
    times = []
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(seconds, job)
        # One clock reading ends a parse and starts the next, so no pause can fall between two.
        last = time.perf_counter()
        for text in cycle(texts):
            engine.parse(text)
            now = time.perf_counter()
            times.append(now - last)
            last = now
            if running.done():
                break
    return times, running.result()


def swap_latency(options: Options) -> Iterator[Figure]:
    texts = [example.text for example in SNIPS.test(options)]
    with Engine(workloads.scratch(), schedule=None) as engine:
        receipts = engine.learn_many(SNIPS.changes(options))

        def relearn() -> None:
            engine.learn({"retract": receipts[-1].id})
            engine.rebuild()

        for name, job in [
            ("a CRF trains and is swapped in", engine.rebuild),
            ("every model is relearnt after a retraction", relearn),
            ("nothing else runs", lambda: time.sleep(IDLE_SECONDS)),
        ]:
            times, took = parse_during(job, engine, texts)
            median, p99 = statistics.median(times), statistics.quantiles(times, n=100)[-1]
            note = f"{len(times):,} parses in {took:.1f} s; "
            note += f"median {median * 1e6:.0f} µs, p99 {p99 * 1e6:.0f} µs"
            yield Figure(f"Slowest parse while {name}", max(times) * 1e3, "ms", note=note)


MEASURES = {"swap": swap_latency}

if __name__ == "__main__":
    figures.main("swap_latency", MEASURES)
