"""Parsing, learning and publishing through a real broker, which shares this machine's cores."""

import os
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import cycle, islice
from pathlib import Path

import msgspec

from benchmarks import figures, workloads
from benchmarks.broker import Broker
from benchmarks.broker.client import Client
from benchmarks.figures import Figure, Options
from benchmarks.kills import wait
from benchmarks.meter import SLUICE
from benchmarks.workloads import DSTC2, SNIPS, Workload
from sluice.engine.schema.messages import to_wire
from sluice.engine.storage.status import read_status

PARTITIONS = 4
PATIENCE_SECONDS = 600
LABELS = 10
INPUTS = [("SNIPS text", SNIPS, 200_000), ("DSTC2 10-best lists", DSTC2, 60_000)]


def parsing(options: Options) -> Iterator[Figure]:
    with _broker() as client:
        for name, workload, count in INPUTS:
            for replicas in (1, 2):
                count = 10_000 if options.quick else count
                rate, per_core = _answer(client, workload, count, replicas, options)
                who = "one replica" if replicas == 1 else "two replicas"
                yield Figure(f"Requests a second, {name}, {who}", rate)
                yield Figure(
                    f"Requests a CPU second, {name}, {who}",
                    per_core,
                    at_least=5000 if workload == SNIPS else None,
                    note="of the replicas' processes, without the broker's",
                )


def learning(options: Options) -> Iterator[Figure]:
    with _broker() as client:
        for name, workload, _ in INPUTS:
            rate, per_core = _learn(client, workload, options)
            note = f"journal and background rebuilds included; {per_core:,.0f} a CPU second of the "
            yield Figure(f"Examples learnt a second, {name}", rate, note=f"{note}learner itself")


def label_to_answer(options: Options) -> Iterator[Figure]:
    """Each label teaches a new intent, and its words are then asked until the replica knows it."""
    state, registry = workloads.scratch(), workloads.scratch()
    rows = workloads.write("train.jsonl", SNIPS.changes(options))
    subprocess.run([*SLUICE, "learn", rows, "--state", state, "--publish", registry], check=True)
    times = []
    with _broker() as client:
        labels, requests, results = client.topic(), client.topic(), client.topic()

        def intent_of(text: str) -> str | None:
            before = results.size()
            requests.send([{"text": text}])
            _wait(lambda: results.size() > before)
            return (results.messages()[-1]["intent"] or {}).get("name")

        with (
            _running(labels.url, "--state", state, "--publish", registry),
            _running(requests.url, "--model", registry, "--out", results.url),
        ):
            # The first label also waits for both processes to start, and is not counted.
            for number in range(3 if options.quick else LABELS + 1):
                text, intent = f"hold my parcel at locker {number}", f"hold_{number}"
                start = time.perf_counter()
                labels.send([{"text": text, "intent": intent, "pin": True}])
                _wait(lambda text=text, intent=intent: intent_of(text) == intent)
                times.append(time.perf_counter() - start)
                time.sleep(5)
    note = f"{len(times) - 1} labels 5 s apart, over the SNIPS model, through a folder registry"
    yield Figure("From a label to a replica's answer", statistics.median(times[1:]), "s", note=note)
    yield Figure("The slowest of those", max(times[1:]), "s")


def _answer(
    client: Client, workload: Workload, count: int, replicas: int, options: Options
) -> tuple[float, float]:
    """The replicas join first and are held while the requests are sent, which is not timed."""
    requests, results = client.topic(PARTITIONS), client.topic(PARTITIONS)
    rows = [{"text": r} if isinstance(r, str) else r for r in workload.requests(options)]
    numbered = enumerate(islice(cycle(rows), count))
    backlog = [msgspec.json.encode(row | {"id": number}) for number, row in numbered]
    model = workloads.snapshot_file(workload, options)
    arguments = (requests.url, "--model", model, "--out", results.url, "--group", requests.name)
    with ExitStack() as started:
        processes = [started.enter_context(_running(*arguments)) for _ in range(replicas)]
        _wait(lambda: client.members(requests.name) == replicas)
        requests.send(backlog[:1000])
        _wait(lambda: results.size() >= 1000)
        with _held(processes):
            requests.send(backlog[1000:])
        return _rates(processes, results.size, count)


def _learn(client: Client, workload: Workload, options: Options) -> tuple[float, float]:
    """A request comes last, and its answer shows that everything before it is learnt."""
    messages, results, state = client.topic(), client.topic(), workloads.scratch()
    changes = [msgspec.json.encode(to_wire(change)) for change in workload.changes(options)]
    with _running(messages.url, "--state", state, "--out", results.url) as learner:
        messages.send([{"text": "hello"}])
        _wait(results.size)
        with _held([learner]):
            messages.send([*changes, {"text": "hello"}])
        rates = _rates([learner], lambda: len(changes) * (results.size() - 1), len(changes))
    if (learnt := read_status(state).version) < 0.99 * len(changes):
        raise RuntimeError(f"only {learnt} of {len(changes)} changes were learnt")
    return rates


def _rates(
    processes: Sequence[subprocess.Popen[bytes]], done: Callable[[], int], count: int
) -> tuple[float, float]:
    """Messages a second and a CPU second, from now until `done` reaches `count`."""
    before, start, spent = done(), time.perf_counter(), _cpu_seconds(processes)
    _wait(lambda: done() >= count, step=0.05)
    seconds, spent = time.perf_counter() - start, _cpu_seconds(processes) - spent
    return (count - before) / seconds, (count - before) / spent


def _cpu_seconds(processes: Sequence[subprocess.Popen[bytes]]) -> float:
    """Linux only."""
    stats = [Path(f"/proc/{p.pid}/stat").read_text().rpartition(")")[2].split() for p in processes]
    return sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")


@contextmanager
def _broker() -> Iterator[Client]:
    with Broker(workloads.scratch()) as broker, closing(Client(broker.address)) as client:
        yield client


@contextmanager
def _running(*arguments: str | Path) -> Iterator[subprocess.Popen[bytes]]:
    # A replica must stay in its group for as long as it is held.
    environment = os.environ | {"SLUICE_KAFKA_SESSION_TIMEOUT_MS": "300000"}
    with subprocess.Popen([*SLUICE, "run", *arguments], env=environment) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def _held(processes: Sequence[subprocess.Popen[bytes]]) -> Iterator[None]:
    for process in processes:
        process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        for process in processes:
            process.send_signal(signal.SIGCONT)


def _wait(condition: Callable[[], object], step: float = 0.005) -> None:
    if not wait(condition, PATIENCE_SECONDS, step):
        raise RuntimeError("gave up waiting for Sluice")


MEASURES = {"kafka-parse": parsing, "kafka-learn": learning, "kafka-label": label_to_answer}

if __name__ == "__main__":
    figures.main("kafka_speed", MEASURES)
