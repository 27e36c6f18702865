"""Background rebuilds: their schedule, their failures, and parsing through their swaps."""

import os
import random
import signal
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from benchmarks.kills import is_alive, trainers_in
from sluice.engine import RebuildError, Status
from sluice.engine.runtime.monitor import Monitor
from sluice.engine.runtime.schedule import Pending, Schedule
from sluice.engine.runtime.trainer import ProcessTrainer, train_here
from sluice.engine.storage.status import read_status
from sluice.state import container
from tests.support import ZORBLAT, Clock, HeldTrainer, answers, labelled, wait_until

BY_HAND = Schedule(tick=3600)  # Maintenance happens only when a test calls `tick`.
needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def let_pass(engine, clock, seconds):
    engine.tick()
    clock.now += seconds
    engine.tick()
    wait_until(lambda: not engine.status().rebuilding)
    return engine.status()


def test_the_cost_of_rebuilds_stays_near_linear_in_a_fast_stream():
    """A thousand examples a second arrive, and fitting takes a millisecond for each."""
    fitted = work = finished = 0
    for second in range(1, 5000):
        held = 1000 * second
        pending = Pending(held - fitted, fitted, second - finished, last_took=fitted / 1000)
        if second >= finished and Schedule().rebuild_is_due(pending):
            fitted, work, finished = held, work + held, second + held / 1000
    assert fitted > held / 3
    assert work < 3 * held


def test_a_trickle_waits_but_a_retraction_or_drift_does_not():
    trickle = Pending(changes=1, fitted=10_000, waited=30, last_took=10)
    assert not Schedule().rebuild_is_due(trickle)
    assert Schedule().rebuild_is_due(trickle._replace(waited=200))
    assert Schedule().rebuild_is_due(trickle._replace(urgent=True))


def test_drift_is_a_rise_in_the_error_and_never_a_fall():
    monitor, rng = Monitor(Status(), lambda: 42.0), random.Random(0)
    for accuracy in (0.3, 0.95):
        monitor.observe(rng.random() < accuracy for _ in range(2000))
    assert (monitor.drifts, monitor.accuracy) == (0, pytest.approx(0.95, abs=0.04))
    monitor.observe(rng.random() < 0.5 for _ in range(300))
    assert monitor.drifts
    assert monitor.drifted_at == 42.0


def test_drift_shows_in_the_status_and_brings_the_rebuild_forward(open_engine, tmp_path):
    clock = Clock()

    def slow_trainer(*arguments):
        clock.now += 10
        return train_here(*arguments)

    engine = open_engine(tmp_path, schedule=BY_HAND, trainer=slow_trainer, clock=clock)
    engine.learn_many(labelled(600, ids=False))
    engine.rebuild()
    engine.learn_many(labelled(3, ids=False))
    status = let_pass(engine, clock, 30)
    assert (status.rebuilds, status.drifts) == (1, 0)
    assert status.accuracy > 0.8
    engine.learn_many({"text": f"topic {n}", "intent": f"new{n}"} for n in range(100))
    assert let_pass(engine, clock, 0).rebuilds == 2
    assert read_status(tmp_path).drifts


def test_checkpoints_are_saved_in_the_background(open_engine, tmp_path):
    clock = Clock()
    engine = open_engine(tmp_path, schedule=BY_HAND._replace(least_wait=1e6), clock=clock)
    engine.learn(ZORBLAT)
    let_pass(engine, clock, 1)
    assert not (tmp_path / "checkpoint.msgpack").exists()
    let_pass(engine, clock, 60)
    assert (tmp_path / "checkpoint.msgpack").exists()


@pytest.mark.parametrize(
    ("program", "patience", "reported"),
    [
        ("raise MemoryError('no room')", 60, "MemoryError: no room"),
        ("import os; os.kill(os.getpid(), 9)", 60, "killed by signal 9"),
        ("import time; time.sleep(600)", 0.2, "hung"),
        ("while True: pass", 0.2, "hung"),
        ("print('half a result')", 60, "damaged"),
    ],
)
def test_a_failed_rebuild_is_reported_and_tried_again(
    open_engine, tmp_path, program, patience, reported
):
    clock, trainers = Clock(), [train_here, ProcessTrainer(("-c", program), patience), train_here]
    engine = open_engine(
        tmp_path, schedule=BY_HAND, clock=clock, trainer=lambda *job: trainers.pop(0)(*job)
    )
    told = []
    engine.on_rebuild(lambda: told.append(engine.snapshot().version))
    engine.learn_many(labelled(30))
    engine.rebuild()
    built_at = clock.now
    engine.learn(ZORBLAT)
    before = answers(engine)

    let_pass(engine, clock, 10)
    engine.tick()
    status = read_status(tmp_path)
    assert reported in status.rebuild_error
    assert (status.crf_version, status.crf_built_at, answers(engine)) == (30, built_at, before)

    status = let_pass(engine, clock, 10)
    assert (status.crf_version, status.rebuild_error) == (31, None)
    assert wait_until(lambda: told == [30, 31])


