"""What the journal keeps only for a while: requests, early labels and rejected messages."""

from collections.abc import Iterable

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
        self._database = database
        self._run = database.run

    def add(self, rows: Iterable[tuple[str | None, str, float, float, str]]) -> None:
        """Each row is the id, the words, the answer's certainty, the expiry and the body."""
        self._database.run_each("REPLACE INTO requests VALUES (?, ?, ?, ?, ?)", rows)

    def get(self, id: str, now: float) -> str | None:
        rows = self._run("SELECT body FROM requests WHERE id = ? AND expires > ?", id, now)
        return rows[0][0] if rows else None

    def update(self, id: str, body: str) -> None:
        self._run("UPDATE requests SET body = ? WHERE id = ?", body, id)

    def dismiss(self, words: str) -> None:
        self._run("UPDATE requests SET certainty = NULL WHERE words = ?", words)

    def erase(self, id: str, words: Iterable[str]) -> bool:
        found = self._run("DELETE FROM requests WHERE id = ? RETURNING 1", id)
        for spoken in words:
            found += self._run("DELETE FROM requests WHERE words = ? RETURNING 1", spoken)
        return bool(found)

    def expire(self, now: float) -> bool:
        self._run("DELETE FROM requests WHERE expires <= ?", now)
        return bool(self._run("SELECT changes()")[0][0])

    def least_certain(self, now: float, limit: int) -> list[tuple[str, float, int]]:
        """For each wording that no example has yet: one body, its certainty, and the count."""
        return self._run(
            "SELECT body, min(certainty) AS least, count(*) AS times FROM"
            " (SELECT * FROM requests WHERE +expires > ? ORDER BY rowid DESC LIMIT ?)"
            " WHERE certainty NOT NULL AND words != ''"
            " AND words NOT IN (SELECT words FROM changes WHERE id NOT NULL)"
            " GROUP BY words ORDER BY least, times DESC LIMIT ?",
            *(now, _QUEUE_DEPTH, limit),
        )


class WaitingLabels:
    """Amendments that came before their requests."""

    def __init__(self, database: Database) -> None:
        self._run = database.run

    def add(self, id: str, place: str, expires: float, body: str) -> None:
        self._run("INSERT INTO waiting VALUES (?, ?, ?, ?)", id, storable(place), expires, body)

    def exist(self) -> bool:
        return bool(self._run("SELECT 1 FROM waiting LIMIT 1"))

    def take(self, id: str) -> list[tuple[str, str]]:
        """Remove those of an id, and give their places and bodies in the order of arrival."""
        return self._take("id = ?", id)

    def take_expired(self, now: float) -> list[tuple[str, str]]:
        return self._take("expires <= ?", now)

    def _take(self, condition: str, value: object) -> list[tuple[str, str]]:
        rows = self._run(
            f"DELETE FROM waiting WHERE {condition} RETURNING rowid, place, body", value
        )
        return [(place, body) for _, place, body in sorted(rows)]


class RejectedMessages:
    """The latest MAX_REJECTIONS of them."""

    def __init__(self, database: Database) -> None:
        self._run = database.run

    def add(self, number: int, rejection: Rejection, words: str) -> None:
        """`words` is the whole rejection as `erase` should find it."""
        row = (*msgspec.structs.astuple(rejection), words)
        fields = [storable(field) if isinstance(field, str) else field for field in row]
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


def storable(text: str) -> str:
    """SQLite refuses the lone surrogates that a file's name or a bad message can hold."""
    return text.encode(errors="replace").decode()
