"""Results as JSON Lines, in a file or on standard output."""

import codecs
import os
import sys
from pathlib import Path
from typing import BinaryIO

import msgspec

from sluice.engine.schema.limits import MAX_MESSAGE_BYTES
from sluice.engine.schema.results import Refusal, Result
from sluice.engine.streaming.protocols import Sink
from sluice.state.errors import SluiceError
from sluice.state.folder import check_not_state

_ENCODER = msgspec.json.Encoder()
_RESULT_START = b'{"kind":"result",'
_LOOK_BACK_BYTES = 64 * 1024


class LinesSink(Sink):
    """Writes to standard output."""

    def __init__(self) -> None:
        self._results: list[Result | Refusal] = []

    def add(self, result: Result | Refusal, key: bytes | None) -> None:
        self._results.append(result)

    def flush(self) -> None:
        if self._results:
            results, self._results = self._results, []
            self._write(_ENCODER.encode_lines(results))

    def close(self) -> None:
        self.flush()

    def _write(self, data: bytes) -> None:
        write_fully(sys.stdout.fileno(), data)


class FileSink(LinesSink):
    """Appends to a file, and syncs it, so that no position is saved ahead of its answers."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        if path.suffix.lower() == ".gz":
            raise SluiceError(f"{path}: results are not compressed; pipe them through gzip instead")
        check_not_state(path)
        self._path = path
        try:
            if path.is_file():
                with path.open("r+b") as file:
                    _check_is_json_lines(file, path)
                    _mend_last_line(file)
            self._file = path.open("ab", buffering=0)
            self._is_on_disk = path.is_file()
        except OSError as error:
            raise SluiceError(
                f"{path}: cannot be written ({error.strerror}); check the path"
            ) from None

    def close(self) -> None:
        with self._file:
            self.flush()

    def _write(self, data: bytes) -> None:
        try:
            write_fully(self._file.fileno(), data)
            if self._is_on_disk:
                os.fsync(self._file.fileno())
        except OSError as error:
            raise SluiceError(
                f"{self._path}: cannot be written ({error.strerror}); "
                "once that is put right, run again to answer the rest"
            ) from None


def write_fully(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


def _check_is_json_lines(file: BinaryIO, path: Path) -> None:
    """Results appended to a snapshot or a dataset, named by a slip, would ruin it."""
    start = file.read(_LOOK_BACK_BYTES).removeprefix(codecs.BOM_UTF8).lstrip()
    if start and not start.startswith(b"{"):
        raise SluiceError(f"{path}: is not JSON Lines; write results to another file")


def _mend_last_line(file: BinaryIO) -> None:
    """Cut off a result that a crash left half written; its request will be answered again."""
    start = end = file.seek(0, os.SEEK_END)
    last_line = b""
    while start and b"\n" not in last_line and len(last_line) <= MAX_MESSAGE_BYTES:
        start = file.seek(max(0, start - _LOOK_BACK_BYTES))
        last_line = file.read(end - start - len(last_line)) + last_line
    last_line = last_line.rpartition(b"\n")[2]
    if not last_line:
        return
    if _RESULT_START.startswith(last_line[: len(_RESULT_START)]):
        try:
            msgspec.json.decode(last_line)
        except ValueError:
            file.truncate(end - len(last_line))
            return
    file.seek(end)
    file.write(b"\n")
