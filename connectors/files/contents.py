"""Questions about the bytes of a file, plain or gzipped, that may be renamed at any moment."""

import gzip
import hashlib
import io
import os
import sys
import zlib
from collections.abc import Generator
from contextlib import closing, suppress
from functools import cached_property
from typing import Any

from sluice.connectors.files.ledger import DIGEST_BYTES, Entry, Kind, short
from sluice.connectors.files.rotations import Found
from sluice.connectors.lines import CHUNK_BYTES, GZIP_MAGIC, Mark

_HEAD_BYTES = 1024  # several lines: logs that agree so far are most unlikely to be different ones
_GZIP_SIZES = 2**32  # a gzip file ends with its length, modulo this


class MovedError(OSError):
    """The files changed while they were being looked at, so they need another look."""


def open_found(found: Found) -> io.BufferedReader:
    try:
        file = found.path.open("rb")
    except FileNotFoundError:
        raise MovedError from None
    if os.fstat(file.fileno()).st_ino != found.inode:
        file.close()
        raise MovedError
    return file


def is_permitted(found: Found) -> bool:
    try:
        open_found(found).close()
    except PermissionError:
        return False
    return True


def reopen(file: io.BufferedReader, size: int = sys.maxsize) -> io.BufferedReader:
    """The same file from its start, though it may have no name left."""
    return io.BufferedReader(_View(os.dup(file.fileno()), size))


def version_of(found: Found) -> int:
    return zlib.crc32(repr(found.version).encode())


class Content:
    """One file at one look. It holds no descriptor of its own, since there may be thousands."""

    def __init__(self, found: Found, descriptor: int | None = None, is_gone: bool = False) -> None:
        """A file that `is_gone` has left the folder, and only `descriptor` still reaches it."""
        self.found, self.is_gone = found, is_gone
        self._descriptor = descriptor
        self._marks: dict[int, Mark] = {}

    @property
    def is_held(self) -> bool:
        return self._descriptor is not None

    @property
    def is_deleted(self) -> bool:
        return self._descriptor is not None and not os.fstat(self._descriptor).st_nlink

    @property
    def is_empty(self) -> bool:
        return not self._start[1]

    @property
    def is_one_line(self) -> bool:
        return self.length <= CHUNK_BYTES and self.end.line <= 1

    @cached_property
    def is_compressed(self) -> bool:
        with self.open() as file:
            return file.read(2) == GZIP_MAGIC

    @cached_property
    def head(self) -> bytes:
        padding, start = self._start
        if len(start) < _HEAD_BYTES:
            return b""
        return hashlib.sha256(b"%d %b" % (padding, start)).digest()[:DIGEST_BYTES]

    @cached_property
    def end(self) -> Mark:
        return self._mark_at(sys.maxsize)

    @property
    def length(self) -> int:
        return self.end.offset if self.is_compressed else self.found.size

    def open(self) -> io.BufferedReader:
        """As long as it was at the look, so that all the answers about it agree."""
        if self._descriptor is not None:
            return io.BufferedReader(_View(os.dup(self._descriptor), self.found.size))
        with open_found(self.found) as file:
            return reopen(file, self.found.size)

    def vouch(self, mark: Mark) -> None:
        """Spare the reading of bytes that the caller has just read."""
        self._marks[mark.offset] = mark

    def mark_at(self, offset: int) -> Mark:
        """It falls short if the file does."""
        if offset not in self._marks:
            self._marks[offset] = self._mark_at(offset)
        return self._marks[offset]

    def head_within(self, offset: int) -> bytes:
        return self.head if offset >= self._start[0] + _HEAD_BYTES else b""

    def holds(self, entry: Entry) -> bool:
        """Whether this file begins with the entry's bytes."""
        if not entry.offset or (entry.head and self._is_unchanged(entry)):
            return True
        if entry.head and entry.head != self.head:
            return False
        if not entry.digest:
            return self.ends_at(entry) or self.length > entry.offset
        return short(self.mark_at(entry.offset).digest) == entry.digest

    def ends_at(self, entry: Entry) -> bool:
        """For an entry that it holds."""
        if self._is_unchanged(entry):
            return True
        if self.is_compressed and self._stated_length() == entry.offset % _GZIP_SIZES:
            return True
        return self.length == entry.offset

    def is_renamed_from(self, entry: Entry) -> bool:
        """A new file may have been given the inode, but only a rename parts its two times."""
        found = self.found
        is_same = self.is_held or found.changed > found.modified
        return found.inode == entry.inode and is_same and not self.is_deleted

    def begins_with(self, other: "Content") -> bool:
        (padding, start), (its_padding, its_start) = self._start, other._start
        if not its_start or padding != its_padding or not start.startswith(its_start):
            return False
        return self.mark_at(other.length).digest == other.end.digest

    def as_read(self, kind: Kind) -> Entry:
        """An entry for all of this file."""
        entry = Entry(kind, self.found.inode, head=self.head_within(self.length))
        entry.move_to(self.end)
        entry.version = version_of(self.found)
        return entry

    def as_skipped(self) -> Entry:
        """The same, at a cost that does not grow with the file."""
        if not self.head:
            return self.as_read(Kind.ROTATION)
        length = self._stated_length() if self.is_compressed else self.found.size
        version = version_of(self.found)
        return Entry(Kind.ROTATION, self.found.inode, length, head=self.head, version=version)

    def _is_unchanged(self, entry: Entry) -> bool:
        return entry.version == version_of(self.found) and entry.head in (b"", self.head)

    def _stated_length(self) -> int:
        with self.open() as file:
            last = os.pread(file.fileno(), 4, max(self.found.size - 4, 0))
        return int.from_bytes(last, "little")

    @cached_property
    def _start(self) -> tuple[int, bytes]:
        """How many NULs a truncation has left at the start, and the first bytes after them."""
        padding, start = 0, b""
        with closing(self._chunks(sys.maxsize)) as chunks:
            for chunk in chunks:
                bare = chunk if start else chunk.lstrip(b"\0")
                padding, start = padding + len(chunk) - len(bare), start + bare
                if len(start) >= _HEAD_BYTES:
                    break
        return padding, start[:_HEAD_BYTES]

    def _mark_at(self, limit: int) -> Mark:
        offset, lines, digest = 0, 0, hashlib.sha256()
        for chunk in self._chunks(limit):
            digest.update(chunk)
            offset, lines = offset + len(chunk), lines + chunk.count(b"\n")
        return Mark(offset, lines, digest.hexdigest())

    def _chunks(self, limit: int) -> Generator[bytes, None, None]:
        """A gzip file that is damaged or still being written ends where it stops making sense."""
        with self.open() as file, suppress(EOFError, zlib.error, gzip.BadGzipFile):
            stream = gzip.GzipFile(fileobj=file) if self.is_compressed else file
            while chunk := stream.read1(min(CHUNK_BYTES, limit)):
                limit -= len(chunk)
                yield chunk


class _View(io.RawIOBase):
    """Reads a duplicated descriptor from its start, and does not move the one it came from."""

    def __init__(self, descriptor: int, size: int) -> None:
        self._descriptor, self._size, self._offset = descriptor, size, 0

    def close(self) -> None:
        if not self.closed:
            os.close(self._descriptor)
        super().close()

    def tell(self) -> int:
        return self._offset

    def fileno(self) -> int:
        return self._descriptor

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = os.pread(self._descriptor, min(len(buffer), self._size - self._offset), self._offset)
        buffer[: len(data)] = data
        self._offset += len(data)
        return len(data)
