"""The one reader of line-by-line input: plain or gzipped, in bounded memory, and resumable."""

import codecs
import gzip
import hashlib
import sys
import zlib
from collections.abc import Iterator
from io import BufferedIOBase, BufferedReader
from pathlib import Path
from typing import NamedTuple

from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.limits import MAX_MESSAGE_BYTES
from sluice.state.errors import SluiceError

STANDARD_STREAM = Path("-")
CHUNK_BYTES = 64 * 1024  # a few hundred messages: one commit each, yet a short turn of the loop
RECENT_BYTES = 1024
GZIP_MAGIC = b"\x1f\x8b"
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


class GzipError(SluiceError):
    """The data is damaged, or is still being written."""


class Line(NamedTuple):
    """A line that is not blank, without its ending. An over-long one is an error instead."""

    number: int
    data: bytes | MessageError


class Mark(NamedTuple):
    """A point between two lines, with a digest of all the (uncompressed) bytes before it."""

    offset: int = 0
    line: int = 0
    digest: str = hashlib.sha256().hexdigest()


def input_name(path: Path) -> str:
    return "<stdin>" if path == STANDARD_STREAM else str(path)


def open_bytes(path: Path) -> BufferedReader:
    """The file, or standard input for `-`."""
    try:
        if path == STANDARD_STREAM:
            return open(sys.stdin.fileno(), "rb", closefd=False)
        return path.open("rb")
    except OSError as error:
        raise SluiceError(f"{path}: cannot be read ({error.strerror}); check the path") from None


class LineReader:
    """Splits a file into lines a chunk at a time. `mark` is just past the last line given."""

    def __init__(self, file: BufferedReader, name: str) -> None:
        self.name = name
        self.mark = Mark()
        self.compressed = file.peek(2).startswith(GZIP_MAGIC)
        self._stream: BufferedIOBase = gzip.GzipFile(fileobj=file) if self.compressed else file
        self._hash = hashlib.sha256()
        self._offset = 0
        self._unfinished = bytearray()
        self._padding = 0
        self._recent = b""

    @property
    def unfinished(self) -> bytes:
        """What has been read of a line with no ending yet."""
        return bytes(self._unfinished)

    def last_read(self) -> tuple[int, bytes]:
        """The offset of the last few bytes read, and those bytes."""
        return self._offset - len(self._recent), self._recent

    def skip_to(self, mark: Mark) -> bool:
        """Read up to `mark` from the start, and tell whether the bytes are still the same."""
        while chunk := self._read(min(CHUNK_BYTES, mark.offset - self._offset)):
            self._count(chunk)
        self.mark = Mark(self._offset, mark.line, self._hash.hexdigest())
        return self.mark == mark

    def read(self) -> list[Line] | None:
        """The lines that the next chunk completes, or None at the present end of the file."""
        chunk = self._read(CHUNK_BYTES)
        if not chunk:
            return None
        if self._offset == 0 and chunk.startswith(_WIDE_MARKS):
            raise SluiceError(f"{self.name}: is UTF-16 or UTF-32 text; save it as UTF-8")
        first_end, last_end = chunk.find(b"\n") + 1, chunk.rfind(b"\n") + 1
        lines: list[Line] = []
        if last_end:
            self._extend(chunk[:first_end])
            lines = self.finish()
            self._extend(chunk[first_end:last_end])
            lines += self.finish()
        self._extend(chunk[last_end:])
        return lines

    def finish(self) -> list[Line]:
        """What was read past `mark`. At the end of a file, that is a line with no ending."""
        first = self.mark.line + 1
        if self._offset - self.mark.offset - self._padding > MAX_MESSAGE_BYTES + len(b"\r\n"):
            limit = f"is longer than the limit of {MAX_MESSAGE_BYTES:,} bytes; split it up"
            count, lines = 1, [Line(first, MessageError("message", limit))]
        else:
            parts = bytes(self._unfinished).splitlines()
            # Files joined with `cat` have byte-order marks in the middle too.
            bare = (part.removeprefix(codecs.BOM_UTF8) for part in parts)
            count = len(parts) - (bool(parts) and not self._unfinished.endswith(b"\n"))
            lines = [Line(number, data) for number, data in enumerate(bare, first) if data.strip()]
        self._unfinished.clear()
        self._padding = 0
        self.mark = Mark(self._offset, self.mark.line + count, self._hash.hexdigest())
        return lines

    def _extend(self, data: bytes) -> None:
        self._count(data)
        # A writer that does not append goes on at its old offset after a truncation, past NULs.
        if self._offset - len(data) == self._padding:
            bare = data.lstrip(b"\0")
            self._padding, data = self._padding + len(data) - len(bare), bare
        if len(self._unfinished) <= MAX_MESSAGE_BYTES:
            self._unfinished += data

    def _count(self, data: bytes) -> None:
        self._hash.update(data)
        self._offset += len(data)
        self._recent = (self._recent + data[-RECENT_BYTES:])[-RECENT_BYTES:]

    def _read(self, size: int) -> bytes:
        try:
            return self._stream.read1(size)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise GzipError(
                f"{self.name}: the gzip data is damaged or cut short after line {self.mark.line}"
                f" ({error}); compress or copy the file again"
            ) from None


def read_lines(path: Path) -> Iterator[Line]:
    """Every line of a file, or of standard input for `-`, that is not blank."""
    with open_bytes(path) as file:
        reader = LineReader(file, input_name(path))
        while (lines := reader.read()) is not None:
            yield from lines
        yield from reader.finish()