def test_a_rebuild_on_demand_raises_if_it_cannot_be_done(open_engine):
    engine = open_engine(trainer=ProcessTrainer(("-c", "raise SystemExit('no disk')")))
    engine.learn(ZORBLAT)
    with pytest.raises(RebuildError, match="no disk"):
        engine.rebuild()


def test_learning_and_parsing_go_on_during_a_rebuild_and_closing_stops_it(open_engine):
    clock, trainer = Clock(), HeldTrainer()
    engine = open_engine(schedule=BY_HAND, trainer=trainer, clock=clock)
    engine.learn_many(labelled(9))
    engine.tick()
    clock.now += 10
    engine.tick()
    trainer.trained.wait()
    engine.learn(ZORBLAT)
    assert (engine.parse("hi").version, engine.status().rebuilding) == (10, True)
    engine.close()
    assert not engine.status().rebuilding


@needs_proc
def test_parsing_through_many_swaps_fails_nothing_and_leaks_nothing(open_engine, tmp_path):
    fitted, calls, done = [], [], threading.Event()

    def trainer(job, scratch, cancelled):
        calls.append(None)
        (scratch / "left behind").touch()
        fitted[:] = fitted or [b"".join(container.pack("rebuild", {}, job.run(scratch)))]
        output = fitted[0][:-100] if len(calls) == 100 else fitted[0]
        return container.unpack("rebuild", output, "the trainer's output")[-1]

    def parse_until_done():
        while not done.wait(0.0005):
            assert engine.parse("wake me at six").slots[0].value == "six"

    def swap(times):
        for _ in range(times):
            engine.learn({"settings": {"min_confidence": len(calls) / 10_000}})
            engine.rebuild()
        return len(list(Path("/proc/self/fd").iterdir())), tracemalloc.get_traced_memory()[0]

    engine = open_engine(tmp_path, trainer=trainer)
    engine.learn_many(labelled(30))
    with ThreadPoolExecutor(1) as pool:
        parsing = pool.submit(parse_until_done)
        try:
            swap(1)
            tracemalloc.start()
            (early_files, early_memory), (late_files, late_memory) = swap(49), swap(150)
        finally:
            tracemalloc.stop()
            done.set()
    parsing.result()
    assert (len(calls), engine.status().rebuilds) == (201, 200)
    assert late_files <= early_files + 2  # A background sync may have two open.
    assert late_memory - early_memory < 20 * len(fitted[0]) + 200_000
    assert not list(tmp_path.rglob("left behind"))


@needs_proc
def test_memory_is_flat_over_requests_of_made_up_words(open_engine):
    engine = open_engine()
    engine.learn_many(labelled(30))
    engine.rebuild()

    def resident_bytes_after(numbers):
        for number in numbers:
            engine.parse(f"play w{number} in x{number}")
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")

    early = resident_bytes_after(range(20_000))
    assert resident_bytes_after(range(20_000, 100_000)) - early < 3e6


def test_a_pause_during_a_rebuild_does_not_put_off_the_next_erasure(open_engine):
    clock = Clock()

    def suspended(*arguments):
        clock.now += 8 * 3600
        return train_here(*arguments)

    engine = open_engine(schedule=BY_HAND, trainer=suspended, clock=clock)
    engine.learn_many(labelled(30))
    engine.rebuild()
    engine.learn({"retract": "e0"})
    assert not let_pass(engine, clock, 301).relearn_pending


def test_a_slow_trainer_that_makes_progress_has_not_hung(open_engine):
    slow = "import time\nfor _ in range(12): time.sleep(0.2); sum(range(10**6))\nexit('done')"
    engine = open_engine(
        trainer=ProcessTrainer(("-c", slow), patience=1.5),
        schedule=BY_HAND,
        clock=(clock := Clock()),
    )
    engine.learn(ZORBLAT)
    assert "done" in let_pass(engine, clock, 10).rebuild_error


@needs_proc
@pytest.mark.parametrize("then", ["e.rebuild()", "input()"])
def test_a_trainer_yields_unless_awaited_and_dies_with_its_parent(kernels, tmp_path, then):
    script = f"from sluice.engine import *; e = Engine('.'); e.learn({ZORBLAT!r}); {then}"
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=tmp_path, stdin=subprocess.PIPE
    ) as parent:
        try:
            [trainer] = wait_until(lambda: trainers_in(tmp_path))
            wait_until(lambda: len(list(Path(f"/proc/{trainer}/task").iterdir())) > 1)
            os.kill(trainer, signal.SIGSTOP)  # Now it can neither finish nor notice anything.
            yields = os.getpriority(os.PRIO_PROCESS, trainer) > os.getpriority(os.PRIO_PROCESS, 0)
            assert yields == (then == "input()")
        finally:
            parent.kill()
    wait_until(lambda: not is_alive(trainer), seconds=10)
