"""Any file as validated records, with ids that let a later edit of the file be recognised."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import msgspec

from sluice.connectors.formats.detection import READERS, detect, origin
from sluice.connectors.formats.files import check_bytes, check_rows
from sluice.connectors.formats.records import interpret, records_of
from sluice.connectors.formats.rows import Row, Unused
from sluice.connectors.lines import input_name, read_lines
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.messages import Example, Message, Request, heard_texts
from sluice.engine.streaming.protocols import Record
from sluice.engine.streaming.utterances import joined
from sluice.engine.text.normalize import split_words


@dataclass(frozen=True)
class Dataset:
    records: list[Record]
    notes: list[str]  # what the file held that Sluice does not use
    origin: Path  # the same whichever of its files was named, so ids can be scoped to it


def read_dataset(path: Path, format: str | None = None) -> Dataset:
    """A whole file or folder. A bad row is a record with an error; a bad file raises SluiceError.

    Each example has an id that is unique in the dataset, and that stays the same when its labels
    or other rows are edited: the file's own id, or else a digest of the words.
    """
    name, format, unused = input_name(path), detect(path, format), Unused()
    records, characters = [], 0
    for record in _named(joined(_records(path, format, unused, as_request=False))):
        records.append(record)
        check_rows(name, len(records))
        # Plain text is the one format that is not measured as it is read.
        if isinstance(record.message, Request):
            characters += len(record.message.text or "")
            check_bytes(name, characters)
    notes = [what if count == 1 else f"{what} ({count:,})" for what, count in (+unused).items()]
    return Dataset(records, notes, origin(path, format))


def read_records(
    path: Path, format: str | None = None, *, as_request: bool = False
) -> Iterator[Record]:
    """Any file from start to end, with the ids that it has itself and no others."""
    return joined(_records(path, format, Unused(), as_request=as_request))


def _records(
    path: Path, format: str | None, unused: Unused, *, as_request: bool
) -> Iterator[Record]:
    format = detect(path, format)
    if format == "jsonl":
        return records_of(read_lines(path), input_name(path), f"file:{path.name}", as_request)
    # Imported on demand, so that a command that reads JSON Lines pays for no other parser.
    module, function = READERS[format].split(":")
    read = getattr(import_module(f"{__package__}.{module}"), function)
    return (validated(row, as_request) for row in read(origin(path, format), unused))


def validated(row: Row, as_request: bool) -> Record:
    message: Message | MessageError = row.data
    if not isinstance(message, MessageError):
        try:
            message = interpret(row.data, as_request=as_request)
        except MessageError as error:
            message = error.with_traceback(None)
    return Record(message, row.place)


def _named(records: Iterator[Record]) -> Iterator[Record]:
    taken: set[str] = set()
    repeats: Counter[str] = Counter()
    for record in records:
        example = record.message
        if isinstance(example, Example):
            id = example.id
            if id is None or id in taken:
                # Rows may share an id, such as their call's. None of them may be lost for that.
                stem = id = _digest(example) if id is None else f"{id}#{_digest(example)}"
                while id in taken:
                    repeats[stem] += 1
                    id = f"{stem}-{repeats[stem] + 1}"
                record = record._replace(message=msgspec.structs.replace(example, id=id))
            taken.add(id)
        yield record


def _digest(example: Example) -> str:
    """Not the words themselves, because an id may outlive its retracted example."""
    texts = heard_texts(example) if example.text is None else [example.text]
    words = list(map(split_words, texts))
    return hashlib.blake2b(msgspec.json.encode([words, example.context]), digest_size=8).hexdigest()
