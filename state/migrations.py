"""From the formats that were released to the current ones. The models' steps are in the engine.

Step n leads from format n to format n + 1. A step that has been released is never edited.
"""

from collections.abc import Callable, Sequence
from typing import Any

Document = dict[str, Any]
Migration = Callable[[Document], Document]  # a pure function

REGISTRY: list[Migration] = []  # each step takes `registry.json` and `rollback.json` alike

# The statements of all the steps that a journal needs run in one transaction. A step that sets
# `wording` to NULL has the engine work it out again, as a change to the tokeniser must.
JOURNAL: list[list[str]] = [
    [
        "CREATE TABLE history (version INTEGER PRIMARY KEY, received REAL, source TEXT)",
        "ALTER TABLE changes ADD COLUMN wording INTEGER",
        "CREATE INDEX changes_by_wording ON changes (wording)",
        "ALTER TABLE waiting ADD COLUMN received REAL",
        "ALTER TABLE waiting ADD COLUMN source TEXT",
        "ALTER TABLE requests RENAME TO old_requests",
        "CREATE TABLE requests"
        " (id TEXT UNIQUE, wording INTEGER, certainty REAL, expires REAL, body TEXT)",
        "INSERT INTO requests"
        " SELECT id, NULL, certainty, expires, body FROM old_requests ORDER BY rowid",
        "DROP TABLE old_requests",
        "CREATE INDEX requests_by_wording ON requests (wording)",
        "CREATE INDEX requests_by_expiry ON requests (expires)",
    ],
]


def migrate(document: Document, format: int, steps: Sequence[Migration]) -> Document:
    for step in steps[format - 1 :]:
        document = step(document)
    return document
