"""The work of a rebuild, and the two places where it can run."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
import psutil

from sluice.engine.schema.errors import RebuildError
from sluice.engine.storage.changelog import Backlog
from sluice.engine.storage.checkpoint import relearn
from sluice.engine.training.batch import fit
from sluice.state import container
from sluice.state.migrations import Document

# A trainer is taken to hang once it has used this much CPU time, or has used none for this long.
PATIENCE_SECONDS = 300.0
PATIENCE_PER_MEGABYTE = 30.0
_NICENESS = 10
_LOOK_SECONDS = 0.1
_STIRRING = 0.001  # of a core, which even a starved trainer gets, and a stuck one does not use


class Job(NamedTuple):
    backlog: Backlog  # the whole journal
    relearn: bool
    is_awaited: bool = False  # by a caller, so it must not yield to every other process

    def run(self, scratch: Path) -> Document:
        """A whole new learner if `relearn`, and otherwise only a CRF."""
        if self.relearn:
            return relearn(self.backlog, with_crf=True, scratch=scratch).dump()
        return fit(self.backlog.changes(), scratch=scratch).dump()


# It gives what `job.run(scratch)` does, and should give up soon after the event is set.
Trainer = Callable[[Job, Path, threading.Event], Document]


def train_here(job: Job, scratch: Path, cancelled: threading.Event) -> Document:
    """For batch jobs. It saves starting a process, but holds up this one's other threads."""
    return job.run(scratch)


class ProcessTrainer:
    """Runs each job in a new process, at low priority unless a caller waits for it.

    The job and its result go through pipes, so no example reaches the disk. `python -m` starts
    the process, because multiprocessing would run an unguarded main script a second time.
    """

    def __init__(
        self,
        arguments: tuple[str, ...] = ("-m", "sluice.engine.runtime.worker"),
        patience: float = PATIENCE_SECONDS,
    ) -> None:
        self._command = (sys.executable, "-P", *arguments)
        self._patience = patience

    def __call__(self, job: Job, scratch: Path, cancelled: threading.Event) -> Document:
        task = msgspec.msgpack.encode(job)
        limit = self._patience + PATIENCE_PER_MEGABYTE * len(task) / 1e6
        # The trainer must find the packages that this process found, however it found them.
        env = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
        errors = scratch / "errors.txt"
        with (
            errors.open("wb") as stderr,
            subprocess.Popen(
                [
                    *self._command,
                    str(os.getpid()),
                    str(scratch),
                    str(0 if job.is_awaited else _NICENESS),
                ],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                env=os.environ | env,
                process_group=0,  # Ctrl-C is for the learner, which then stops its trainer.
            ) as process,
        ):
            watchdog = _Watchdog(process.pid, limit)
            output = _exchange(process, task, lambda: cancelled.is_set() or watchdog.look())
        if process.returncode == 0:
            return container.unpack("rebuild", output, "the trainer's output")[-1]
        if watchdog.has_hung:
            raise RebuildError(f"the trainer hung, and was stopped after {limit:.0f} s")
        if process.returncode < 0:
            raise RebuildError(f"the trainer was killed by signal {-process.returncode}")
        last_words = errors.read_text(errors="replace").strip().rpartition("\n")[2]
        raise RebuildError(f"the trainer failed: {last_words or process.returncode}")


class _Watchdog:
    """It goes by CPU time and counts its own looks, so neither load nor a pause can mislead it."""

    def __init__(self, pid: int, limit: float) -> None:
        self.has_hung = False
        self._pid, self._limit, self._used, self._still = pid, limit, 0.0, 0.0

    def look(self) -> bool:
        with suppress(psutil.Error):
            used = sum(psutil.Process(self._pid).cpu_times()[:2])
            self._still += _LOOK_SECONDS
            if used > self._used + _STIRRING * self._limit:
                self._used, self._still = used, 0.0
            self.has_hung |= max(used, self._still) > self._limit
        return self.has_hung


def _exchange(process: subprocess.Popen[bytes], task: bytes, give_up: Callable[[], bool]) -> bytes:
    """Like `communicate`, whose small reads and writes would crawl beside a busy thread."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(_LOOK_SECONDS):
            if give_up():
                process.kill()

    threading.Thread(target=watch, name="sluice-trainer-watch", daemon=True).start()
    assert process.stdin and process.stdout
    try:
        with suppress(BrokenPipeError), process.stdin:
            process.stdin.write(task)
        output: bytes = process.stdout.read()
        process.wait()
        return output
    finally:
        done.set()
        process.kill()
