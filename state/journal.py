"""The journal: what is held, in order, and how far each stream has been read.

It stores a change as JSON text, and leaves its meaning to the engine.
"""

import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from sluice.state import retention
from sluice.state.database import Database
from sluice.state.retention import storable
from sluice.state.rows import FileRows

_PAGE_ROWS = 10_000
_ADD = "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, ?)"
_EDITS = "FROM changes INDEXED BY edits_by_crc WHERE id IS NULL"
_ROWS = msgspec.json.Decoder(list[tuple[int, int, int, msgspec.Raw]])


class Totals(msgspec.Struct):
    identity: str  # tells this journal's checkpoints from any other's
    version: int
    examples: int
    rejected: int
    last_removal: int  # the version at which something was last retracted or replaced
    forgotten: int  # removals up to this version are no longer listed
    unscrubbed: int  # 1 if free pages or the log may hold retracted words


class Journal:
    """For one thread at a time, but `totals` (as last committed) may be read from any."""

    def __init__(self, path: Path | None, *, writable: bool = True, migrate: bool = True) -> None:
        self.database = Database(path, writable=writable, migrate=migrate)
        self._run, self.sync = self.database.run, self.database.sync
        self.requests = retention.KeptRequests(self.database)
        self.waiting = retention.WaitingLabels(self.database)
        self.rejected = retention.RejectedMessages(self.database)
        self.rows = FileRows(self.database)
        self._rewritten: int | None = None  # the last removal that the file was rewritten without
        self.totals = self._draft = self._read_totals()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Every write happens inside one. Reads inside one see a single moment."""
        with self.database.transaction():
            self.totals = self._read_totals()
            self._draft = draft = msgspec.structs.replace(self.totals)
            yield
            if draft != self.totals:
                columns = ", ".join(f"{name} = ?" for name in Totals.__struct_fields__)
                self._run(f"UPDATE totals SET {columns}", *msgspec.structs.astuple(draft))
        self.totals = draft

    def close(self) -> None:
        self.database.close()

    # Writing changes

    def next_version(self, received: float, source: str | None) -> int:
        """Take the number for one change, and note when it came and from where."""
        self._draft.version = version = self._draft.version + 1
        self._run("INSERT INTO history VALUES (?, ?, ?)", version, received, storable(source))
        return version

    def add_example(self, version: int, id: str, words: str, wording: int, body: str) -> None:
        """`words` are for searching, and `wording` tells which kept requests say the same."""
        self._run(_ADD, version, id, None, words, _crc(body), body, wording)
        self._draft.examples += 1

    def add_values(self, version: int, body: str, origin: str | None = None) -> None:
        self._run(_ADD, version, None, origin, None, _crc(body), body, 0)

    def fill_in_wordings(self, wording_of: Callable[[str], int]) -> None:
        """Work out, from its body, each wording that a migration left out."""
        rows = self._run("SELECT version, body FROM changes WHERE wording IS NULL")
        wordings = [(wording_of(body), version) for version, body in rows]
        self.database.run_each("UPDATE changes SET wording = ? WHERE version = ?", wordings)

    def remove_example(self, version: int, id: str) -> None:
        self._run(
            "INSERT INTO removals SELECT ?, version, id FROM changes WHERE id = ?", version, id
        )
        self._run("REPLACE INTO earlier_wordings SELECT id, wording FROM changes WHERE id = ?", id)
        self._run("DELETE FROM changes WHERE id = ?", id)
        self._draft.examples -= 1
        self._draft.last_removal = version
        self._draft.unscrubbed = 1

    def rewrite_values(self, version: int, added: int, body: str) -> None:
        """Edit the value change numbered `added` in place. Only a relearn takes this in."""
        self._run("UPDATE changes SET crc = ?, body = ? WHERE version = ?", _crc(body), body, added)
        self._draft.last_removal = version

    def erase_traces(self, id: str) -> None:
        """Drop what else is kept of a removed example: by its id, and by the words it ever had."""
        rows = self._run("SELECT wording FROM earlier_wordings WHERE id = ?", id)
        self._run("DELETE FROM earlier_wordings WHERE id = ?", id)
        for retained in (self.requests, self.waiting, self.rejected):
            if retained.erase(id, [wording for (wording,) in rows]):
                self._draft.unscrubbed, self._rewritten = 1, None

    def reject(self, rejection: retention.Rejection, wordings: list[int]) -> None:
        self._draft.rejected += 1
        self.rejected.add(self._draft.rejected, rejection, wordings)

    def forget_removals(self, version: int) -> None:
        """Drop the removals that a checkpoint at this version has taken in."""
        if self.database.delete("DELETE FROM removals WHERE version <= ?", version):
            self._draft.forgotten, self._rewritten = version, None

    def scrub(self, scratch: Path | None) -> None:
        """Erase deleted text from the file and its log. Call it outside a transaction."""
        if self._rewritten != self.totals.last_removal:  # Else only a reader was in the way.
            self.database.rewrite(scratch)
            self._rewritten = self.totals.last_removal
        if self.database.empty_log():
            with self.transaction():
                self._draft.unscrubbed = len(self._run("SELECT 1 FROM removals LIMIT 1"))

    # Reading changes

    def example(self, id: str) -> str | None:
        rows = self._run("SELECT body FROM changes WHERE id = ?", id)
        return rows[0][0] if rows else None

    def version_of(self, id: str | None) -> int | None:
        rows = self._run("SELECT version FROM changes WHERE id = ?", id)
        return rows[0][0] if rows else None

    def made_up_id(self, wording: int, ending: str, skipped: int) -> str | None:
        rows = self._run(
            "SELECT id FROM changes WHERE wording = ? AND id GLOB ? ORDER BY version LIMIT ?, 1",
            *(wording, f"*{ending}", skipped),
        )
        return rows[0][0] if rows else None

    def edits(self) -> list[tuple[int, str | None, str]]:
        """The version, origin and body of each change that is no example, in order."""
        return self._run(f"SELECT version, origin, body {_EDITS} ORDER BY version")

    def last_edit_like(self, body: str) -> int:
        """The version of the latest edit with this body that is no dataset's, or zero."""
        condition = "AND crc = ? AND origin IS NULL AND body = ?"
        return self._run(f"SELECT max(version) {_EDITS} {condition}", _crc(body), body)[0][0] or 0

    def last_edit_with(self, key: str, after: int = 0) -> int:
        """The version of the latest edit that has this key, or zero."""
        condition = "AND version > ? AND json_type(body, '$.' || ?) NOT NULL"
        return self._run(f"SELECT max(version) {_EDITS} {condition}", after, key)[0][0] or 0

    def search(self, query: str, words: str, limit: int, offset: int) -> list[str]:
        """Examples that hold these words, or have `query` as id or intent, the newest first."""
        rows = self._run(
            "SELECT body FROM changes WHERE id NOT NULL"
            " AND (instr(words, ?2) OR id = ?1 OR json_extract(body, '$.intent') = ?1)"
            " ORDER BY version DESC LIMIT ?3 OFFSET ?4",
            *(query, words, limit, offset),
        )
        return [body for (body,) in rows]

    def pages(self, after: int = 0) -> list[bytes]:
        """The held changes after a version, for `rows`.

        SQLite joins each page by itself: fetching row by row would hand the interpreter's lock
        back and forth once a row, which takes minutes beside a busy thread.
        """
        pages: list[bytes] = []
        while True:
            [(last, page)] = self._run(
                "SELECT max(version), CAST('[' || group_concat(row) || ']' AS BLOB) FROM"
                " (SELECT version, '[' || version || ',' || (id NOT NULL) || ',' || crc || ','"
                " || body || ']' AS row FROM changes WHERE version > ? ORDER BY version LIMIT ?)",
                *(after, _PAGE_ROWS),
            )
            if page is None:
                return pages
            pages.append(page)
            after = last

    def removals(self, after: int) -> list[tuple[int, str]]:
        """The examples that a model at this version holds, and that have gone since."""
        return self._run(
            "SELECT version, id FROM removals WHERE version > ?1 AND added <= ?1 ORDER BY version",
            after,
        )

    # Streams

    def positions(self) -> dict[str, Any]:
        rows = self._run("SELECT stream, position FROM positions")
        try:
            return {stream: msgspec.msgpack.decode(position) for stream, position in rows}
        except (ValueError, TypeError) as error:
            raise self.database.damaged(error) from None

    def save_positions(self, positions: Mapping[str, Any]) -> None:
        for stream, position in positions.items():
            self._run(
                "REPLACE INTO positions VALUES (?, ?)", stream, msgspec.msgpack.encode(position)
            )

    def drop_position(self, stream: str) -> None:
        self._run("DELETE FROM positions WHERE stream = ?", stream)

    def _read_totals(self) -> Totals:
        try:
            [row] = self._run("SELECT * FROM totals")
            return msgspec.convert(dict(zip(Totals.__struct_fields__, row, strict=True)), Totals)
        except ValueError as error:
            raise self.database.damaged(error) from None


def rows(page: bytes) -> Iterator[tuple[int, bool, msgspec.Raw]]:
    """Each change's version, whether it is an example, and its body. Raises ValueError."""
    for version, is_example, crc, body in sorted(_ROWS.decode(page), key=lambda row: row[0]):
        if zlib.crc32(body) != crc:
            raise ValueError(f"the checksum of change {version} does not match")
        yield version, bool(is_example), body


def _crc(body: str) -> int:
    return zlib.crc32(body.encode())
