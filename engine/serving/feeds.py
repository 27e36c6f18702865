"""Where a replica's snapshots come from."""

import math
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Protocol

from sluice.engine.storage.snapshot import Snapshot
from sluice.state.errors import FormatError, StateError
from sluice.state.folder import StateFolder
from sluice.state.registry.index import Entry, Registry

_RETRY_SECONDS = 5.0  # before a snapshot that could not be loaded is fetched again


class Feed(Protocol):
    def newer(self) -> Snapshot | None:
        """The current snapshot, or None if it is the one last given. Raises SluiceError."""


class PathFeed:
    """A snapshot file, or a state folder with every change journalled so far."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._given: object = None

    def newer(self) -> Snapshot | None:
        if (signature := self._signature()) == self._given:
            return None
        snapshot = Snapshot.load(self._path)
        self._given = signature
        return snapshot

    def _signature(self) -> object:
        if not self._path.is_dir():
            return _identity(self._path)
        folder = StateFolder(self._path)
        with closing(folder.read_journal(migrate=False)) as journal:
            return journal.totals.version, _identity(folder.checkpoint)


class RegistryFeed:
    """The snapshot that a registry points to, which after a rollback is an older one."""

    def __init__(self, registry: Registry, *, fall_back: bool = True) -> None:
        """With `fall_back`, a replica can start on an earlier snapshot if that one is damaged."""
        self._registry, self._fall_back = registry, fall_back
        self._given: Entry | None = None
        self._failed: Entry | None = None
        self._fault, self._retry_at = "", 0.0

    def newer(self) -> Snapshot | None:
        listing = self._registry.listing()
        if (served := listing.served) is None:
            raise StateError(f"{self._registry.address}: has no snapshot yet; publish one first")
        if served == self._given:
            return None
        if served == self._failed and time.monotonic() < self._retry_at:
            raise StateError(self._fault)
        try:
            return self._load(served)
        except StateError as error:
            self._failed, self._fault = served, str(error)
            is_final = isinstance(error, FormatError)  # Only an upgrade can help.
            self._retry_at = math.inf if is_final else time.monotonic() + _RETRY_SECONDS
            if self._fall_back and self._given is None:
                for earlier in reversed(listing.snapshots[: listing.snapshots.index(served)]):
                    with suppress(StateError):
                        return self._load(earlier)
            raise

    def _load(self, entry: Entry) -> Snapshot:
        snapshot = Snapshot.from_bytes(self._registry.read(entry), self._registry.name_of(entry))
        self._given = entry
        return snapshot


def _identity(path: Path) -> tuple[int, ...]:
    try:
        stat = path.stat()
    except OSError:
        return ()
    return stat.st_ino, stat.st_size, stat.st_mtime_ns
