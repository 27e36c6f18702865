"""A state folder: the names of its files, and the lock that allows it one writer."""

import fcntl
import os
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from sluice.state.container import PRIVATE_FOLDER, write_atomically
from sluice.state.errors import StateError
from sluice.state.journal import Journal

# Readers hold the lock for an instant to test it, and a killed writer takes a moment to let go.
_LOCK_PATIENCE = 0.5


class StateFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        # Absolute, so that the folder stays the same when a notebook changes directory.
        home = path.absolute()
        self.journal = home / "journal.sqlite"
        self.checkpoint = home / "checkpoint.msgpack"
        self.activity = home / "activity.json"
        self.scratch = home / ".sluice-scratch"
        self.lock = home / "writer.lock"
        self._held: BinaryIO | None = None

    def read_journal(self, *, migrate: bool = True) -> Journal:
        """Unless it may `migrate` a copy of an older format, only the totals can be read."""
        if not self.journal.is_file():
            raise StateError(
                f"{self.path}: is not a state folder, as it has no {self.journal.name}; "
                "check the path, or make one with `sluice learn FILE --state DIR`"
            )
        return Journal(self.journal, writable=False, migrate=migrate)

    def claim(self) -> None:
        """Take the writer's lock, which lasts until `release` or the end of the process."""
        try:
            self.journal.parent.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
            self._acquire()
            shutil.rmtree(self.scratch, ignore_errors=True)
            self.scratch.mkdir(PRIVATE_FOLDER)
        except OSError as error:
            fault = "it is a file" if self.path.is_file() else error.strerror
            raise StateError(
                f"{self.path}: cannot be a state folder ({fault}); give a folder that you can write"
            ) from None
        if self.checkpoint.exists() and not (self.journal.exists() and self.journal.stat().st_size):
            raise StateError(
                f"{self.journal}: is missing or empty, though a checkpoint is there; "
                "restore the folder from a backup, or start afresh in another"
            )

    def release(self) -> None:
        if self._held is not None:
            shutil.rmtree(self.scratch, ignore_errors=True)
            # Closing is not enough while a forked child shares the descriptor.
            fcntl.flock(self._held, fcntl.LOCK_UN)
            self._held.close()
            self._held = None

    def disown(self) -> None:
        """In a forked child, which would else hold the lock on after its parent was killed."""
        if self._held is not None:
            self._held.close()
            self._held = None

    def write(self, path: Path, pieces: Iterable[bytes]) -> None:
        """One of the folder's files, for whoever may read its journal."""
        write_atomically(path, pieces, scratch=self.scratch, like=self.journal)

    def has_writer(self) -> bool:
        try:
            with self.lock.open("rb") as file:
                return not _try_lock(file, fcntl.LOCK_SH)
        except FileNotFoundError:
            return False

    def _acquire(self) -> None:
        file = self.lock.open("a+b", buffering=0)
        deadline = time.monotonic() + _LOCK_PATIENCE
        while not _try_lock(file, fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                file.close()
                holder = self.lock.read_text(errors="replace") or "unknown"
                raise StateError(
                    f"{self.path}: is in use by another writer (process {holder}); stop or close "
                    "that one first, or send it your messages"
                )
            time.sleep(0.02)
        self._held = file
        with suppress(OSError):  # The number only helps the message above; the disk may be full.
            file.truncate(0)
            file.write(str(os.getpid()).encode())


def check_not_state(path: Path) -> None:
    """Refuse to write over a part of a state folder."""
    path = path.resolve()
    folder = StateFolder(path.parent)
    own = (folder.journal.name, folder.checkpoint.name, folder.activity.name, folder.lock.name)
    if path.name.startswith(own) and folder.journal.exists():
        raise StateError(f"{path}: is part of a state folder; write to another file")


def _try_lock(file: BinaryIO, mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
