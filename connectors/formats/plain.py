"""The formats that need no translation: JSON documents of messages, and plain text."""

from collections.abc import Iterator
from pathlib import Path

from sluice.connectors.formats.files import read_json_values
from sluice.connectors.formats.rows import Row, Unused
from sluice.connectors.lines import input_name, read_lines
from sluice.engine.schema.errors import MessageError


def read_json(path: Path, unused: Unused) -> Iterator[Row]:
    """One message or recogniser's result, a list of them, or several in a row."""
    name, values = input_name(path), read_json_values(path)
    if len(values) == 1 and not isinstance(values[0], list):
        yield Row(name, values[0])
        return
    entries = (e for value in values for e in (value if isinstance(value, list) else [value]))
    for index, entry in enumerate(entries):
        yield Row(f"{name}[{index}]", entry)


def read_text(path: Path, unused: Unused) -> Iterator[Row]:
    """A request a line. Lines are read as they are needed, so the file may be of any length."""
    name = input_name(path)
    for number, data in read_lines(path):
        place = f"{name}:{number}"
        try:
            yield Row(place, {"text": data.decode().strip()} if isinstance(data, bytes) else data)
        except UnicodeDecodeError:
            yield Row(place, MessageError("text", "is not UTF-8; save the file as UTF-8"))
