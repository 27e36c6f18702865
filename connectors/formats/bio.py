"""Folders of `seq.in`, `seq.out` and `label`: words, tags and intents, line for line."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sluice.connectors.formats.files import bare_name, files_under, read_text_rows
from sluice.connectors.formats.rows import Row, Unused
from sluice.connectors.formats.tags import tagged
from sluice.engine.schema.errors import MessageError
from sluice.state.errors import SluiceError


def read_bio(folder: Path, unused: Unused) -> Iterator[Row]:
    files = {bare_name(file): file for file in sorted(folder.glob("*"))}
    if "seq.in" not in files:
        inner = [str(f.parent) for f in files_under(folder) if bare_name(f) == "seq.in"]
        remedy = f"name one of {', '.join(inner[:5])}" if inner else "put the words there"
        raise SluiceError(f"{folder}: has no seq.in; {remedy}")
    words = read_text_rows(files["seq.in"])
    tags, intents = (_matched(words, files.get(name)) for name in ("seq.out", "label"))
    for number, line in words.items():
        place, tokens = f"{files['seq.in']}:{number}", line.split()
        example: dict[str, Any] = {"text": " ".join(tokens), "intent": intents.get(number)}
        try:
            if number in tags:
                example |= tagged(tokens, tags[number].split())
        except MessageError as error:
            yield Row(place, error)
        else:
            yield Row(place, example)


def _matched(words: dict[int, str], file: Path | None) -> dict[int, str]:
    """The file's lines, by the number of the line of words that each belongs to."""
    if file is None:
        return {}
    lines = read_text_rows(file)
    if len(lines) == len(words):
        return dict(zip(words, lines.values(), strict=True))
    # Blank lines stand for unknown labels, if the two files still end together.
    if max(lines, default=0) == max(words, default=0):
        return lines
    raise SluiceError(
        f"{file}: has {len(lines):,} lines where seq.in has {len(words):,}, "
        "so its labels cannot be matched to their words; give it one line for each"
    )
