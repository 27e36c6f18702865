"""What the journal keeps only for a while: requests, early labels and rejected messages."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec

from sluice.state.database import Database

MAX_REJECTIONS = 1000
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


class KeptRequests:
    def __init__(self, database: Database) -> None:
        self._run, self._run_each = database.run, database.run_each

    def add(self, rows: Iterable[tuple[str | None, int, float, float, str]]) -> None:
        """Each row is the id, the wording, the answer's certainty, the expiry and the body."""
        self._run_each("REPLACE INTO requests VALUES (?, ?, ?, ?, ?)", rows)

    def get(self, id: str, now: float) -> str | None:
        rows = self._run("SELECT body FROM requests WHERE id = ? AND expires > ?", id, now)
        return rows[0][0] if rows else None

    def update(self, id: str, body: str) -> None:
        self._run("UPDATE requests SET body = ? WHERE id = ?", body, id)

    def dismiss(self, wording: int) -> None:
        self._run("UPDATE requests SET certainty = NULL WHERE wording = ?", wording)

    def erase(self, id: str, wordings: Iterable[int]) -> bool:
        found = self._run("DELETE FROM requests WHERE id = ? RETURNING 1", id)
        for wording in wordings:
            found += self._run("DELETE FROM requests WHERE wording = ? RETURNING 1", wording)
        return bool(found)

    def expire(self, now: float) -> bool:
        self._run("DELETE FROM requests WHERE expires <= ?", now)
        return bool(self._run("SELECT changes()")[0][0])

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


class WaitingLabels:
    """Amendments that came before their requests."""

    def __init__(self, database: Database) -> None:
        self._run = database.run

    def add(self, id: str, expires: float, waiting: Waiting) -> None:
        place, *rest = map(storable, waiting)
        self._run("INSERT INTO waiting VALUES (?, ?, ?, ?, ?, ?)", id, place, expires, *rest)

    def exist(self) -> bool:
        return bool(self._run("SELECT 1 FROM waiting LIMIT 1"))

    def take(self, id: str) -> list[Waiting]:
        """Remove those of an id, and give them in the order of arrival."""
        return self._take("id = ?", id)

    def take_expired(self, now: float) -> list[Waiting]:
        return self._take("expires <= ?", now)

    def _take(self, condition: str, value: object) -> list[Waiting]:
        columns = f"rowid, {', '.join(Waiting._fields)}"
        rows = self._run(f"DELETE FROM waiting WHERE {condition} RETURNING {columns}", value)
        return [Waiting(*row) for _, *row in sorted(rows)]


class RejectedMessages:
    """The latest MAX_REJECTIONS of them."""

    def __init__(self, database: Database) -> None:
        self._run = database.run

    def add(self, number: int, rejection: Rejection, words: str) -> None:
        """`words` is the whole rejection as `erase` should find it."""
        fields = map(storable, (*msgspec.structs.astuple(rejection), words))
        self._run("INSERT INTO rejected VALUES (?, ?, ?, ?, ?, ?, ?, ?)", number, *fields)
        self._run("DELETE FROM rejected WHERE number <= ?", number - MAX_REJECTIONS)

    def latest(self, limit: int) -> list[Rejection]:
        rows = self._run(
            "SELECT time, place, id, field, reason, raw FROM rejected ORDER BY number DESC LIMIT ?",
            limit,
        )
        return [Rejection(*row) for row in rows]

    def erase(self, id: str, words: Iterable[str]) -> bool:
        found = self._run("DELETE FROM rejected WHERE id = ? RETURNING 1", id)
        for spoken in words:
            found += self._run("DELETE FROM rejected WHERE instr(words, ?) RETURNING 1", spoken)
        return bool(found)


def storable(value: Any) -> Any:
    """SQLite refuses the lone surrogates that a file's name or a bad message can hold."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
