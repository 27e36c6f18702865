"""The journal's SQLite file: its tables, its settings and its errors."""

import os
import secrets
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sluice.state.container import sync
from sluice.state.errors import StateError, check_format

JOURNAL_FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"SLUI")

_SCHEMA = """
CREATE TABLE totals (identity, version, examples, rejected, last_removal, forgotten, unscrubbed);
-- The held examples (which have an id) and the value changes, in the order of learning.
CREATE TABLE changes (
    version INTEGER PRIMARY KEY, id TEXT UNIQUE, origin TEXT, words TEXT, crc INTEGER, body TEXT);
-- What a model that is older than `version` must forget, if it is as new as `added`.
CREATE TABLE removals (version INTEGER PRIMARY KEY, added INTEGER, id TEXT);
CREATE TABLE positions (stream TEXT PRIMARY KEY, position BLOB);
CREATE TABLE files (key TEXT PRIMARY KEY, absolute BLOB, relative BLOB);
CREATE TABLE rejected (
    number INTEGER PRIMARY KEY, time REAL, place TEXT, id TEXT, field TEXT, reason TEXT, raw TEXT,
    words TEXT);
CREATE TABLE requests (id TEXT UNIQUE, words TEXT, certainty REAL, expires REAL, body TEXT);
CREATE INDEX requests_by_words ON requests (words);
CREATE INDEX requests_by_expiry ON requests (expires);
CREATE TABLE waiting (id TEXT, place TEXT, expires REAL, body TEXT);
CREATE INDEX waiting_by_id ON waiting (id);
CREATE INDEX waiting_by_expiry ON waiting (expires);
"""


class Database:
    """One connection, for one thread at a time. With no path, it lives in memory."""

    def __init__(self, path: Path | None, *, writable: bool) -> None:
        self.path = path
        self.name = str(path or "the journal")
        try:
            self._connection = sqlite3.connect(
                _address(path, writable), uri=True, isolation_level=None, check_same_thread=False
            )
        except sqlite3.Error as error:
            raise self._fault(error) from None
        try:
            self._prepare(writable)
        except BaseException:
            self.close()
            raise

    def run(self, statement: str, *parameters: object) -> list[Any]:
        try:
            return self._connection.execute(statement, parameters).fetchall()
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise self._fault(error) from None

    def run_each(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        try:
            self._connection.executemany(statement, rows)
        except sqlite3.Error as error:
            raise self._fault(error) from None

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

    def _prepare(self, writable: bool) -> None:
        [(application, version, tables)] = self.run(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        )
        if tables and application != _APPLICATION_ID:
            raise StateError(f"{self.name}: is not a Sluice journal; choose another state folder")
        if tables:
            check_format(self.name, "journal", version, JOURNAL_FORMAT)
        if not writable:
            if not tables:
                raise StateError(f"{self.name}: is empty; learn into this folder first")
            return
        self.run("PRAGMA journal_mode = WAL")
        # A commit outlives its process at once. `sync` does the slow part, off the loop.
        self.run("PRAGMA synchronous = NORMAL")
        self.run("PRAGMA secure_delete = ON")
        if not tables:
            self._create()
        elif (verdict := self.run("PRAGMA quick_check(1)")[0][0]) != "ok":
            raise self.damaged(" ".join(verdict.split()))

    def _create(self) -> None:
        with self.transaction():
            for statement in _SCHEMA.split(";"):
                self.run(statement)
            self.run("INSERT INTO totals VALUES (?, 0, 0, 0, 0, 0, 0)", secrets.token_hex(8))
            self.run(f"PRAGMA application_id = {_APPLICATION_ID}")
            self.run(f"PRAGMA user_version = {JOURNAL_FORMAT}")

    def _fault(self, error: Exception) -> StateError:
        code = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
        if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
            return self.damaged(error)
        return StateError(
            f"{self.name}: {error}. Nothing already journalled is lost; check the free space "
            "and the permissions, and try again"
        )


def _log_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")


def _address(path: Path | None, writable: bool) -> str:
    if path is None:
        return ":memory:"
    address = path.absolute().as_uri()
    if writable:
        return address
    # On a read-only mount SQLite cannot make its log's index, which a closed journal can spare.
    sealed = not os.access(path.parent, os.W_OK) and not _log_of(path).exists()
    return f"{address}?{'immutable=1' if sealed else 'mode=ro'}"
