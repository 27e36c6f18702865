"""An open file of a followed log, which holds lines back until they are known to be new."""

import os
from io import BufferedReader
from typing import NamedTuple

from sluice.connectors.files.contents import MovedError
from sluice.connectors.files.ledger import Entry, short
from sluice.connectors.lines import RECENT_BYTES, Line, LineReader, Mark

_MAX_CHUNKS = 64  # in one turn, since a truncated log may begin with gigabytes of NULs


class Probe(NamedTuple):
    """A few bytes of a file, which show a truncation even if it has since grown past them."""

    offset: int
    data: bytes

    @classmethod
    def before(cls, end: int, file: BufferedReader) -> "Probe":
        offset = max(end - RECENT_BYTES, 0)
        return cls(offset, os.pread(file.fileno(), end - offset, offset))

    def is_in(self, file: BufferedReader) -> bool:
        return os.pread(file.fileno(), len(self.data), self.offset) == self.data


class Cursor:
    def __init__(self, file: BufferedReader, name: str, entry: Entry) -> None:
        """Takes over `file`, and starts after the entry's bytes."""
        self.file = file
        self.lines: list[Line] = []  # read, but not yet taken
        self._is_spliced = False  # A read has joined bytes from before and after a truncation.
        try:
            self.reader = LineReader(file, name)
            self.reader.skip_to(Mark(entry.offset, entry.line))
            self.mark = self.reader.mark  # just past the lines taken
            if entry.offset and short(self.mark.digest) != entry.digest:
                raise MovedError
        except BaseException:
            file.close()
            raise

    def read(self) -> bool:
        """Read on until there are lines, and tell whether there was anything to read."""
        for count in range(_MAX_CHUNKS):
            before = Probe(*self.reader.last_read())
            if (lines := self.reader.read()) is None:
                return count > 0
            self._is_spliced |= not (self.reader.compressed or before.is_in(self.file))
            self.lines += lines
            if lines:
                break
        return True

    def take(self) -> list[Line]:
        lines, self.lines, self.mark = self.lines, [], self.reader.mark
        return lines

    def is_intact(self) -> bool:
        """Whether the file still has the bytes that were read."""
        if self.reader.compressed:
            return True
        return not self._is_spliced and Probe(*self.reader.last_read()).is_in(self.file)

    def unread_lines(self) -> int:
        """An estimate, which takes them to be as long as those read so far."""
        read, size = self.file.tell(), os.fstat(self.file.fileno()).st_size
        return len(self.lines) + max(size - read, 0) * self.reader.mark.line // max(read, 1)
