"""From the formats that were released to the current ones. The models' steps are in the engine.

Step n leads from format n to format n + 1. A step that has been released is never edited.
"""

from collections.abc import Callable, Sequence
from typing import Any

Document = dict[str, Any]
Migration = Callable[[Document], Document]  # a pure function

REGISTRY: list[Migration] = []  # each step takes `registry.json` and `rollback.json` alike


def migrate(document: Document, format: int, steps: Sequence[Migration]) -> Document:
    for step in steps[format - 1 :]:
        document = step(document)
    return document
