"""Telling a file's format from its name and, where the name does not settle it, its shape."""

import re
from pathlib import Path
from typing import Any

from sluice.connectors.formats.files import (
    bare_name,
    beside,
    extension,
    files_under,
    holds_nul,
    read_head,
    read_json_values,
)
from sluice.connectors.lines import STANDARD_STREAM
from sluice.engine.schema.errors import MessageError, shown
from sluice.engine.schema.validation import decode_json
from sluice.state.errors import SluiceError

# The module and function that read each format but JSON Lines, which is a stream.
READERS = {
    "json": "plain:read_json",
    "text": "plain:read_text",
    "csv": "tables:read_table",
    "tsv": "tables:read_table",
    "rasa": "rasa.project:read_rasa",
    "snips": "snips:read_snips",
    "conll": "conll:read_conll",
    "bio": "bio:read_bio",
    "dstc": "dstc:read_dstc",
    "alex": "alex:read_alex",
}
FORMATS = ("jsonl", *READERS)

_BY_EXTENSION = {
    **dict.fromkeys([".jsonl", ".ndjson", ".log"], "jsonl"),
    **dict.fromkeys([".yml", ".yaml"], "rasa"),
    **dict.fromkeys([".conll", ".iob", ".bio"], "conll"),
    **dict.fromkeys([".sem", ".trn"], "alex"),
    ".csv": "csv",
    ".tsv": "tsv",
}
_REMEDIES = {
    **dict.fromkeys([".xlsx", ".xls", ".ods", ".numbers"], "save the sheet as CSV in UTF-8"),
    **dict.fromkeys([".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst"], "unpack it first"),
    ".md": "convert Rasa's Markdown to YAML with `rasa data convert nlu`",
}
_BIO_FILES = ("seq.in", "seq.out", "label")

_HEAD_BYTES = 256 * 1024
_HEAD_LINES = 50
_TAGGED_LINE = re.compile(rb"\s(O|[BIESLU]-\S+)\s*$")
_TABLE_HEADER = re.compile(rb'(?i)(?=.*\b(intent|acts)\b)(.*[\t,;])?[ "]*text[ "]*([\t,;]|$)')


def detect(path: Path, format: str | None = None) -> str:
    """One of FORMATS: `format` if it is given, and "jsonl" for a stream. Raises SluiceError."""
    if format is not None:
        if format.lower() not in FORMATS:
            raise SluiceError(f"{shown(format)} is no format; choose from {', '.join(FORMATS)}")
        return format.lower()
    if path == STANDARD_STREAM:
        return "jsonl"
    if path.is_dir():
        return _of_folder(path)
    suffix = extension(path)
    if suffix in _BY_EXTENSION:
        return _BY_EXTENSION[suffix]
    if suffix in _REMEDIES:
        raise SluiceError(f"{path}: Sluice does not read {suffix} files; {_REMEDIES[suffix]}")
    if not path.is_file():
        return "jsonl"  # A pipe can be read only once, and a log may not have been started yet.
    return "bio" if bare_name(path) in _BIO_FILES else _of_content(path, suffix)


def origin(path: Path, format: str) -> Path:
    """The one path of a dataset that can be named in several ways, such as by either of a pair."""
    if not path.exists():
        return path
    if path.is_dir():
        # A Rasa project's tests and results hold NLU data too, which must not be learnt.
        is_project = (path / "data").is_dir() and path.resolve().name != "data"
        return path / "data" if format == "rasa" and is_project else path
    if format == "bio" or (format == "dstc" and bare_name(path) in ("log.json", "label.json")):
        return path.parent
    if format == "alex":
        return beside(path, f"{Path(bare_name(path)).stem}.sem") or path
    return path


def _of_folder(folder: Path) -> str:
    files = files_under(folder)
    names, suffixes = set(map(bare_name, files)), set(map(extension, files))
    if "seq.in" in names:
        return "bio"
    if "log.json" in names:
        return "dstc"
    if ".sem" in suffixes:
        return "alex"
    json_files = (file for file in files if extension(file) == ".json")
    if suffixes & {".yml", ".yaml"} or any(detect(file) == "rasa" for file in json_files):
        return "rasa"
    raise SluiceError(
        f"{folder}: is a folder with no Rasa data, seq.in, DSTC calls or .sem files; "
        "name the files in it instead"
    )


def _of_content(path: Path, suffix: str) -> str:
    head = read_head(path, _HEAD_BYTES).removeprefix(b"\xef\xbb\xbf").strip()
    lines = [line for line in head.splitlines() if line.strip()][:_HEAD_LINES]
    if not lines:
        return "jsonl"
    # Indented objects are parts of a document, where those at the margin are lines of a stream.
    objects = [_whole_object(line) for line in lines if line.startswith(b"{")]
    is_stream = any(found is not None for found in objects)
    if (first := _whole_object(lines[0])) is not None:
        return _of_document(first) or "jsonl"
    if suffix == ".json" or re.match(rb'[\[\s]*\{\s*"', head):
        try:
            values = read_json_values(path)
        except SluiceError:
            if suffix != ".json" or (is_stream and not head.startswith(b"[")):
                return "jsonl"
            raise
        return _of_document(values[0] if values else None) or "json"
    return "jsonl" if is_stream else _of_lines(path, lines)


def _of_lines(path: Path, lines: list[bytes]) -> str:
    if b"\0" in lines[0]:
        raise holds_nul(str(path))
    if any(line.rstrip() == b"nlu:" for line in lines):
        return "rasa"
    if any(len(line) < 1000 and _TABLE_HEADER.match(line) for line in lines[:5]):
        return "csv"
    rows = [line[-200:] for line in lines if not line.startswith(b"#")]
    tagged = sum(_TAGGED_LINE.search(row) is not None for row in rows)
    return "conll" if len(rows) > 1 and tagged > 0.8 * len(rows) else "text"


def _whole_object(line: bytes) -> dict[str, Any] | None:
    try:
        data = decode_json(line)
    except (MessageError, RecursionError):
        return None
    return data if isinstance(data, dict) else None


def _of_document(data: object) -> str | None:
    if not isinstance(data, dict) or "text" in data or "nbest" in data:
        return None
    if "rasa_nlu_data" in data:
        return "rasa"
    if isinstance(data.get("intents"), dict):
        return "snips"
    if "informable" in data or ("turns" in data and "session-id" in data):
        return "dstc"
    return None
