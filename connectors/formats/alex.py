"""Alex's data: transcripts in a `.trn` file and their acts in a `.sem`, both as `key => value`."""

from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path

from sluice.connectors.formats.files import (
    bare_name,
    beside,
    extension,
    files_under,
    read_text_rows,
)
from sluice.connectors.formats.markup import split_acts
from sluice.connectors.formats.rows import Row, Unused
from sluice.engine.schema.errors import MessageError, shown
from sluice.state.errors import SluiceError


def read_alex(path: Path, unused: Unused) -> Iterator[Row]:
    """`path` is either file of a pair, or a folder of pairs."""
    named = [f for f in files_under(path) if extension(f) == ".sem"] if path.is_dir() else [path]
    for file in named:
        stem = Path(bare_name(file)).stem
        semantics, transcripts = beside(file, f"{stem}.sem"), beside(file, f"{stem}.trn")
        if transcripts is None:
            fault = "has no .trn file beside it" if file.exists() else "does not exist"
            raise SluiceError(f"{file}: {fault}; give the words in a .trn file of the same name")
        yield from _pair(transcripts, semantics)


def _pair(transcripts: Path, semantics: Path | None) -> Iterator[Row]:
    """A key may repeat: its nth transcript then goes with its nth acts."""
    waiting: defaultdict[str, deque[tuple[str, str]]] = defaultdict(deque)
    for place, key, acts in _entries(semantics) if semantics else ():
        if key:
            waiting[key].append((place, acts))
        else:
            yield _keyless(place, acts)
    for place, key, text in _entries(transcripts):
        if not key:
            yield _keyless(place, text)
        elif waiting[key]:
            place, acts = waiting[key].popleft()
            yield Row(place, {"id": key, "text": text, "acts": split_acts(acts) or None})
        else:
            yield Row(place, {"id": key, "text": text})
    for key, unmatched in waiting.items():
        fault = f"is missing; add a line for {shown(key)} to {transcripts.name}"
        yield from (Row(place, MessageError("text", fault, key)) for place, _ in unmatched)


def _entries(file: Path) -> Iterator[tuple[str, str, str]]:
    """Each line's place, key and value. A line with no key is all value."""
    for number, line in read_text_rows(file).items():
        key, arrow, value = line.partition("=>")
        place = f"{file}:{number}"
        yield (place, key.strip(), value.strip()) if arrow else (place, "", line)


def _keyless(place: str, line: str) -> Row:
    return Row(place, MessageError("line", f'expected a key, "=>" and a value, got {shown(line)}'))
