"""`kill -9` a learner at random moments, and check that nothing is lost or counted twice.

`python -m benchmarks.kills` makes 100 kills over files and 100 over Kafka. The tests make a few.
"""

import gzip
import json
import os
import random
import shutil
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from benchmarks import figures, workloads
from benchmarks.broker import Broker
from benchmarks.broker.client import Client
from benchmarks.figures import Figure, Options
from benchmarks.meter import SLUICE
from sluice.engine import Engine, SluiceError, Snapshot, Status
from sluice.engine.runtime.trainer import train_here
from sluice.engine.schema.messages import Example, Request, to_wire
from sluice.engine.schema.validation import read_message
from sluice.engine.storage.status import read_status

Data = dict[str, Any]
MOMENTS = ("the arrival of messages", "a rebuild", "a checkpoint", "starting")
PATIENCE_SECONDS = 600


class Transport(Protocol):
    """How messages reach the learner, in order, and how its answers come back."""

    def arguments(self) -> list[str]:
        """The source and the sink, for `sluice run`, which must then wait for more messages."""

    def send(self, messages: Sequence[Data]) -> None: ...

    def answers(self) -> list[Data]:
        """Every result so far."""


class Files:
    """A log that rotates amid the messages, in each of logrotate's ways by turns."""

    def __init__(self, folder: Path) -> None:
        self._log, self._results = folder / "log.jsonl", folder / "results.jsonl"
        self.rotations = 0

    def arguments(self) -> list[str]:
        return [str(self._log), "--follow", "--out", str(self._results)]

    def send(self, messages: Sequence[Data]) -> None:
        half = len(messages) // 2
        self._append(messages[:half])
        if self.answers():  # What is rotated before the learner's first run is not for it.
            self._rotate()
        self._append(messages[half:])

    def answers(self) -> list[Data]:
        data = self._results.read_bytes() if self._results.exists() else b""
        return [json.loads(line) for line in data.split(b"\n")[:-1]]

    def _append(self, messages: Sequence[Data]) -> None:
        with self._log.open("a") as file:
            file.writelines(json.dumps(message) + "\n" for message in messages)

    def _rotate(self) -> None:
        for number in range(self.rotations, 0, -1):
            for ending in ("", ".gz"):
                with suppress(FileNotFoundError):
                    self._rotated(number, ending).rename(self._rotated(number + 1, ending))
        newest = self._rotated(1)
        if self.rotations % 2:
            shutil.copyfile(self._log, newest)
            os.truncate(self._log, 0)
        else:
            self._log.rename(newest)
        if self.rotations % 4 >= 2:
            self._rotated(1, ".gz").write_bytes(gzip.compress(newest.read_bytes()))
            newest.unlink()
        self.rotations += 1

    def _rotated(self, number: int, ending: str = "") -> Path:
        return self._log.with_name(f"{self._log.name}.{number}{ending}")


class Topics:
    """One partition, since only there is the order fixed, and so the undisturbed run's answers."""

    def __init__(self, client: Client) -> None:
        self._messages, self._results = client.topic(), client.topic()

    def arguments(self) -> list[str]:
        return [self._messages.url, "--out", self._results.url]

    def send(self, messages: Sequence[Data]) -> None:
        self._messages.send(messages)

    def answers(self) -> list[Data]:
        return self._results.messages()


class Verdict(NamedTuple):
    """Each count of faults should be 0."""

    kills: Counter[str]  # by what was going on at the time
    miscounted: int  # changes lost or doubled
    unanswered: int
    stale: int  # answers from another version than the request's place in the stream
    orphans: int
    different: int  # final answers unlike those of an undisturbed run


def mixed_stream(examples: Iterable[Data], rng: random.Random) -> list[Data]:
    """Most examples have no id, so that learning one twice would show.

    Those with an id may later be retracted, replaced or amended.
    """
    stream: list[Data] = []
    named: list[str] = []
    intents: list[str] = []
    for number, example in enumerate(examples):
        if "intent" in example and example["intent"] not in intents:
            intents.append(example["intent"])
        stream.append({key: value for key, value in example.items() if key != "id"})
        if rng.random() < 0.1:
            named.append(f"example-{number}")
            stream[-1]["id"] = named[-1]
        if named and rng.random() < 0.04:
            id = named.pop(rng.randrange(len(named)))
            stream.append(rng.choice([{"retract": id}, stream[-1] | {"id": id}]))
        if named and intents and rng.random() < 0.04:
            labels = rng.choice([{"intent": rng.choice(intents)}, {"pin": True}, {"slots": []}])
            stream.append({"id": rng.choice(named), "amend": True, **labels})
        if rng.random() < 0.5:
            stream.append({"id": f"request-{number}", "text": example["text"]})
    return [*stream, {"id": "last", "text": ""}]


