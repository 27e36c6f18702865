"""Parsing and learning through `sluice serve`, on loopback: `python -m benchmarks.http_speed`."""

import shutil
import statistics
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import figures, timing, workloads
from benchmarks.engines.harness import SLUICE
from benchmarks.figures import Figure, Options
from benchmarks.http_load import Stream, flat_out, served, steadily
from benchmarks.speed_learning import BATCH
from benchmarks.workloads import DSTC2, SNIPS, Workload
from sluice.engine.schema.messages import to_wire

TARGET_RATE = 3000  # single parses a second
PARSE_RATE = TARGET_RATE / 2
LEARN_RATE = 100
TARGET_P99_MILLISECONDS = 10
LIST = 100  # requests in one body
SINGLE_EXAMPLES = 2000
SWAPS = 2
ROUND_SECONDS = 20
MOST_ROUNDS = 6


def parse(options: Options) -> Iterator[Figure]:
    """One server process, flat out. No answer comes from a cache, so requests may repeat."""
    seconds = 1 if options.quick else 10
    for workload in (SNIPS, DSTC2):
        requests = _requests(workload, options)
        lists = [requests[at : at + LIST] for at in range(0, len(requests) - LIST + 1, LIST)]
        target = TARGET_RATE if workload == SNIPS else None
        learner = ("--state", _trained_state(workload, options))
        for role, arguments in (
            ("a learner", learner),
            ("a learner that keeps requests", (*learner, "--keep-requests", "1h")),
            ("a replica", ("--model", workloads.snapshot_file(workload, options))),
        ):
            with served(*arguments) as server:
                rate, failed = flat_out(server, "/parse", requests, seconds)
                name, note = f"Single parses of {workload.name}, from {role}", f"{failed} failed"
                yield Figure(name, rate, "a second", at_least=target, note=note)
                if arguments == learner:
                    rate, failed = flat_out(server, "/parse", lists, seconds)
                    name = f"The same in lists of {LIST}"
                    yield Figure(name, rate * LIST, "a second", note=f"{failed} failed")


def learn(options: Options) -> Iterator[Figure]:
    """From one client into an empty folder. Each 200 waits for the disk."""
    for workload in (SNIPS, DSTC2):
        messages = list(map(to_wire, workload.changes(options)))
        for name, size, taken in (
            ("one a request", 1, messages[:SINGLE_EXAMPLES]),
            (f"in lists of {BATCH}", BATCH, messages),
        ):
            with served("--state", workloads.scratch()) as server:
                bodies = [taken[at : at + size] for at in range(0, len(taken), size)]
                seconds = sum(timing.seconds(partial(server.call, "/learn", b)) for b in bodies)
            yield Figure(f"Learning {workload.name}, {name}", len(taken) / seconds, "a second")


def latency(options: Options) -> Iterator[Figure]:
    """It starts with a quarter of SNIPS and learns on, so that the usual schedule swaps CRFs."""
    requests, messages = _requests(SNIPS, options), list(map(to_wire, SNIPS.changes(options)))
    known = len(messages) // 4
    examples = [message | {"id": None} for message in messages[known:]]  # so that repeats count
    parses, learns = Stream("/parse", requests, PARSE_RATE), Stream("/learn", examples, LEARN_RATE)
    seconds = 1 if options.quick else ROUND_SECONDS
    with served("--state", _trained_state(SNIPS._replace(size=known), options)) as server:
        before = server.call("/status")["rebuilds"]
        for _ in range(1 if options.quick else MOST_ROUNDS):
            steadily(server, [parses, learns], seconds)
            if (swaps := server.call("/status")["rebuilds"] - before) >= SWAPS:
                break
    name = f"p99 of {PARSE_RATE:,.0f} parses a second, while learning {LEARN_RATE} a second"
    yield _p99(name, parses.seconds, TARGET_P99_MILLISECONDS)
    yield _p99("p99 of those calls to /learn", learns.seconds)
    yield Figure("CRFs swapped in meanwhile", swaps, at_least=SWAPS)
    yield Figure("Failed requests", parses.failed + learns.failed, at_most=0)


def latency_in_bulk(options: Options) -> Iterator[Figure]:
    """Parses at the same rate, for as long as one request of all SNIPS is being learnt."""
    parses = Stream("/parse", _requests(SNIPS, options), PARSE_RATE)
    examples = [to_wire(change) | {"id": None} for change in SNIPS.changes(options)]
    with served("--state", _trained_state(SNIPS, options)) as server, ThreadPoolExecutor() as pool:
        learning = pool.submit(timing.seconds, lambda: server.call("/learn", examples))
        while not (parses.seconds and learning.done()):
            steadily(server, [parses], 1)
    yield _p99(f"p99 of parses during one /learn of {len(examples):,} examples", parses.seconds)
    yield Figure("That /learn", learning.result(), "s")
    yield Figure("Failed requests", parses.failed, at_most=0)


def _requests(workload: Workload, options: Options) -> list[dict[str, Any]]:
    return [{"text": row} if isinstance(row, str) else row for row in workload.requests(options)]


def _trained_state(workload: Workload, options: Options) -> Path:
    trained = workloads.model(SLUICE, workload, options).folder / "state"
    return shutil.copytree(trained, workloads.scratch() / "state")


def _p99(name: str, seconds: Sequence[float], at_most: float | None = None) -> Figure:
    cuts = [1e3 * cut for cut in statistics.quantiles(seconds, n=1000, method="inclusive")]
    note = f"of {len(seconds):,}; median {cuts[499]:.2f}, p99.9 {cuts[998]:.1f}, "
    note += f"slowest {1e3 * max(seconds):.0f} ms"
    return Figure(name, cuts[989], "ms", at_most=at_most, note=note)


MEASURES = {
    "http-parse": parse,
    "http-learn": learn,
    "http-latency": latency,
    "http-latency-bulk": latency_in_bulk,
}

if __name__ == "__main__":
    figures.main("http_speed", MEASURES)
