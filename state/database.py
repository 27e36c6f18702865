"""The journal's SQLite file: its tables, its settings and its errors."""

import ctypes
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from sluice.state import migrations
from sluice.state.container import PRIVATE, sync
from sluice.state.errors import StateError, check_format

JOURNAL_FORMAT = 1 + len(migrations.JOURNAL)
_APPLICATION_ID = int.from_bytes(b"SLUI")
_OLDEST_SQLITE = (3, 27)  # for VACUUM INTO
_LOCK_WAIT_MS, _READER_WAIT_MS = 5000, 100

_CREATE = f"""
PRAGMA application_id = {_APPLICATION_ID};
CREATE TABLE totals (identity, version, examples, rejected, last_removal, forgotten, unscrubbed);
INSERT INTO totals VALUES (lower(hex(randomblob(8))), 0, 0, 0, 0, 0, 0);
-- The held examples (which have an id) and the value changes, in the order of learning.
CREATE TABLE changes (
    version INTEGER PRIMARY KEY, id TEXT UNIQUE, origin TEXT, words TEXT, crc INTEGER, body TEXT,
    wording INTEGER);
CREATE INDEX changes_by_wording ON changes (wording);
CREATE INDEX edits_by_crc ON changes (crc) WHERE id IS NULL;
-- When each version came, and from which source. It holds no words, so it outlives a retraction.
CREATE TABLE history (version INTEGER PRIMARY KEY, received REAL, source TEXT);
-- What a model that is older than `version` must forget, if it is as new as `added`.
CREATE TABLE removals (version INTEGER PRIMARY KEY, added INTEGER, id TEXT);
CREATE TABLE positions (stream TEXT PRIMARY KEY, position BLOB);
-- Each path under which a file has been learnt.
CREATE TABLE files (key TEXT, absolute BLOB, relative BLOB, UNIQUE (absolute, relative));
-- The rows that each file has supplied. See rows.py.
CREATE TABLE rows (
    file TEXT, name TEXT, number INTEGER, digest BLOB, id TEXT, version INTEGER, is_seen INTEGER,
    PRIMARY KEY (file, name, number)) WITHOUT ROWID;
CREATE INDEX unseen_rows ON rows (file, name, digest) WHERE NOT is_seen;
CREATE INDEX unseen_rows_by_id ON rows (file, id) WHERE NOT is_seen;
CREATE TABLE rejected (
    number INTEGER PRIMARY KEY, time REAL, place TEXT, id TEXT, field TEXT, reason TEXT, raw TEXT,
    wording INTEGER);
CREATE INDEX rejected_by_time ON rejected (time);
CREATE TABLE requests (
    number INTEGER PRIMARY KEY, id TEXT UNIQUE, wording INTEGER, certainty REAL, expires REAL,
    body TEXT);
CREATE INDEX requests_by_wording ON requests (wording);
CREATE INDEX requests_by_expiry ON requests (expires);
CREATE TABLE waiting (
    number INTEGER PRIMARY KEY, id TEXT, place TEXT, expires REAL, body TEXT, received REAL,
    source TEXT, wording INTEGER);
CREATE INDEX waiting_by_id ON waiting (id);
CREATE INDEX waiting_by_expiry ON waiting (expires);
CREATE INDEX waiting_by_wording ON waiting (wording);
-- The further wordings of a row in one of those three tables, such as its other hypotheses.
CREATE TABLE mentions (
    wording INTEGER, requests INTEGER REFERENCES requests ON DELETE CASCADE,
    waiting INTEGER REFERENCES waiting ON DELETE CASCADE,
    rejected INTEGER REFERENCES rejected ON DELETE CASCADE);
CREATE INDEX mentions_by_wording ON mentions (wording);
CREATE INDEX mentions_of_requests ON mentions (requests) WHERE requests NOT NULL;
CREATE INDEX mentions_of_waiting ON mentions (waiting) WHERE waiting NOT NULL;
CREATE INDEX mentions_of_rejected ON mentions (rejected) WHERE rejected NOT NULL;
-- What a held example said before its words were changed.
CREATE TABLE earlier_wordings (id TEXT, wording INTEGER, PRIMARY KEY (id, wording)) WITHOUT ROWID;
""".split(";")


