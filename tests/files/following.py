"""A follower with its own journal and clock, and the ways in which logs are rotated.

Each way yields between its system calls, since the follower may look at any such moment.
"""

import gzip
import os
import re
from datetime import date, timedelta

import msgspec

from sluice.connectors.files.tail import LogSource


class Follower:
    """Keeps positions as the journal would, and starts again after `stop`."""

    def __init__(self, path):
        self.path, self.positions, self.source, self.now = path, {}, None, 0.0

    def stop(self):
        if self.source:
            self.source.close()
        self.source = None

    close = stop

    def poll(self, commit=True):
        if self.source is None:
            self.source = LogSource(self.path, "file:app", clock=lambda: self.now)
            self.source.open(msgspec.msgpack.decode(msgspec.msgpack.encode(self.positions)))
        batch = self.source.poll(0)
        if not commit:
            self.stop()
            return []
        self.positions |= batch.positions
        return [getattr(record.message, "text", "bad") for record in batch.records]

    def texts(self, seconds=1.0):
        """All that there is to read, once some time has passed."""
        self.now += seconds
        found, empty = [], 0
        while empty < 30:
            found += (texts := self.poll())
            empty = 0 if texts else empty + 1
        return found


def encoded(texts):
    return b"".join(b'{"text": "%b"}\n' % text.encode() for text in texts)


def add_bytes(path, data):
    with path.open("ab") as file:
        file.write(data)


def write(path, texts):
    add_bytes(path, encoded(texts))


def finish(steps):
    for _ in steps:
        pass


def write_slowly(path, data):
    with path.open("wb", buffering=0) as file:
        for part in data[: len(data) // 2], data[len(data) // 2 :]:
            yield
            file.write(part)
    yield


def compress(path):
    packed, status = path.with_name(f"{path.name}.gz"), path.stat()
    yield from write_slowly(packed, gzip.compress(path.read_bytes(), 1))
    os.utime(packed, ns=(status.st_atime_ns, status.st_mtime_ns))
    path.unlink()
    yield


class Counted:
    """Names as logrotate gives them: each rotation shifts the older ones up."""

    def __init__(self, log, pattern="app.jsonl.{}"):
        self.log, self.pattern = log, pattern

    def rotations(self):
        """The oldest first."""
        pattern = re.compile(re.escape(self.pattern).replace(r"\{\}", r"([\d-]+)") + r"(\.gz)?")
        paths = (path for path in self.log.parent.iterdir() if pattern.fullmatch(path.name))
        return sorted(paths, key=self.age)

    def age(self, path):
        return -int(re.search(r"\d+", path.name)[0])

    def make_room(self):
        for path in self.rotations():
            name = self.pattern.format(1 - self.age(path)) + ".gz" * (path.suffix == ".gz")
            path.rename(path.with_name(name))
            yield
        return self.log.with_name(self.pattern.format(1))

    def rename(self):
        self.log.rename((yield from self.make_room()))
        yield

    def copy_and_truncate(self):
        copy = yield from self.make_room()
        yield from write_slowly(copy, self.log.read_bytes())
        os.truncate(self.log, 0)
        yield

    def rename_and_compress(self):
        yield from self.rename()
        yield from compress(self.rotations()[-1])

    def copy_and_compress(self):
        yield from self.copy_and_truncate()
        yield from compress(self.rotations()[-1])


class Dated(Counted):
    day = date(2031, 1, 1)

    def age(self, path):
        return path.name

    def make_room(self):
        yield
        self.day += timedelta(days=1)
        return self.log.with_name(self.pattern.format(self.day))


WAYS = ["rename", "copy_and_truncate", "rename_and_compress", "copy_and_compress"]


def replace_with_longer_copy(log, more):
    """As rsync does."""
    partial = log.with_name(f".{log.name}.Xy12Zq")
    yield from write_slowly(partial, log.read_bytes() + more)
    partial.replace(log)
    yield
