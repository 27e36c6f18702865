"""A dataset file's bytes, text, lines or JSON, within the limit on its size."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from sluice.connectors.lines import input_name, open_bytes, read_lines
from sluice.engine.schema import fields
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.limits import MAX_DATASET_BYTES, MAX_DATASET_ROWS
from sluice.engine.schema.validation import decode_json
from sluice.state.errors import SluiceError

_NOT_SPACE = re.compile(r"\S")


def bare_name(path: Path) -> str:
    """In lower case, and without a final `.gz`."""
    return path.name.lower().removesuffix(".gz")


def extension(path: Path) -> str:
    return Path(bare_name(path)).suffix


def beside(path: Path, name: str) -> Path | None:
    """The file of this bare name in the same folder."""
    return next((f for f in (path, *sorted(path.parent.glob("*"))) if bare_name(f) == name), None)


def files_under(folder: Path) -> list[Path]:
    """In a fixed order, without the hidden files that editors and operating systems leave."""
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return sorted(folder / path for path in found if not any(p[0] == "." for p in path.parts))


def past_limit(name: str, limit: int, unit: str) -> SluiceError:
    return SluiceError(
        f"{name}: is over the limit of {limit:,} {unit} for a dataset; "
        "split it, or write it as JSON Lines, which may be of any length"
    )


def check_rows(name: str, rows: int) -> None:
    if rows > MAX_DATASET_ROWS:
        raise past_limit(name, MAX_DATASET_ROWS, "rows")


def too_deep(name: str) -> SluiceError:
    return SluiceError(f"{name}: {fields.too_deep('').message}")


def not_utf8(place: str) -> SluiceError:
    return SluiceError(f'{place}: is not UTF-8 text; save it as UTF-8 ("CSV UTF-8" in Excel)')


def holds_nul(name: str) -> SluiceError:
    return SluiceError(f"{name}: holds NUL bytes, as UTF-16 and binary files do; save it as UTF-8")


def read_head(path: Path, size: int) -> bytes:
    """The first bytes of a plain or gzipped file."""
    with open_bytes(path) as file:
        try:
            compressed = file.peek(2).startswith(b"\x1f\x8b")
            return gzip.GzipFile(fileobj=file).read(size) if compressed else file.read(size)
        except (EOFError, zlib.error, OSError) as error:
            fault = f"is damaged or cut short ({error}); compress or copy the file again"
            raise SluiceError(f"{input_name(path)}: {fault}") from None


def check_bytes(name: str, size: int) -> None:
    if size > MAX_DATASET_BYTES:
        raise past_limit(name, MAX_DATASET_BYTES, "bytes")


def read_document(path: Path) -> str:
    name, data = input_name(path), read_head(path, MAX_DATASET_BYTES + 1)
    check_bytes(name, len(data))
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise not_utf8(f"{name}:{line}") from None
    if "\0" in text:
        raise holds_nul(name)
    return text


def read_text_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The number and text of each line that is not blank, without its padding."""
    name, size = input_name(path), 0
    if path.is_file():  # Unlike a pipe, it can be refused before any work is spent on it.
        check_bytes(name, len(read_head(path, MAX_DATASET_BYTES + 1)))
    for number, data in read_lines(path):
        if isinstance(data, MessageError):
            raise SluiceError(f"{name}:{number}: {data}")
        check_bytes(name, size := size + len(data))
        try:
            line = data.decode().strip()
        except UnicodeDecodeError:
            raise not_utf8(f"{name}:{number}") from None
        if line:
            yield number, line


def read_text_rows(path: Path) -> dict[int, str]:
    """The lines of a file that has a row on each, by number."""
    rows = dict(islice(read_text_lines(path), MAX_DATASET_ROWS + 1))
    check_rows(input_name(path), len(rows))
    return rows


def read_json_values(path: Path) -> list[Any]:
    """The file's JSON value, or its run of them, as `jq` and Vosk print."""
    text = read_document(path)
    try:
        try:
            return [decode_json(text.encode())]
        except MessageError:
            return _json_run(text)
    except json.JSONDecodeError as error:
        fault = f"{error.lineno}: is not valid JSON ({error.msg}: column {error.colno}); correct it"
    except ValueError:
        fault = " holds a number of thousands of digits; write it as a string"
    except RecursionError:
        raise too_deep(input_name(path)) from None
    raise SluiceError(f"{input_name(path)}:{fault}")


def read_json(path: Path) -> Any:
    values = read_json_values(path)
    if len(values) != 1:
        raise SluiceError(f"{input_name(path)}: holds {len(values)} JSON values; it must hold one")
    return values[0]


def _json_run(text: str) -> list[Any]:
    decoder, values, end = json.JSONDecoder(), [], 0
    while start := _NOT_SPACE.search(text, end):
        value, end = decoder.raw_decode(text, start.start())
        values.append(value)
    return values
