"""What a follower has read of a log and of its rotations, and how the journal stores that."""

from enum import IntEnum

import msgspec

from sluice.connectors.lines import Mark
from sluice.engine.streaming.protocols import Positions

DIGEST_BYTES = 8  # enough to tell a folder's files apart


class Kind(IntEnum):
    LOG = 0  # last seen under the log's own name
    ROTATION = 1
    COPY = 2  # of bytes that were read from another file


class Entry(msgspec.Struct, array_like=True, eq=False):
    """The first `offset` bytes of some file, which need no more reading."""

    kind: Kind
    inode: int
    offset: int = 0
    line: int = 0
    digest: bytes = b""  # none for a long file from before the first run, which is never read
    head: bytes = b""  # a digest of the start alone, if the file is long enough to have one
    version: int = 0  # a checksum of the file's inode, size and time, if it was read to its end
    is_lost: bool = False  # no file held these bytes at the last look

    @property
    def is_weak(self) -> bool:
        """Whether another file may well begin in the same way, as with a header line."""
        return self.line <= 1

    def move_to(self, mark: Mark) -> None:
        self.offset, self.line, self.digest = mark.offset, mark.line, short(mark.digest)


class Ledger(msgspec.Struct, array_like=True):
    entries: list[Entry] = []  # the oldest first
    since: int | None = None  # files last written earlier than this came before the first run
    series: list[str] = []  # doubtful names, which this log has been seen to rotate to
    neighbours: list[int] = []  # the inodes of other files with such names


def short(digest: str) -> bytes:
    return bytes.fromhex(digest)[:DIGEST_BYTES]


class Positioner:
    """Keeps a ledger under three streams, so that a batch from the log stores only a few bytes.

    `file:KEY` is `[mark, inode]` in the log, which a run that does not follow may move too.
    `follow:file:KEY` is the log's entry, and `rotations:file:KEY` is the rest of the ledger.
    """

    def __init__(self, stream: str, positions: Positions) -> None:
        self._streams = stream, f"follow:{stream}", f"rotations:{stream}"
        shared, own, rest = (positions.get(name) for name in self._streams)
        self._shared = None if shared is None else (Mark(*shared[0]), int(shared[1]))
        self._stored = {name: msgspec.msgpack.encode(positions.get(name)) for name in self._streams}
        self.has_stored = rest is not None
        self.ledger = Ledger() if rest is None else msgspec.convert(rest, Ledger)
        entry, left_at = msgspec.convert(
            own or (None, None), tuple[Entry | None, tuple[Mark, int] | None]
        )
        if entry is not None:
            self.ledger.entries.append(entry)
        if self._shared is not None and self._shared != left_at:
            mark, inode = self._shared
            self.ledger.entries.append(moved := Entry(Kind.LOG, inode))
            moved.move_to(mark)

    def changes(self, log: Entry | None, mark: Mark | None, *, log_only: bool) -> Positions:
        """The positions that differ from those last given. `mark` is where `log` stands."""
        if log is not None and mark is not None:
            self._shared = mark, log.inode
        values: list[object] = [self._shared, (log, self._shared)]
        if not log_only:
            others = [entry for entry in self.ledger.entries if entry is not log]
            values.append(msgspec.structs.replace(self.ledger, entries=others))
        changed = {}
        for name, value in zip(self._streams, values, strict=False):
            if (data := msgspec.msgpack.encode(value)) != self._stored[name]:
                self._stored[name] = data
                changed[name] = msgspec.msgpack.decode(data)  # The entries go on changing.
        self.has_stored = True
        return changed
