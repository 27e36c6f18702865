"""How fast answers come: one at a time, in bulk, and from a new process."""

import os
import statistics
import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle, islice
from typing import Any

from benchmarks import meter, timing, workloads
from benchmarks.engines import harness
from benchmarks.engines.harness import PEERS, SLUICE, SPACY, VOWPAL_WABBIT, Contender, Model, Reply
from benchmarks.figures import Figure, Options
from benchmarks.workloads import DSTC2, SNIPS, Workload
from sluice.engine import Snapshot
from sluice.engine.schema.messages import Example
from sluice.engine.schema.validation import read_request

# The peers that meet each workload. None of them reads an N-best list.
HEADLINE = {SNIPS: PEERS, DSTC2: ()}
OTHERS = {
    Workload("snips", 800): PEERS,
    Workload("hwu64"): (SPACY, VOWPAL_WABBIT),
    Workload("restaurants8k"): (SPACY,),
    Workload("xsid-zh"): (SPACY,),
}


def parse(options: Options) -> Iterator[Figure]:
    replies = _race(HEADLINE, options)
    yield from _latencies(replies, options)
    text, nbest = (statistics.median(replies[SLUICE, w].seconds) for w in (SNIPS, DSTC2))
    yield Figure("A DSTC2 10-best list against a SNIPS text", nbest / text, "×", at_most=4)


def parse_others(options: Options) -> Iterator[Figure]:
    return _latencies(_race(OTHERS, options), options)


def release(options: Options) -> Iterator[Figure]:
    replies = _race(dict.fromkeys((SNIPS, DSTC2), (harness.RELEASE,)), options)
    for workload in (SNIPS, DSTC2):
        ours, theirs = replies[SLUICE, workload], replies[harness.RELEASE, workload]
        median, released = statistics.median(ours.seconds), statistics.median(theirs.seconds)
        same = sum(a == b for a, b in zip(ours.frames, theirs.frames, strict=True))
        note = f"{same:,} of {len(ours.frames):,} frames are the same"
        yield Figure(f"Release 0.1.0 on {workload.name}, median parse", released * 1e6, "µs")
        yield Figure(
            f"Sluice on {workload.name}, against that",
            median / released,
            "×",
            at_most=1.05,
            note=note,
        )


def bulk(options: Options) -> Iterator[Figure]:
    for workload, count in ((SNIPS, 400_000), (DSTC2, 100_000)):
        yield from _bulk(workload, 1000 if options.quick else count, options)


def start(options: Options) -> Iterator[Figure]:
    text = SNIPS.requests(options)[0]
    models = [workloads.model(engine, SNIPS, options) for engine in _engines(PEERS, options)]
    times: dict[Contender, list[float]] = {model.engine: [] for model in models}
    for _ in range(1 if options.quick else 5):
        for model in models:
            if sum(times[model.engine]) < 10:  # Rasa refits its CRF on loading, so once will do
                times[model.engine].append(_first_answer(model, text))
    medians = {engine: statistics.median(taken) for engine, taken in times.items()}
    for engine, median in medians.items():
        yield Figure(f"{engine.title} on snips, start to first answer", median, "s")
    if SPACY in medians:
        yield Figure(
            "Sluice's start against spaCy's", medians[SLUICE] / medians[SPACY], "×", at_most=2
        )
    snapshot = workloads.snapshot_file(SNIPS, options)
    for name, arguments in (
        ("--help", ["--help"]),
        ("status SNAPSHOT", ["status", snapshot]),
        ("status STATE", ["status", models[0].folder / "state"]),
        ("parse SNAPSHOT TEXT", ["parse", snapshot, text]),
    ):
        taken = [meter.run(*meter.SLUICE, *arguments).seconds for _ in range(3)]
        yield Figure(f"`sluice {name}`", statistics.median(taken), "s")


def _engines(peers: Sequence[Contender], options: Options) -> list[Contender]:
    return [SLUICE, *(peer for peer in peers if peer.name not in options.without)]


def _race(
    field: Mapping[Workload, Sequence[Contender]], options: Options
) -> dict[tuple[Contender, Workload], Reply]:
    entrants = {
        (engine, workload): (workloads.model(engine, workload, options), workload.requests(options))
        for workload, peers in field.items()
        for engine in _engines(peers, options)
    }
    return timing.parse_in_turns(entrants, options)


def _latencies(
    replies: Mapping[tuple[Contender, Workload], Reply], options: Options
) -> Iterator[Figure]:
    for (engine, workload), reply in replies.items():
        name = f"{engine.title} on {workload.name}"
        median = statistics.median(reply.seconds)
        slow = statistics.quantiles(reply.seconds, n=100)[-1]
        note = _how_right(engine, workload.test(options), reply.frames)
        yield Figure(f"{name}, median parse", median * 1e6, "µs", note=note)
        yield Figure(f"{name}, 99th percentile", slow * 1e6, "µs")
        if engine == SLUICE:
            target = 4 if workload == SNIPS else None
            yield Figure(
                f"{name}, 99th percentile against median", slow / median, "×", at_most=target
            )
        else:
            ratio = median / statistics.median(replies[SLUICE, workload].seconds)
            target = 20 if (engine, workload) == (SPACY, SNIPS) else None
            yield Figure(f"{name}, median against Sluice's", ratio, "×", at_least=target)


def _how_right(engine: Contender, examples: Sequence[Example], frames: Sequence[Any]) -> str:
    """Shows that the timed calls did the work."""
    if examples[0].slots is None:
        return ""
    intents = whole = 0
    for example, (intent, spans) in zip(examples, frames, strict=False):
        labelled = sorted([slot.slot, slot.start, slot.end] for slot in example.slots)
        intents += intent == example.intent
        whole += intent == example.intent and sorted(spans) == labelled
    count = min(len(examples), len(frames))
    if engine == VOWPAL_WABBIT:
        return f"intents only, {intents / count:.1%} right"
    return f"{whole / count:.1%} of frames right"


def _bulk(workload: Workload, count: int, options: Options) -> Iterator[Figure]:
    file = workloads.snapshot_file(workload, options)
    snapshot = Snapshot.load(file)
    requests = list(islice(cycle(workload.requests(options)), count))
    batch = requests[: count // 20]
    snapshot.parse_many(batch)
    calls = {
        "single calls": lambda: [snapshot.parse(request) for request in batch],
        "`parse_many`": lambda: snapshot.parse_many(batch),
    }
    rates = {name: len(batch) / taken for name, taken in timing.median_seconds(calls, 3).items()}
    source = workloads.write("requests.jsonl", map(read_request, requests))
    cost = meter.run(*meter.SLUICE, "parse", file, "--input", source)
    rates[f"`sluice parse --input`, {count:,} lines, start-up included"] = count / cost.seconds
    target = 1.6 if (os.cpu_count() or 1) > 1 else 1
    for name, rate in rates.items():
        yield Figure(f"{workload.name}, {name}", rate, "a second")
        if name != "single calls":
            ratio = rate / rates["single calls"]
            yield Figure(f"{workload.name}, that against single calls", ratio, "×", at_least=target)


def _first_answer(model: Model, text: Any) -> float:
    began = time.perf_counter()
    with harness.started(model) as ask:
        ask([text])
        return time.perf_counter() - began


MEASURES = {"parse": parse, "parse-others": parse_others, "bulk": bulk, "start": start}
MEASURES["release"] = release
