"""The file format of snapshots and checkpoints: one msgpack map that ends in its own checksum.

    {"sluice": "snapshot", "format": 2, "summary": {...}, "model": {...}, "crc32": 4 bytes}

The checksum covers every byte before it. The first two entries keep their place in all formats.
"""

import io
import os
import secrets
import stat
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgpack

from sluice.state.errors import StateError, check_format
from sluice.state.migrations import Document

Kind = Literal["snapshot", "checkpoint", "rebuild"]

MODEL_FORMAT = 2  # engine/storage/migrations.py has a step from each earlier one
PRIVATE, PRIVATE_FOLDER = 0o600, 0o700

_CHECKSUM_BYTES = 4
_HEADER_BYTES = 4096
_BIN32 = b"\xc6"
_ITEMS_A_PIECE = 256
_FEW_ENTRIES = 64  # a map of a model's parts, as against a table of words


def pack(kind: Kind, summary: Document, model: Document) -> Iterator[bytes]:
    """The file's bytes, in pieces."""
    entries = {"sluice": kind, "format": MODEL_FORMAT, "summary": summary, "model": model}
    *pieces, _ = _pieces({**entries, "crc32": bytes(_CHECKSUM_BYTES)}, msgpack.Packer())
    checksum = 0
    for piece in pieces:
        checksum = zlib.crc32(piece, checksum)
        yield piece
    yield checksum.to_bytes(_CHECKSUM_BYTES)


def unpack_summary(kind: Kind, data: bytes, name: str) -> tuple[int, Document]:
    """Check the whole file, but unpack only its format and its summary."""
    header = msgpack.Unpacker(io.BytesIO(data[:_HEADER_BYTES]))
    try:
        header.read_map_header()
        _, found_kind, _, version = (header.unpack() for _ in range(4))
    except (ValueError, TypeError, msgpack.UnpackException):
        found_kind = version = None
    if found_kind != kind or not isinstance(version, int):
        raise StateError(f"{name}: is not a Sluice {kind}, or its start is damaged; check the path")
    check_format(name, kind, version, MODEL_FORMAT)
    checksum = zlib.crc32(memoryview(data)[:-_CHECKSUM_BYTES])
    if checksum.to_bytes(_CHECKSUM_BYTES) != data[-_CHECKSUM_BYTES:]:
        raise damaged(name, "its checksum does not match")
    try:
        header.skip()
        return version, dict(header.unpack())
    except (ValueError, TypeError, msgpack.UnpackException):
        raise damaged(name, "its summary cannot be read") from None


def unpack(kind: Kind, data: bytes, name: str) -> tuple[int, Document, Document]:
    """The format, the summary and the model, as they were stored."""
    version, summary = unpack_summary(kind, data, name)
    try:
        return version, summary, dict(msgpack.unpackb(data, object_hook=_let_threads_run)["model"])
    except (ValueError, TypeError, KeyError, msgpack.UnpackException):
        raise damaged(name, "its model cannot be read") from None


def damaged(name: object, fault: object) -> StateError:
    return StateError(f"{name}: is damaged or cut short ({fault}); get a fresh copy")


def read_file(path: Path, kind: Kind) -> bytes:
    try:
        with path.open("rb", buffering=0) as file:
            # A path given by mistake may be huge, and its start is enough to refuse it.
            start = os.pread(file.fileno(), 32, 0)
            return file.readall() if kind.encode() in start else start
    except OSError as error:
        raise StateError(f"{path}: cannot be read ({error.strerror}); check the path") from None


def write_atomically(
    path: Path, pieces: Iterable[bytes], *, scratch: Path | None = None, like: Path | None = None
) -> None:
    """Readers, and a crash, see either the old file or the whole new one.

    It keeps the old file's permissions. A new one has those of `like`, or else the usual ones.
    """
    partial = (scratch or path.parent) / f".{secrets.token_hex(8)}.partial"
    try:
        model = next((each.stat() for each in (path, like) if each and each.exists()), None)
        try:
            partial.touch(PRIVATE if model else 0o666, exist_ok=False)
            with partial.open("wb") as file:
                if model:
                    _take_permissions(file.fileno(), model)
                file.writelines(pieces)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        sync(path.parent)
    except OSError as error:
        raise StateError(f"{path}: cannot be written ({error.strerror})") from None


def _take_permissions(descriptor: int, model: os.stat_result) -> None:
    for owners in ((-1, model.st_gid), (model.st_uid, -1)):
        with suppress(PermissionError):  # Only root can give a file away.
            os.fchown(descriptor, *owners)
    with suppress(PermissionError):  # Some mounts have no modes.
        os.fchmod(descriptor, stat.S_IMODE(model.st_mode))


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of files, is on the disk itself."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _let_threads_run(part: Document) -> Document:
    """Threads take turns only in Python code, and `unpackb` would otherwise run none."""
    return part


def _pieces(value: object, packer: Any) -> Iterator[bytes]:
    """What `packer.pack` gives, without one long copy that would hold up every other thread."""
    if isinstance(value, bytes):
        yield _BIN32 + len(value).to_bytes(4)
        yield value
    elif isinstance(value, dict) and len(value) <= _FEW_ENTRIES:
        yield packer.pack_map_header(len(value))
        for key, entry in value.items():
            yield packer.pack(key)
            yield from _pieces(entry, packer)
    elif isinstance(value, list):
        yield packer.pack_array_header(len(value))
        for start in range(0, len(value), _ITEMS_A_PIECE):
            yield b"".join(map(packer.pack, value[start : start + _ITEMS_A_PIECE]))
    else:
        yield packer.pack(value)
