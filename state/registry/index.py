"""A snapshot registry: numbered snapshots that never change, and a pointer to one of them.

    registry.json               the kept snapshots, oldest first; the last one is served
    snapshots/00000012.sluice
    rollback.json               while this exists, its snapshot is served instead
    rollback/00000009.sluice

The learner writes the first two and `rollback` the others, so they need no lock. A rollback has
a copy of its own, which retention cannot delete from under it.
"""

import re
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from sluice.state import container, migrations
from sluice.state.errors import StateError, check_format
from sluice.state.folder import StateFolder
from sluice.state.registry.stores import S3_SCHEME, BucketStore, Denied, FolderStore, Store

REGISTRY_FORMAT = 1 + len(migrations.REGISTRY)
RETAIN = 5
_INDEX, _ROLLBACK = "registry.json", "rollback.json"
_SNAPSHOT_NAME = re.compile(r"\w+/([0-9]{8,18})\.sluice")
_PERIODS = (60, 3600, 86_400)  # A learner can publish every second, yet a fault show days later.
_LISTING_SECONDS = 60.0  # A bucket charges more for a list than for a file.

T = TypeVar("T")


class GuardScore(msgspec.Struct, frozen=True):
    digest: str  # of the guard's examples
    examples: int
    right: int
    best: int  # of the snapshots published under this guard so far


class Entry(msgspec.Struct, frozen=True, kw_only=True):
    number: int = 0
    published_at: float = 0.0
    size: int = 0  # in bytes
    version: int
    crf_version: int
    examples: int
    learner: str  # the identity of its journal
    guard: GuardScore | None = None


class Index(msgspec.Struct, frozen=True):
    snapshots: list[Entry] = []
    held_back: str | None = None  # why the learner's newest model is not here


class Listing(msgspec.Struct, frozen=True):
    snapshots: list[Entry]  # oldest first
    served: Entry | None
    rolled_back: bool
    held_back: str | None


def is_registry(address: str) -> bool:
    return "://" in address or Path(address, _INDEX).exists()


