"""Timings taken in turns, so that a busy moment on the machine slows every engine alike."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from itertools import cycle, islice
from typing import Any, TypeVar

from benchmarks.engines import harness
from benchmarks.engines.harness import Model, Reply
from benchmarks.figures import Options

TURNS = 21
REQUESTS_A_TURN = 100
# Another process has had the processor's caches, so a turn opens with a few untimed requests.
WARM_UP_REQUESTS = 5

Key = TypeVar("Key")


def parse_in_turns(
    entrants: Mapping[Key, tuple[Model, Sequence[Any]]], options: Options
) -> dict[Key, Reply]:
    """Each model's timed answers to its requests, in their order and round again if need be."""
    replies = {key: Reply([], []) for key in entrants}
    with ExitStack() as stack:
        askers = {
            key: stack.enter_context(harness.started(model)) for key, (model, _) in entrants.items()
        }
        queues = {key: cycle(requests) for key, (_, requests) in entrants.items()}
        for ask in askers.values():
            ask([])  # no engine is timed while another still loads
        for _ in range(2 if options.quick else TURNS):
            for key, (_, requests) in entrants.items():
                turn = [*requests[-WARM_UP_REQUESTS:], *islice(queues[key], REQUESTS_A_TURN)]
                reply = askers[key](turn)
                replies[key].seconds.extend(reply.seconds[-REQUESTS_A_TURN:])
                replies[key].frames.extend(reply.frames[-REQUESTS_A_TURN:])
    return replies


def median_seconds(calls: Mapping[Key, Callable[[], object]], turns: int) -> dict[Key, float]:
    times: dict[Key, list[float]] = {key: [] for key in calls}
    for _ in range(turns):
        for key, call in calls.items():
            times[key].append(seconds(call))
    return {key: statistics.median(taken) for key, taken in times.items()}


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start