class Database:
    """One connection, for one thread at a time. With no path, it lives in memory."""

    def __init__(self, path: Path | None, *, writable: bool, migrate: bool = True) -> None:
        self.path, self.name = path, str(path or "the journal")
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise StateError(
                f"{self.name}: needs SQLite 3.27 or later, and this Python has "
                f"{sqlite3.sqlite_version}; upgrade SQLite or Python"
            )
        with self._explained():
            self._connection = _connect(path, writable)
        try:
            version = self._prepare(writable)
            if migrate and version < JOURNAL_FORMAT:
                self._migrate(version, writable)
        except BaseException:
            self.close()
            raise

    def run(self, statement: str, *parameters: object) -> list[Any]:
        try:
            return self._connection.execute(statement, parameters).fetchall()
        except (sqlite3.Error, UnicodeDecodeError):
            with self._explained():
                raise

    def delete(self, statement: str, *parameters: object) -> bool:
        """Tells if there was anything to delete."""
        before = self._connection.total_changes
        self.run(statement, *parameters)
        return self._connection.total_changes > before

    def run_each(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        with self._explained():
            self._connection.executemany(statement, rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            self.run("BEGIN")
            yield
            self.run("COMMIT")
        finally:
            self._connection.rollback()

    def sync(self) -> None:
        """Make every commit so far survive a power cut too. Any thread may call this."""
        if self.path is not None:
            with suppress(FileNotFoundError):
                sync(_log_of(self.path))

    def rewrite(self, scratch: Path | None) -> None:
        """So that no page keeps deleted text. The log does, until `empty_log`."""
        if scratch is None:
            self.run("VACUUM")
            return
        # A plain VACUUM would copy the callers' words to the system's temporary folder.
        copy = scratch / "journal.sqlite"
        try:
            self.run("VACUUM INTO CAST(? AS TEXT)", os.fsencode(copy))
            with self._explained(), closing(sqlite3.connect(copy)) as clean:
                clean.backup(self._connection)
        finally:
            copy.unlink(missing_ok=True)

    def empty_log(self) -> bool:
        """False if a reader is in the way. Learning waits meanwhile, so this does not wait long."""
        self.run(f"PRAGMA busy_timeout = {_READER_WAIT_MS}")
        try:
            [(busy, _, _)] = self.run("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            self.run(f"PRAGMA busy_timeout = {_LOCK_WAIT_MS}")
        return not busy

    def disown(self) -> None:
        """In a forked child. Closing, even at exit, would act on the parent's transaction."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._connection))

    def close(self) -> None:
        self._connection.close()

    def damaged(self, fault: object) -> StateError:
        return StateError(f"{self.name}: is damaged ({fault}); restore the folder from a backup")

    def _prepare(self, writable: bool) -> int:
        """Returns the journal's format, or zero for a new one."""
        [(application, found, tables)] = self.run(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        )
        if tables and application != _APPLICATION_ID:
            raise StateError(f"{self.name}: is not a Sluice journal; choose another state folder")
        if not tables and not writable:
            raise StateError(f"{self.name}: is empty; learn into this folder first")
        version = check_format(self.name, "journal", found, JOURNAL_FORMAT) if tables else 0
        if writable:
            self.run("PRAGMA journal_mode = WAL")
            # A commit outlives its process at once. `sync` does the slow part, off the loop.
            self.run("PRAGMA synchronous = NORMAL")
            self.run("PRAGMA secure_delete = ON")
            if (verdict := self.run("PRAGMA quick_check(1)")[0][0]) != "ok":
                raise self.damaged(" ".join(verdict.split()))
        return version

    def _migrate(self, version: int, writable: bool) -> None:
        if not writable:  # A reader changes nothing, so it migrates a copy in memory.
            with self._explained(), closing(self._connection) as stored:
                self._connection = _connect(None, writable=True)
                stored.backup(self._connection)
            [(version,)] = self.run("PRAGMA user_version")  # A writer may just have migrated it.
        with self._explained(), self.transaction():
            for step in chain(*migrations.JOURNAL[version - 1 :]) if version else _CREATE:
                if isinstance(step, str):
                    self.run(step)
                else:
                    step(self.run)
            self.run(f"PRAGMA user_version = {JOURNAL_FORMAT}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, UnicodeDecodeError, msgspec.MsgspecError) as error:
            code = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
            if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
                raise self.damaged(error) from None
            raise StateError(
                f"{self.name}: {error}. Nothing already journalled is lost; check the free space "
                "and the permissions, and try again"
            ) from None


def _log_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")


def _connect(path: Path | None, writable: bool) -> sqlite3.Connection:
    address = ":memory:" if path is None else path.absolute().as_uri()
    if path is not None and not writable:
        # On a read-only mount SQLite cannot make its log's index, which a closed journal can spare.
        sealed = not os.access(path.parent, os.W_OK) and not _log_of(path).exists()
        address += "?immutable=1" if sealed else "?mode=ro"
    elif path is not None and not path.exists():
        with suppress(OSError):  # SQLite will say what is wrong. Its logs take this mode too.
            path.touch(PRIVATE)
    connection = sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)
    connection.execute("PRAGMA temp_store = MEMORY")  # or a sort might spill words to /tmp
    connection.execute("PRAGMA foreign_keys = ON")
    return connection