class Registry:
    def __init__(self, address: str) -> None:
        """A folder, or s3://bucket/prefix."""
        self.address = address
        self.is_remote = address.startswith(S3_SCHEME)
        if not self.is_remote and "://" in address:
            raise StateError(
                f"{address.partition('://')[0]}://: cannot hold a registry; "
                f"give a folder or {S3_SCHEME}bucket/prefix"
            )
        self._store: Store = BucketStore(address) if self.is_remote else FolderStore(Path(address))
        self.undeleted: str | None = None  # why the last change left old snapshots behind
        self._list_at = 0.0
        self._publish_failed = False

    # Reading

    def listing(self) -> Listing:
        pinned, index = self._pinned(), self._load(_INDEX, Index)
        if index is None:
            raise StateError(
                f"{self.address}: is not a registry, as it has no {_INDEX}; "
                "check the address, or make one with --publish"
            )
        entries = {entry.number: entry for entry in [*index.snapshots, pinned] if entry}
        snapshots = [entries[number] for number in sorted(entries)]
        served = pinned or (snapshots[-1] if snapshots else None)
        return Listing(snapshots, served, pinned is not None, index.held_back)

    def read(self, entry: Entry) -> bytes:
        fault = StateError(f"{self.name_of(entry)}: is missing; roll back, or publish again")
        for folder in ("snapshots", "rollback"):
            try:
                if (data := self._store.read(_name(folder, entry.number))) is not None:
                    return data
            except Denied as denial:
                fault = StateError(f"{self.name_of(entry)}: is missing, or else {denial}")
        raise fault

    def name_of(self, entry: Entry) -> str:
        return f"{self.address.rstrip('/')}/{_name('snapshots', entry.number)}"

    def _pinned(self) -> Entry | None:
        """To a user who may only get files, a denial is how a bucket says that there is none."""
        try:
            return self._load(_ROLLBACK, Entry)
        except Denied:
            if time.monotonic() >= self._list_at:
                names = []
                with suppress(Denied):
                    names = self._store.names("")
                if _ROLLBACK in names:
                    raise
                self._list_at = time.monotonic() + _LISTING_SECONDS
            return None

    # Publishing

    def open_index(self) -> Index:
        """The index, which is made if this is a new registry."""
        index = self._load(_INDEX, Index)
        if index is None:
            if not self.is_remote and StateFolder(Path(self.address)).journal.exists():
                raise StateError(f"{self.address}: is a state folder; publish to another folder")
            self._save(_INDEX, index := Index())
        return index

    def publish(self, data: bytes, entry: Entry, retain: int = RETAIN) -> Entry:
        """Add a snapshot, under the next number, and point to it."""
        index = self.open_index()
        if self._publish_failed:  # or each retry could upload a file that nothing can point to
            self._save(_INDEX, index)
        self._publish_failed = True
        kept, files = index.snapshots, self._numbered("snapshots")
        number = 1 + max([0, *files, *self._numbered("rollback"), *(e.number for e in kept)])
        entry = msgspec.structs.replace(
            entry, number=number, size=len(data), published_at=time.time()
        )
        # 1. The file, 2. the pointer, 3. retention: a crash leaves at worst a file to delete.
        self._store.create(_name("snapshots", number), data)
        kept = retained([*kept, entry], retain)
        self._save(_INDEX, Index(snapshots=kept))
        self._publish_failed = False
        self._tidy("snapshots", keep={each.number for each in kept}, among=files)
        return entry

    def hold_back(self, reason: str) -> None:
        self._save(_INDEX, msgspec.structs.replace(self.open_index(), held_back=reason))

    # Rolling back

    def roll_back(self, number: int | None = None) -> Entry:
        """Serve this snapshot, or else the one before the served one, until `release`."""
        listing = self.listing()
        if number is None:
            served = listing.served.number if listing.served else 0
            found = [entry for entry in listing.snapshots if entry.number < served]
        else:
            found = [entry for entry in listing.snapshots if entry.number == number]
        if not found:
            wanted = "earlier snapshot" if number is None else f"snapshot {number}"
            raise StateError(f"{self.address}: has no {wanted}; `sluice snapshots` lists them")
        entry = found[-1]
        data = self.read(entry)
        container.unpack_summary("snapshot", data, self.name_of(entry))
        self._store.replace(_name("rollback", entry.number), data)
        self._save(_ROLLBACK, entry)
        self._tidy("rollback", keep={entry.number})
        return entry

    def release(self) -> Entry | None:
        """Serve the newest snapshot again, and give it."""
        self._store.delete(_ROLLBACK)
        served = self.listing().served
        self._tidy("rollback")
        return served

    def _tidy(self, folder: str, keep: Collection[int] = (), among: set[int] | None = None) -> None:
        """The change itself is made by now, so a failure here must not have it made again."""
        try:
            numbers = self._numbered(folder) if among is None else among
            # The newest first, so that one file which cannot go does not keep all later ones.
            for number in sorted(numbers.difference(keep), reverse=True):
                self._store.delete(_name(folder, number))
        except StateError as error:
            self.undeleted = f"old snapshots are not being deleted: {error}"
        else:
            self.undeleted = None

    def _numbered(self, folder: str) -> set[int]:
        matches = map(_SNAPSHOT_NAME.fullmatch, self._store.names(folder))
        return {int(match[1]) for match in matches if match}

    def _save(self, name: str, value: msgspec.Struct) -> None:
        document = {"format": REGISTRY_FORMAT, **msgspec.structs.asdict(value)}
        self._store.replace(name, msgspec.json.format(msgspec.json.encode(document)) + b"\n")

    def _load(self, name: str, kind: type[T]) -> T | None:
        if (data := self._store.read(name)) is None:
            return None
        place = f"{self.address.rstrip('/')}/{name}"
        remedy = "delete it, and start the learner again with --publish"
        try:
            document = msgspec.json.decode(data, type=dict)
            # Release 0.1.0 wrote no format into a rollback.
            found = check_format(place, "registry", document.get("format", 1), REGISTRY_FORMAT)
            return msgspec.convert(migrations.migrate(document, found, migrations.REGISTRY), kind)
        except ValueError as error:
            remedy = remedy if name == _INDEX else "run `sluice rollback --release`"
            raise StateError(f"{place}: is damaged ({error}); {remedy}") from None


def retained(entries: Sequence[Entry], count: int) -> list[Entry]:
    """The last `count`, and the last one in each of the latest `count` minutes, hours and days."""
    numbers = {entry.number for entry in entries[-count:]}
    for seconds in _PERIODS:
        last_in_period = {entry.published_at // seconds: entry.number for entry in entries}
        numbers.update(sorted(last_in_period.values())[-count:])
    return [entry for entry in entries if entry.number in numbers]


def _name(folder: str, number: int) -> str:
    return f"{folder}/{number:08d}.sluice"
