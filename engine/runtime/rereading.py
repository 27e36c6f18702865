"""How a message is known again when its file is read a second time."""

import hashlib
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from sluice.engine.runtime.review import wording
from sluice.engine.schema import messages
from sluice.engine.schema.messages import Amendment, Example, Retraction, said_text
from sluice.engine.storage.changelog import body_of
from sluice.engine.streaming.protocols import Record
from sluice.state.journal import Journal
from sluice.state.rows import Row

CHANGES = (Example, messages.ValueChange, messages.SettingsChange, Retraction, Amendment)
_SETTINGS_ID = ""  # As with one example's rows, an edited line has the later ones applied again.


class Seen(NamedTuple):
    file: str
    row: Row | None  # None if the file had it before, just so
    record: Record  # with an id, if it is an example


def digest_of(message: object) -> bytes:
    # Release 0.1.0's digests did not tell `2` from `"2"`, and an unedited row must keep its own.
    spelt = msgspec.json.encode(message).replace(b',"json":true}', b"}")
    return hashlib.blake2b(spelt, digest_size=8).digest()


def checksum_of(example: Example) -> str:
    """It ends an id that Sluice makes up, and keeps apart those of two state folders."""
    return f"-{zlib.crc32(body_of(example).encode()):08x}"


def id_of(message: object) -> str | None:
    """That of the example which it gives or changes."""
    if isinstance(message, Example | Amendment):
        return message.id
    if isinstance(message, Retraction):
        return message.retract
    return _SETTINGS_ID if isinstance(message, messages.SettingsChange) else None


def see(record: Record, journal: Journal) -> Seen | None:
    """None unless the record is a change in a file.

    An example goes by its id, or else by all that it has but labels. An edit is only itself.
    """
    message, (kind, _, file) = record.message, (record.source or "").partition(":")
    if not (isinstance(message, CHANGES) and (record.digest or (kind == "file" and record.raw))):
        return None
    digest = record.digest or digest_of(message)
    id, name = id_of(message), digest.hex()
    if isinstance(message, Example):
        name = id or f"{file}#{digest_of(message.as_request()).hex()}"
    if (row := journal.rows.see(file, name, digest)) is None:
        return Seen(file, None, record)
    if isinstance(message, Example) and id is None:
        id = row.id or (name if row.number == 1 else f"{name}-{row.number}")
        record = record._replace(message=msgspec.structs.replace(message, id=id))
    return Seen(file, row._replace(id=id), record)


def remember(record: Record, journal: Journal, *, was_read: bool) -> None:
    """Note a row of a file that release 0.1.0 learnt. Unless it surely `was_read`, only if held."""
    if (seen := see(record, journal)) is None or (row := seen.row) is None:
        return
    version, example = None, record.message
    if isinstance(example, Example):
        if example.id is None:
            words, ending = wording(said_text(example)), checksum_of(example)
            if made_up := journal.made_up_id(words, ending, row.number - 1):
                row, was_read = row._replace(id=made_up), True
        if journal.example(row.id or "") == body_of(msgspec.structs.replace(example, id=row.id)):
            version, was_read = journal.version_of(row.id), True
    else:
        version = journal.last_edit_like(body_of(record.message))
    if was_read:
        journal.rows.add(seen.file, row, version)


def rearranged(file: str, journal: Journal) -> Iterator[str]:
    """Only the ids on which the file had the last word, so that any other correction stands."""
    for id, digest, version in journal.rows.rearranged(file):
        held = journal.version_of(id)
        if held <= version if held else digest == digest_of(Retraction(id)):
            yield id
