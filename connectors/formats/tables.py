"""CSV and TSV, as people and spreadsheets save them."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from sluice.connectors.formats.files import past_limit, read_document
from sluice.connectors.formats.markup import (
    NEAR_MISSES,
    has_near_miss,
    read_markup,
    slot_of,
    split_acts,
)
from sluice.connectors.formats.rows import Row, Unused
from sluice.connectors.lines import input_name
from sluice.engine.decoding import decode_record
from sluice.engine.errors import MessageError, shown
from sluice.engine.limits import MAX_DATASET_ROWS
from sluice.state.errors import SluiceError

_COLUMNS = ("text", "intent", "acts", "slots", "context", "id", "out_of_scope", "pin")
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_DELIMITERS = "\t,;|"
_LINES_ABOVE_THE_HEADER = 50
_LINES_IN_A_ROW = 50  # A quote that is still open after these was never closed.


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


def read_table(path: Path, unused: Unused) -> Iterator[Row]:
    name, document = input_name(path), read_document(path)
    if max(document.count("\n"), document.count("\r")) > MAX_DATASET_ROWS + _LINES_ABOVE_THE_HEADER:
        raise past_limit(name, MAX_DATASET_ROWS, "rows")
    lines = io.StringIO(document, newline=None).readlines()
    header = _find_header(lines, name)
    for column in header.names:
        unused[f"the column {shown(column)}"] = int(bool(column) and column not in _COLUMNS)
    rows = []
    for number, cells in _rows(lines, header):
        try:
            rows.append(Row(f"{name}:{number}", _message(cells, header, unused)))
        except MessageError as error:
            rows.append(Row(f"{name}:{number}", error))
    _settle_unmarked([row.data for row in rows if isinstance(row.data, dict)])
    return iter(rows)


def _settle_unmarked(messages: list[dict[str, Any]]) -> None:
    """In a file that marks slots up, a row with an intent and no markup has no slots.

    In any other file they are unknown, as they are beside acts, whose values the models align.
    """
    if any([message.pop("marked", False) for message in messages]):  # noqa: C419 (pops them all)
        for message in messages:
            if "intent" in message and "acts" not in message:
                message.setdefault("slots", [])


def _column_name(cell: str) -> str:
    return cell.strip().strip("\ufeff\"'").strip().lower().replace(" ", "_")


def _find_header(lines: list[str], name: str) -> _Header:
    """The line and the delimiter that give `text` and the most other columns that Sluice knows."""
    headers = [
        _Header(index, delimiter, [_column_name(cell) for cell in line.split(delimiter)])
        for index, line in enumerate(lines[:_LINES_ABOVE_THE_HEADER])
        for delimiter in _DELIMITERS
    ]
    headers = [header for header in headers if "text" in header.names]
    if not headers:
        first = next((line.strip() for line in lines if line.strip()), "")
        raise SluiceError(
            f'{name}: has no column named "text" (it starts with {shown(first)}); '
            "add a header row such as text,intent"
        )
    line, delimiter, _ = max(headers, key=lambda header: len(set(header.names) & set(_COLUMNS)))
    names = [_column_name(cell) for cell in _loose_cells(lines[line], delimiter) or ["text"]]
    while names and not names[-1]:
        names.pop()
    for column in _COLUMNS:
        if names.count(column) > 1:
            fault = f"has two columns named {shown(column)}; rename or remove one"
            raise SluiceError(f"{name}:{line + 1}: {fault}")
    return _Header(line, delimiter, names)


def _rows(lines: list[str], header: _Header) -> Iterator[tuple[int, list[str] | None]]:
    """Each row that holds something, with its line. Its cells are None if they cannot be told."""
    index = header.line + 1
    while index < len(lines):
        start, cells = index, None
        if '"' not in lines[start]:
            index, cells = start + 1, lines[start].split(header.delimiter)
        else:
            window = lines[start : start + _LINES_IN_A_ROW]
            reader = csv.reader(
                window, delimiter=header.delimiter, skipinitialspace=True, strict=True
            )
            try:
                cells, index = next(reader), start + reader.line_num
            except csv.Error:
                cells, index = _loose_cells(lines[start], header.delimiter), start + 1
        if cells is not None:
            cells = [cell.strip() for cell in cells]
            if not any(cells) or _repeats(header, cells):
                continue
        yield start + 1, cells


def _repeats(header: _Header, cells: list[str]) -> bool:
    """Whether this is the header again, as in files that were joined."""
    pairs = zip(cells, header.names, strict=False)
    return len(cells) >= len(header.names) > 1 and all(_column_name(c) == n for c, n in pairs)


def _loose_cells(line: str, delimiter: str) -> list[str] | None:
    """A line whose quotes break the rules of CSV. Most writers of TSV quote nothing."""
    if delimiter == "\t":
        return line.split(delimiter)
    if line.count('"') % 2:
        return None
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return None


def _message(cells: list[str] | None, header: _Header, unused: Unused) -> dict[str, Any]:
    if cells is None:
        fault = 'has a quote that is never closed, or a huge cell; write a quote in a cell as ""'
        raise MessageError("row", fault)
    if any(cells[len(header.names) :]):
        raise MessageError(
            "row",
            f"has more cells than the header's {len(header.names)}; "
            f"put a cell that holds {shown(header.delimiter)} in double quotes",
        )
    pairs = zip(header.names, cells, strict=False)
    message = {name: _cell(name, cell) for name, cell in pairs if cell and name in _COLUMNS}
    if "text" not in message:
        raise MessageError("text", "is blank; give the words, or remove the row", message.get("id"))
    if "slots" not in message:
        message["text"], entities = read_markup(message["text"])
        unused[NEAR_MISSES] += has_near_miss(message["text"])
        if entities:
            message |= {"slots": [slot_of(entity) for entity in entities], "marked": True}
    return message


def _cell(column: str, cell: str) -> Any:
    if column in ("out_of_scope", "pin"):
        return _FLAGS.get(cell.lower(), cell)
    if column in ("acts", "context") and not cell.startswith("["):
        return split_acts(cell)
    if column in ("acts", "context", "slots"):
        try:
            return decode_record(cell.encode())
        except MessageError:
            raise MessageError(column, f"expected a JSON list, got {shown(cell)}") from None
    return cell
