"""Messages, stand-ins and small tools that the tests of the loop share."""

import json
import random
import sys
import threading
import time

from sluice.connectors.formats import interpret
from sluice.engine.schema.errors import MessageError
from sluice.engine.streaming.protocols import Batch, Record

COMMAND = (sys.executable, "-m", "sluice.connectors.cli")

_SHAPES = [
    ("play", "genre", ["play some {}", "put on {} please", "i want to hear {}"], "jazz soul folk"),
    ("weather", "city", ["weather in {}", "will it rain in {} today"], "oslo lima paris cairo"),
    ("alarm", "time", ["wake me at {}", "set an alarm for {}"], "six seven noon dawn"),
]
PROBES = ["play some blues", "will it rain in lima", "wake me at nine", "order a zorblat", ""]


def example(pattern, intent, slot, value, **keys):
    start = pattern.index("{}")
    span = {"slot": slot, "start": start, "end": start + len(value)}
    return {"text": pattern.format(value), "intent": intent, "slots": [span], **keys}


ZORBLAT = example("order a {}", "order", "drink", "zorblat", id="z")


def labelled(count, *, ids=True):
    rng = random.Random(0)
    rows = []
    for number in range(count):
        intent, slot, patterns, values = _SHAPES[number % len(_SHAPES)]
        row = example(rng.choice(patterns), intent, slot, rng.choice(values.split()))
        rows.append({"id": f"e{number}", **row} if ids else row)
    return rows


def answers(model):
    """The answers to PROBES, without the version, which also counts what was retracted."""
    return [model.parse(text).to_dict() | {"version": None} for text in PROBES]


def batch(*messages, **positions):
    def record(number, data):
        try:
            message = interpret(data)
        except MessageError as error:
            message = error
        return Record(message, f"test:{number}", json.dumps(data).encode())

    return Batch([record(*numbered) for numbered in enumerate(messages, 1)], positions)


def as_lines(messages):
    return "".join(json.dumps(message) + "\n" for message in messages)


def append(path, *messages):
    with path.open("a") as file:
        file.write(as_lines(messages))
    return path


def from_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def files_holding(folder, words):
    return [p.name for p in folder.rglob("*") if p.is_file() and words.encode() in p.read_bytes()]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)
    return found


class Clock:
    def __init__(self):
        self.now = 1e9

    def __call__(self):
        return self.now


class HeldTrainer:
    """Trains for real, and then holds back its result until the test lets it go."""

    def __init__(self):
        self.jobs = []
        self.trained, self.release = threading.Event(), threading.Event()

    def __call__(self, job, scratch, cancelled):
        self.jobs.append(job)
        document = job.run(scratch)
        self.trained.set()
        wait_until(lambda: self.release.is_set() or cancelled.is_set())
        return document


class ListSink:
    def __init__(self):
        self.added, self.flushed = [], []

    def add(self, result, key):
        self.added.append(result)

    def flush(self):
        self.flushed = list(self.added)

    def close(self):
        pass
