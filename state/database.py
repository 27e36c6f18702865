"""The journal's SQLite file: its tables, its settings and its errors."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

from sluice.state import migrations
from sluice.state.container import sync
from sluice.state.errors import StateError, check_format

JOURNAL_FORMAT = 1 + len(migrations.JOURNAL)
_APPLICATION_ID = int.from_bytes(b"SLUI")

_CREATE = f"""
PRAGMA application_id = {_APPLICATION_ID};
CREATE TABLE totals (identity, version, examples, rejected, last_removal, forgotten, unscrubbed);
INSERT INTO totals VALUES (lower(hex(randomblob(8))), 0, 0, 0, 0, 0, 0);
-- The held examples (which have an id) and the value changes, in the order of learning.
CREATE TABLE changes (
    version INTEGER PRIMARY KEY, id TEXT UNIQUE, origin TEXT, words TEXT, crc INTEGER, body TEXT,
    wording INTEGER);
CREATE INDEX changes_by_wording ON changes (wording);
-- When each version came, and from which source. It holds no words, so it outlives a retraction.
CREATE TABLE history (version INTEGER PRIMARY KEY, received REAL, source TEXT);
-- What a model that is older than `version` must forget, if it is as new as `added`.
CREATE TABLE removals (version INTEGER PRIMARY KEY, added INTEGER, id TEXT);
CREATE TABLE positions (stream TEXT PRIMARY KEY, position BLOB);
CREATE TABLE files (key TEXT PRIMARY KEY, absolute BLOB, relative BLOB);
CREATE TABLE rejected (
    number INTEGER PRIMARY KEY, time REAL, place TEXT, id TEXT, field TEXT, reason TEXT, raw TEXT,
    words TEXT);
CREATE TABLE requests (id TEXT UNIQUE, wording INTEGER, certainty REAL, expires REAL, body TEXT);
CREATE INDEX requests_by_wording ON requests (wording);
CREATE INDEX requests_by_expiry ON requests (expires);
CREATE TABLE waiting (id TEXT, place TEXT, expires REAL, body TEXT, received REAL, source TEXT);
CREATE INDEX waiting_by_id ON waiting (id);
CREATE INDEX waiting_by_expiry ON waiting (expires);
""".split(";")


class Database:
    """One connection, for one thread at a time. With no path, it lives in memory."""

    def __init__(self, path: Path | None, *, writable: bool, migrate: bool = True) -> None:
        self.path, self.name = path, str(path or "the journal")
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

    def scrub(self) -> bool:
        """Rewrite the file so that no page keeps deleted text. False if a reader is in the way."""
        self.run("VACUUM")
        return self.empty_log()

    def empty_log(self) -> bool:
        [(busy, _, _)] = self.run("PRAGMA wal_checkpoint(TRUNCATE)")
        return not busy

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
        with self.transaction():
            for statement in chain(*migrations.JOURNAL[version - 1 :]) if version else _CREATE:
                self.run(statement)
            self.run(f"PRAGMA user_version = {JOURNAL_FORMAT}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, UnicodeDecodeError) as error:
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
    return sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)