def trial(
    transport: Transport, stream: list[Data], state: Path, kills: int, seed: int = 0
) -> Verdict:
    rng = random.Random(seed)
    command = [*SLUICE, "run", *transport.arguments(), "--state", str(state)]
    seen, orphans = Counter[str](), 0
    for kill in range(kills):
        share = stream[len(stream) * kill // kills : len(stream) * (kill + 1) // kills]
        with subprocess.Popen(command) as learner:
            try:
                seen[_feed_until(MOMENTS[kill % len(MOMENTS)], transport, share, state, rng)] += 1
                if learner.poll() is not None:
                    raise RuntimeError(
                        f"the learner ended by itself, with status {learner.returncode}"
                    )
            finally:
                learner.kill()
        orphans += not wait(lambda: not trainers_in(state), 5)

    with Engine(schedule=None, trainer=train_here) as undisturbed:
        versions = {}
        for data in stream:
            if isinstance(read_message(data), Request):
                versions[data["id"]] = undisturbed.status().version
            else:
                undisturbed.learn(data)
        undisturbed.rebuild()
        expected = undisturbed.snapshot()

    with subprocess.Popen(command) as learner:
        try:
            wait(lambda: any(a["id"] == "last" for a in transport.answers()), PATIENCE_SECONDS, 0.2)
            wait(
                lambda: (s := _status(state)).running and s.crf_version == s.version,
                PATIENCE_SECONDS,
                0.2,
            )
        finally:
            learner.terminate()
    survivor, answers = Snapshot.load(state), transport.answers()
    texts = [data["text"] for data in stream if "text" in data]
    return Verdict(
        kills=seen,
        miscounted=abs(survivor.version - expected.version)
        + abs(survivor.examples - expected.examples),
        unanswered=len(versions.keys() - {answer["id"] for answer in answers}),
        stale=sum(answer["version"] != versions[answer["id"]] for answer in answers),
        orphans=orphans,
        different=sum(survivor.parse(text) != expected.parse(text) for text in texts),
    )


def trainers_in(state: Path) -> list[int]:
    """The process ids of a state folder's trainers (Linux only)."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            command = path.read_bytes()
            if b"runtime.worker" in command and bytes(state.absolute()) in command:
                found.append(int(path.parent.name))
    return found


def is_alive(process: int) -> bool:
    try:
        return bool(Path(f"/proc/{process}/cmdline").read_bytes())  # A zombie's is empty.
    except OSError:
        return False


def _feed_until(
    moment: str, transport: Transport, share: list[Data], state: Path, rng: random.Random
) -> str:
    """Send the share, and return at about the moment asked for, saying what is then going on."""
    if moment == "starting":
        transport.send(share)
        time.sleep(rng.uniform(0, 3))
        return "starting or recovering"
    # A first answer shows that the learner is up; the kill then falls among the rest.
    half = len(share) // 2
    transport.send(share[:half])
    asked = [data["id"] for data in share[:half] if str(data.get("id")).startswith("request")]
    wait(
        lambda: not asked or asked[-1] in {a["id"] for a in transport.answers()},
        PATIENCE_SECONDS,
        0.05,
    )
    transport.send(share[half:])
    if moment == "the arrival of messages":
        time.sleep(rng.uniform(0, 0.03 + 0.0005 * half))
        return moment
    if moment == "a rebuild" and wait(lambda: trainers_in(state), 20, 0.05):
        time.sleep(rng.uniform(0, 0.9 * _status(state).rebuild_seconds or 0.5))
        return moment if trainers_in(state) else "waiting"
    if moment == "a checkpoint" and wait(lambda: _is_saving(state), 90, 0.001):
        return moment
    return "waiting"


def _is_saving(state: Path) -> bool:
    for path in state.glob(".sluice-scratch/.*.partial"):
        with suppress(OSError), path.open("rb") as file:
            if b"checkpoint" in file.read(32):
                return True
    return False


def _status(state: Path) -> Status:
    try:
        return read_status(state)
    except SluiceError:
        return Status()


def wait(condition: Callable[[], object], seconds: float, step: float = 0.01) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(step)
    return True


def report(verdict: Verdict) -> Iterator[Figure]:
    during = ", ".join(f"{count} during {moment}" for moment, count in verdict.kills.items())
    yield Figure("Kills", verdict.kills.total(), note=during)
    yield Figure("Changes lost or counted twice", verdict.miscounted, at_most=0)
    yield Figure("Requests never answered", verdict.unanswered, at_most=0)
    yield Figure("Answers from the wrong version", verdict.stale, at_most=0)
    yield Figure("Trainers that outlived their learner", verdict.orphans, at_most=0)
    yield Figure("Final answers unlike an undisturbed run's", verdict.different, at_most=0)


def snips_stream(options: Options) -> list[Data]:
    changes = workloads.SNIPS._replace(size=8000).changes(options)
    return mixed_stream((to_wire(c) for c in changes if isinstance(c, Example)), random.Random(0))


def over(transport: Transport, options: Options) -> Iterator[Figure]:
    kills = 4 if options.quick else 100
    return report(trial(transport, snips_stream(options), workloads.scratch() / "state", kills))


def over_files(options: Options) -> Iterator[Figure]:
    yield from over(files := Files(workloads.scratch()), options)
    yield Figure("Rotations of the log", files.rotations)


def over_kafka(options: Options) -> Iterator[Figure]:
    with Broker(workloads.scratch()) as broker, closing(Client(broker.address)) as client:
        return over(Topics(client), options)


MEASURES = {"files": over_files, "kafka": over_kafka}

if __name__ == "__main__":
    figures.main("kills", MEASURES)
