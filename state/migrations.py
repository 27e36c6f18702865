"""From the formats that were released to the current ones. The models' steps are in the engine.

Step n leads from format n to format n + 1. A step that has been released is never edited.
"""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

Document = dict[str, Any]
Migration = Callable[[Document], Document]  # a pure function
Run = Callable[..., list[Any]]  # a statement, with its parameters

REGISTRY: list[Migration] = []  # each step takes `registry.json` and `rollback.json` alike


def _rows_from_positions(run: Run) -> None:
    """A dataset's position was the digest of each of its rows."""
    for stream, position in run("SELECT * FROM positions WHERE stream GLOB 'dataset:*'"):
        for name, digest in msgspec.msgpack.decode(position, type=dict[str, bytes]).items():
            file, id, version = stream.removeprefix("dataset:"), name if "#" in name else None, None
            scope = msgspec.json.encode({"id": f"{file}#"})[1:-2]
            for held, body in run("SELECT version, body FROM changes WHERE id = ?", id):
                as_in_file = body.encode().replace(scope, b'"id":"')
                if hashlib.blake2b(as_in_file, digest_size=8).digest() == digest:
                    version = held
            run("INSERT INTO rows VALUES (?, ?, 1, ?, ?, ?, 1)", file, name, digest, id, version)
        run("DELETE FROM positions WHERE stream = ?", stream)


def _remade(table: str, columns: str, values: str) -> list[str]:
    return [
        f"ALTER TABLE {table} RENAME TO old",
        f"CREATE TABLE {table} ({columns})",
        f"INSERT INTO {table} SELECT {values} FROM old ORDER BY rowid",
        "DROP TABLE old",
    ]


# The statements of all the steps that a journal needs run in one transaction. A step that sets
# `wording` to NULL has the engine work it out again, as a change to the tokeniser must.
JOURNAL: list[list[str | Callable[[Run], None]]] = [
    [
        "CREATE TABLE history (version INTEGER PRIMARY KEY, received REAL, source TEXT)",
        "ALTER TABLE changes ADD COLUMN wording INTEGER",
        "CREATE INDEX changes_by_wording ON changes (wording)",
        "CREATE INDEX edits_by_crc ON changes (crc) WHERE id IS NULL",
        *_remade(
            "files", "key TEXT, absolute BLOB, relative BLOB, UNIQUE (absolute, relative)", "*"
        ),
        "CREATE TABLE rows (file TEXT, name TEXT, number INTEGER, digest BLOB, id TEXT,"
        " version INTEGER, is_seen INTEGER, PRIMARY KEY (file, name, number)) WITHOUT ROWID",
        "CREATE INDEX unseen_rows ON rows (file, name, digest) WHERE NOT is_seen",
        "CREATE INDEX unseen_rows_by_id ON rows (file, id) WHERE NOT is_seen",
        _rows_from_positions,
        # The rows of these files are noted when each is next read. 0xc3 is true, in msgpack.
        "INSERT INTO positions SELECT 'rowless:' || stream, x'c3' FROM positions"
        " WHERE stream GLOB 'file:*'",
        *_remade(
            "rejected",
            "number INTEGER PRIMARY KEY, time REAL, place TEXT, id TEXT, field TEXT, reason TEXT,"
            " raw TEXT, wording INTEGER",
            "number, time, place, id, field, reason, raw, NULL",
        ),
        "CREATE INDEX rejected_by_time ON rejected (time)",
        *_remade(
            "requests",
            "number INTEGER PRIMARY KEY, id TEXT UNIQUE, wording INTEGER, certainty REAL,"
            " expires REAL, body TEXT",
            "rowid, id, NULL, certainty, expires, body",
        ),
        "CREATE INDEX requests_by_wording ON requests (wording)",
        "CREATE INDEX requests_by_expiry ON requests (expires)",
        *_remade(
            "waiting",
            "number INTEGER PRIMARY KEY, id TEXT, place TEXT, expires REAL, body TEXT,"
            " received REAL, source TEXT, wording INTEGER",
            "rowid, id, place, expires, body, NULL, NULL, NULL",
        ),
        "CREATE INDEX waiting_by_id ON waiting (id)",
        "CREATE INDEX waiting_by_expiry ON waiting (expires)",
        "CREATE INDEX waiting_by_wording ON waiting (wording)",
        "CREATE TABLE mentions (wording INTEGER,"
        " requests INTEGER REFERENCES requests ON DELETE CASCADE,"
        " waiting INTEGER REFERENCES waiting ON DELETE CASCADE,"
        " rejected INTEGER REFERENCES rejected ON DELETE CASCADE)",
        "CREATE INDEX mentions_by_wording ON mentions (wording)",
        "CREATE INDEX mentions_of_requests ON mentions (requests) WHERE requests NOT NULL",
        "CREATE INDEX mentions_of_waiting ON mentions (waiting) WHERE waiting NOT NULL",
        "CREATE INDEX mentions_of_rejected ON mentions (rejected) WHERE rejected NOT NULL",
        "CREATE TABLE earlier_wordings (id TEXT, wording INTEGER, PRIMARY KEY (id, wording))"
        " WITHOUT ROWID",
    ],
]


def migrate(document: Document, format: int, steps: Sequence[Migration]) -> Document:
    for step in steps[format - 1 :]:
        document = step(document)
    return document
