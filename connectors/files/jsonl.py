"""A JSON Lines file as an append-only stream, resumed from the position in the journal."""

import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from sluice.connectors.formats.records import records_of
from sluice.connectors.lines import Line, LineReader, Mark, open_bytes
from sluice.engine.schema.errors import MessageError
from sluice.engine.streaming.protocols import Batch, Positions, Record, Source

log = logging.getLogger(__name__)

ReportLag = Callable[[str, int | None], None]  # as `Processor.report_lag`


class Position(NamedTuple):
    mark: Mark
    inode: int

    @classmethod
    def find(cls, positions: Positions, stream: str) -> "Position | None":
        if stream not in positions:
            return None
        mark, inode = positions[stream]
        return cls(Mark(*mark), inode)


class OpenFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.file = open_bytes(path)
        self.inode = os.fstat(self.file.fileno()).st_ino
        self.reader = LineReader(self.file, str(path))

    @classmethod
    def at(cls, path: Path, mark: Mark) -> "OpenFile | None":
        """The file just past `mark`, or None if it does not begin with the same bytes."""
        opened = cls(path)
        same = False
        try:
            same = opened.reader.skip_to(mark)
            return opened if same else None
        finally:
            if not same:
                opened.close()

    def position(self) -> Position:
        return Position(self.reader.mark, self.inode)

    def unread_lines(self) -> int:
        """An estimate, which takes them to be as long as those read so far."""
        read, size = self.file.tell(), os.fstat(self.file.fileno()).st_size
        return max(size - read, 0) * self.reader.mark.line // max(read, 1)

    def close(self) -> None:
        self.file.close()


class FileSource(Source):
    finite = True

    def __init__(self, path: Path, stream: str, report_lag: ReportLag | None = None) -> None:
        """`stream` is the name of its position."""
        self.resumed = False
        self._path = path
        self._stream = stream
        self.streams = [stream]
        self._report_lag = report_lag
        self._file: OpenFile | None = None

    def open(self, positions: Positions) -> None:
        self.resumed = False
        if position := Position.find(positions, self._stream):
            self._file = OpenFile.at(self._path, position.mark)
            self.resumed = self._file is not None
            if self.resumed:
                log.info("%s: resuming after line %d", self._path, position.mark.line)
            else:
                log.info("%s: has changed, so it is read again for its edits", self._path)
        self._file = self._file or OpenFile(self._path)

    def poll(self, timeout: float) -> Batch | None:
        if (file := self._file) is None:
            return None
        lines = file.reader.read()
        records = self._records(file, file.reader.finish() if lines is None else lines)
        if lines is None:
            self.close()
            # A bad last line with no ending may be only half written. Leave it for the next run.
            if len(records) == 1 and isinstance(records[0].message, MessageError):
                return Batch(records, {})
        return Batch(records, {self._stream: file.position()} if records else {})

    def commit(self, positions: Positions) -> None:
        """Only the journal keeps a file's position."""
        if self._report_lag:
            unread = self._file.unread_lines() if self._file else 0
            self._report_lag(self._stream, None if self.finite and not unread else unread)

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
            self._file = None

    def _records(self, file: OpenFile, lines: list[Line]) -> list[Record]:
        return list(records_of(lines, file.reader.name, self._stream))
