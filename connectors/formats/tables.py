"""CSV and TSV, as people and spreadsheets save them."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from sluice.connectors.formats.files import check_rows, read_document
from sluice.connectors.formats.markup import (
    NEAR_MISSES,
    has_near_miss,
    read_markup,
    slot_of,
    split_acts,
)
from sluice.connectors.formats.rows import Row, Unused
from sluice.connectors.lines import input_name
from sluice.engine.schema.errors import MessageError, shown
from sluice.engine.schema.fields import over_limit
from sluice.engine.schema.limits import MAX_ROW_CHARACTERS
from sluice.engine.schema.validation import decode_record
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
    check_rows(name, max(document.count("\n"), document.count("\r")) - _LINES_ABOVE_THE_HEADER)
    lines = io.StringIO(document, newline=None).readlines()
    header = _find_header(lines, name)
    for column in header.names:
        unused[f"the column {shown(column)}"] = int(bool(column) and column not in _COLUMNS)
    rows, index = [], header.line + 1
    while index < len(lines):
        place, length = f"{name}:{index + 1}", 1
        try:
            cells, length = _row_at(lines, index, header.delimiter)
            if any(cells) and not _repeats(header, cells):
                rows.append(Row(place, _message(cells, header, unused)))
        except MessageError as error:
            rows.append(Row(place, error.with_traceback(None)))
        index += length
    _settle_unmarked([row.data for row in rows if isinstance(row.data, dict)])
    return iter(rows)


def _settle_unmarked(messages: list[dict[str, Any]]) -> None:
    """In a file that labels slots, a row with an intent and no markup has none.

    In any other file they are unknown, as they are beside acts, whose values the models align.
    """
    if any(message.get("slots") for message in messages):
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
        if len(line) <= MAX_ROW_CHARACTERS
    ]
    headers = [header for header in headers if "text" in header.names]
    if not headers:
        first = next((line.strip() for line in lines if line.strip()), "")
        raise SluiceError(
            f'{name}: has no column named "text" (it starts with {shown(first)}); '
            "add a header row such as text,intent"
        )
    line, delimiter, _ = max(headers, key=lambda header: len(set(header.names) & set(_COLUMNS)))
    reader = csv.reader([lines[line]], delimiter=delimiter, skipinitialspace=True)
    names = [_column_name(cell) for cell in next(reader)]
    if "text" not in names:
        fault = "has whole rows in single cells; split them into columns, and save it again"
        raise SluiceError(f"{name}:{line + 1}: {fault}")
    while not names[-1]:
        names.pop()
    for column in _COLUMNS:
        if names.count(column) > 1:
            fault = f"has two columns named {shown(column)}; rename or remove one"
            raise SluiceError(f"{name}:{line + 1}: {fault}")
    return _Header(line, delimiter, names)


def _row_at(lines: list[str], index: int, delimiter: str) -> tuple[list[str], int]:
    """The cells of the row that starts on a line, and how many lines it takes."""
    line, length = lines[index], 1
    if len(line) > MAX_ROW_CHARACTERS:
        raise over_limit("row", len(line), MAX_ROW_CHARACTERS, "characters", "shorten it")
    window = (lines[at] for at in range(index, min(index + _LINES_IN_A_ROW, len(lines))))
    reader = csv.reader(window, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        cells, length = next(reader), reader.line_num
    except csv.Error:
        cells = _loose_cells(line, delimiter)
    if length > 1 and delimiter == "\t" and any("\t" in cell for cell in cells):
        cells, length = _loose_cells(line, delimiter), 1  # Two stray quotes, on different rows.
    return [cell.strip() for cell in cells], length


def _loose_cells(line: str, delimiter: str) -> list[str]:
    """A line whose quotes break the rules of CSV. Most writers of TSV quote nothing."""
    if delimiter == "\t":
        return line.split(delimiter)
    if line.count('"') % 2:
        raise MessageError("row", 'has a quote that is never closed; write a quote in a cell as ""')
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


def _repeats(header: _Header, cells: list[str]) -> bool:
    """Whether this is the header again, as in files that were joined."""
    pairs = zip(cells, header.names, strict=False)
    return len(cells) >= len(header.names) > 1 and all(_column_name(c) == n for c, n in pairs)


def _message(cells: list[str], header: _Header, unused: Unused) -> dict[str, Any]:
    if any(cells[len(header.names) :]):
        raise MessageError(
            "row",
            f"has more cells than the header's {len(header.names)}; "
            f"put a cell that holds {shown(header.delimiter)} in double quotes, or name its column",
        )
    pairs = zip(header.names, cells, strict=False)
    message = {name: _cell(name, cell) for name, cell in pairs if cell and name in _COLUMNS}
    if "text" not in message:
        raise MessageError("text", "is blank; give the words, or remove the row", message.get("id"))
    if "slots" not in message:
        message["text"], entities = read_markup(message["text"])
        unused[NEAR_MISSES] += has_near_miss(message["text"])
        if entities:
            message["slots"] = [slot_of(entity) for entity in entities]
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
