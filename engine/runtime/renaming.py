"""How a file is known again at a new path, or in a copy that never had its path: by its rows."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from sluice.engine.runtime.rereading import CHANGES, digest_of
from sluice.engine.schema.messages import Example
from sluice.engine.storage.changelog import read_example
from sluice.engine.streaming.protocols import Record
from sluice.state.journal import Journal

# Such an id stands for the words, and outlasts a change of labels. Any file may have a row `1`.
_MADE_UP_ID = re.compile(r"([0-9a-f]{16})(-\d+)?")
# One day's deleted batch has much in common with the next, whose rows must all count.
_SHARE_IF_RENAMED = 0.9
_SHARE_IF_COPIED = 0.5  # A copy knows only some of a file's rows.


class Missing(NamedTuple):
    key: str
    had_path: bool
    rows: Counter[str]  # by made-up id, or else by digest


def missing_files(journal: Journal) -> list[Missing]:
    """Those that a new path may turn out to be. A followed log is only ever away for a moment."""
    positions, files = journal.positions(), []
    for key, had_path in journal.rows.missing().items():
        rows = Counter(
            _made_up(row.name.partition("#")[2]) or row.digest.hex() for row in journal.rows.of(key)
        )
        for example in map(read_example, journal.rows.rowless(key)):
            id = (example.id or "").partition("#")[2]
            rows[_made_up(id) or digest_of(msgspec.structs.replace(example, id=id)).hex()] += 1
        if rows and f"follow:file:{key}" not in positions:
            files.append(Missing(key, had_path, rows))
    return files


def likest(files: list[Missing], records: Iterable[Record]) -> str | None:
    """The key of the file that these records are, if they are any."""
    signs, count = Counter[str](), 0
    for message in (record.message for record in records if isinstance(record.message, CHANGES)):
        count += 1
        own = {digest_of(message).hex()}
        if isinstance(message, Example):
            own.add(_made_up(message.id or digest_of(message.as_request()).hex()))
        signs.update(own)
    alike = []
    for key, had_path, rows in files:
        shared, known = (rows & signs).total(), rows.total()
        needed = _SHARE_IF_RENAMED * max(known, count) if had_path else _SHARE_IF_COPIED * known
        if shared >= needed:
            alike.append((-shared, known, key))
    return min(alike)[2] if alike else None


def _made_up(id: str) -> str:
    match = _MADE_UP_ID.fullmatch(id)
    return match[1] if match else ""
