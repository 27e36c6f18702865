"""A growing log, followed through rotation by rename or by truncation, also across restarts.

A position names bytes, not a file. So whichever file now begins with those bytes is read to its
end, then each later rotation, and then the log itself.
"""

import logging
import os
import re
import time
from contextlib import suppress
from pathlib import Path

from sluice.connectors.files.jsonl import FileSource, OpenFile, Position
from sluice.connectors.lines import Line
from sluice.engine.streaming.protocols import Batch, Positions
from sluice.state.errors import SluiceError

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.02
_STAMP = r"[._-](\d[\d._T-]*)"  # what rotation adds to a name: a counter or a date


class LogSource(FileSource):
    finite = False
    _position: Position | None = None

    def open(self, positions: Positions) -> None:
        self._position = Position.find(positions, self._stream)
        self._resume()
        if self._file is None and not self._path.exists():
            log.info("%s: does not exist yet; waiting for it", self._path)

    def poll(self, timeout: float) -> Batch:
        self._file = file = self._file or _opened(self._path)
        lines = None if file is None else self._read(file)
        if file is None or not lines:
            if lines is None:
                time.sleep(min(timeout, _POLL_SECONDS))
            return Batch([], {})
        # A position at the start of a file would name no bytes, so only a line moves it.
        self._position = file.position()
        return Batch(self._records(file, lines), {self._stream: self._position})

    def _read(self, file: OpenFile) -> list[Line] | None:
        """More lines, or None if there is nothing to do but wait."""
        offset, recent = file.reader.last_read()
        lines = file.reader.read()
        # Truncation shows even if the log has since grown past the old size.
        if (
            not file.reader.compressed
            and os.pread(file.file.fileno(), len(recent), offset) != recent
        ):
            self.close()
            self._resume()
            return []
        if lines is not None or (successor := self._successor(file)) is None:
            return lines
        # Its writer has moved on, but may have added something just before.
        if (lines := file.reader.read()) is not None:
            successor.close()
            return lines
        file.close()
        self._file = successor
        return file.reader.finish()

    def _resume(self) -> None:
        if (position := self._position) is None:
            return
        tried = None
        # A rotation during the search moves the names, and then the search starts again.
        while (candidates := self._candidates(position)) != tried:
            for path, _ in candidates:
                with suppress(SluiceError):
                    if (file := OpenFile.at(path, position.mark)) is not None:
                        self._file = file
                        return
            tried = candidates
        log.info("%s: was truncated or replaced, so it is a new stream", self._path)

    def _candidates(self, position: Position) -> list[tuple[Path, int]]:
        """The files, with their inodes, that may hold a position: renamed, in place, or copied."""
        found = [
            (path, stat.st_ino)
            for path, stat in _files_in(self._path.parent).items()
            if stat.st_ino == position.inode or path.name.startswith(self._path.stem)
        ]
        return sorted(found, key=lambda file: (file[1] != position.inode, file[0] != self._path))

    def _successor(self, file: OpenFile) -> OpenFile | None:
        """The file written after this one, once it has something in it."""
        path = self._next_path(file)
        if path is None or (successor := _opened(path)) is None:
            return None
        # Names shift during a rotation, so look again, now that one file is held by its handle.
        if self._next_path(file) == path and _inode(path) == successor.inode:
            return successor
        successor.close()
        return None

    def _next_path(self, file: OpenFile) -> Path | None:
        if _inode(self._path) == file.inode:
            return None
        for path in self._later_rotations(file):
            if not _is_gzip_of(path, file):
                return path
        with suppress(FileNotFoundError):
            return self._path if self._path.stat().st_size else None
        return None

    def _later_rotations(self, file: OpenFile) -> list[Path]:
        """The oldest first."""
        files = _files_in(self._path.parent)
        name = next((path.name for path, stat in files.items() if stat.st_ino == file.inode), "")
        stem, suffix = re.escape(self._path.stem), re.escape(self._path.suffix)
        # app-2.log may be a log of its own, unless this one is seen to rotate that way.
        pattern = re.compile(rf"{stem}{_STAMP}{suffix}(\.gz)?")
        if not pattern.fullmatch(name):
            pattern = re.compile(rf"{stem}{suffix}{_STAMP}(\.gz)?")

        def age(name: str, stat: os.stat_result) -> tuple[int, int]:
            """Files can be written within one tick of the clock; a higher counter is older."""
            match = pattern.fullmatch(name)
            return stat.st_mtime_ns, -int(match[1]) if match and match[1].isdigit() else 0

        own_age = age(name, os.fstat(file.file.fileno()))
        # Compressing an old rotation can make it look new, but it is older than any plain one.
        is_plain = bool(name) and not file.reader.compressed
        later = {
            path: age(path.name, stat)
            for path, stat in files.items()
            if pattern.fullmatch(path.name) and stat.st_ino != file.inode
            if stat.st_size and not (is_plain and path.suffix == ".gz")
        }
        return sorted((path for path in later if later[path] > own_age), key=later.__getitem__)


def _opened(path: Path) -> OpenFile | None:
    try:
        return OpenFile(path)
    except SluiceError:
        if path.exists():
            raise
        return None


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return None


def _is_gzip_of(path: Path, file: OpenFile) -> bool:
    if path.suffix != ".gz" or not file.reader.mark.offset:
        return False
    try:
        twin = OpenFile.at(path, file.reader.mark)
    except SluiceError:  # It is still being written, so it can hold nothing that is not elsewhere.
        return True
    if twin is not None:
        twin.close()
    return twin is not None


def _files_in(folder: Path) -> dict[Path, os.stat_result]:
    files = {}
    with suppress(FileNotFoundError):
        for path in sorted(folder.iterdir()):
            with suppress(OSError):
                if path.is_file():
                    files[path] = path.stat()
    return files
