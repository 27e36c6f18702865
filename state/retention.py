"""What the journal keeps only for a while: requests, early labels and rejected messages."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import msgspec

from sluice.state.database import Database

MAX_REJECTIONS = 1000
REJECTION_SECONDS = 7 * 86_400
MAX_RAW_BYTES = 4096  # of each rejected message
_QUEUE_DEPTH = 50_000  # the newest requests that the review queue is drawn from


class Rejection(msgspec.Struct, frozen=True):
    """A bad message that was set aside. `raw` is its start, and `time` is Unix time."""

    time: float
    place: str
    id: str | None
    field: str
    reason: str
    raw: str


class _Retained:
    """Rows that can be found by id, and by the wording of any text in them.

    A row's first wording is in the row, and its others are in `mentions`. Zero stands for none.
    """

    _TABLE: str
    _CONTENT = "body"

    def __init__(self, database: Database) -> None:
        self._run, self._run_each, self._delete = database.run, database.run_each, database.delete

    def erase(self, id: str, wordings: Iterable[int]) -> bool:
        table = self._TABLE
        found = self._delete(f"DELETE FROM {table} WHERE id = ?", id)
        for wording in filter(None, wordings):
            found |= self._delete(
                f"DELETE FROM {table} WHERE wording = ?1"
                f" OR number IN (SELECT {table} FROM mentions WHERE wording = ?1)",
                wording,
            )
        return found

    def fill_in_wordings(self, wordings_of: Callable[[str], Sequence[int]]) -> None:
        table = self._TABLE
        for number, content in self._run(
            f"SELECT number, {self._CONTENT} FROM {table} WHERE wording IS NULL"
        ):
            first, *others = wordings_of(content)
            self._run(f"UPDATE {table} SET wording = ? WHERE number = ?", first, number)
            self._mention((number, wording) for wording in others)

    def _next_number(self) -> int:
        return int(self._run(f"SELECT ifnull(max(number), 0) + 1 FROM {self._TABLE}")[0][0])

    def _mention(self, pairs: Iterable[tuple[int, int]]) -> None:
        table = self._TABLE
        self._run_each(
            f"INSERT INTO mentions ({table}, wording) SELECT number, ?2 FROM {table}"
            " WHERE number = ?1",  # A later row of the same id may have taken its place.
            pairs,
        )


class Kept(NamedTuple):
    id: str | None
    wordings: Sequence[int]
    certainty: float  # of its answer
    body: str


class KeptRequests(_Retained):
    _TABLE = "requests"

    def add(self, requests: Iterable[Kept], expires: float) -> None:
        rows = list(enumerate(requests, self._next_number()))
        self._run_each(
            "REPLACE INTO requests VALUES (?, ?, ?, ?, ?, ?)",
            ((n, row.id, row.wordings[0], row.certainty, expires, row.body) for n, row in rows),
        )
        self._mention((n, wording) for n, row in rows for wording in row.wordings[1:])

    def get(self, id: str, now: float) -> str | None:
        rows = self._run("SELECT body FROM requests WHERE id = ? AND expires > ?", id, now)
        return rows[0][0] if rows else None

    def update(self, id: str, wordings: Sequence[int], body: str) -> None:
        [(number,)] = self._run("SELECT number FROM requests WHERE id = ?", id)
        self._run("UPDATE requests SET body = ? WHERE number = ?", body, number)
        self._mention((number, wording) for wording in wordings)

    def dismiss(self, wording: int) -> None:
        self._run("UPDATE requests SET certainty = NULL WHERE wording = ?", wording)

    def expire(self, now: float) -> bool:
        return self._delete("DELETE FROM requests WHERE expires <= ?", now)

    def least_certain(self, now: float, limit: int) -> list[tuple[str, float, int]]:
        """For each wording that no example has yet: one body, its certainty, and the count."""
        return self._run(
            "SELECT body, min(certainty) AS least, count(*) AS times FROM"
            " (SELECT * FROM requests WHERE +expires > ? ORDER BY rowid DESC LIMIT ?) AS kept"
            " WHERE certainty NOT NULL AND wording != 0"
            " AND NOT EXISTS (SELECT 1 FROM changes WHERE changes.wording = kept.wording)"
            " GROUP BY wording ORDER BY least, times DESC LIMIT ?",
            *(now, _QUEUE_DEPTH, limit),
        )


class Waiting(NamedTuple):
    place: str
    body: str
    received: float | None  # this and the source are None if release 0.1.0 stored it
    source: str | None


class WaitingLabels(_Retained):
    """Amendments that came before their requests."""

    _TABLE = "waiting"

    def add(self, id: str, expires: float, waiting: Waiting, wordings: Sequence[int]) -> None:
        number, (place, *rest) = self._next_number(), map(storable, waiting)
        row = number, id, place, expires, *rest, wordings[0]
        self._run("INSERT INTO waiting VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row)
        self._mention((number, wording) for wording in wordings[1:])

    def exist(self) -> bool:
        return bool(self._run("SELECT 1 FROM waiting LIMIT 1"))

    def take(self, id: str) -> list[Waiting]:
        """Remove those of an id, and give them in the order of arrival."""
        return self._take("id = ?", id)

    def take_expired(self, now: float) -> list[Waiting]:
        return self._take("expires <= ?", now)

    def _take(self, condition: str, value: object) -> list[Waiting]:
        columns = ", ".join(Waiting._fields)
        rows = self._run(f"SELECT {columns} FROM waiting WHERE {condition} ORDER BY +number", value)
        if rows:
            self._run(f"DELETE FROM waiting WHERE {condition}", value)
        return [Waiting(*row) for row in rows]


class RejectedMessages(_Retained):
    """The latest MAX_REJECTIONS of them, until they expire."""

    _TABLE, _CONTENT = "rejected", "raw || char(10) || reason"

    def add(self, number: int, rejection: Rejection, wordings: Sequence[int]) -> None:
        fields = map(storable, (*msgspec.structs.astuple(rejection), wordings[0]))
        self._run("INSERT INTO rejected VALUES (?, ?, ?, ?, ?, ?, ?, ?)", number, *fields)
        self._mention((number, wording) for wording in wordings[1:])
        self._run("DELETE FROM rejected WHERE number <= ?", number - MAX_REJECTIONS)

    def latest(self, limit: int) -> list[Rejection]:
        rows = self._run(
            "SELECT time, place, id, field, reason, raw FROM rejected ORDER BY number DESC LIMIT ?",
            limit,
        )
        return [Rejection(*row) for row in rows]

    def expire(self, before: float) -> bool:
        return self._delete("DELETE FROM rejected WHERE time <= ?", before)


def storable(value: Any) -> Any:
    """SQLite refuses the lone surrogates that a file's name or a bad message can hold."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
