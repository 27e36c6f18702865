"""Followed logs."""

import gzip
import shutil

import msgspec
import pytest

from sluice.connectors.files.tail import LogSource
from tests.support import append


@pytest.fixture
def log(tmp_path):
    return tmp_path / "app.jsonl"


class Reader:
    """Keeps a source's position as the journal would, and restarts the source on demand."""

    def __init__(self, kind, path):
        self.make, self.positions = lambda: kind(path, "stream"), {}
        self.source = None

    def stop(self):
        if self.source:
            self.source.close()
        self.source = None

    def texts(self):
        if self.source is None:
            self.source = self.make()
            self.source.open(msgspec.msgpack.decode(msgspec.msgpack.encode(self.positions)))
        found = []
        for _ in range(20):
            if (batch := self.source.poll(0)) is None:
                self.stop()
                break
            self.positions |= batch.positions
            found += [getattr(record.message, "text", "bad") for record in batch.records]
        return found


def write(path, texts):
    append(path, *({"text": text} for text in texts))


def add_bytes(path, data):
    with path.open("ab") as file:
        file.write(data)


@pytest.fixture
def follower(log):
    reader = Reader(LogSource, log)
    yield reader
    reader.stop()


def test_following_waits_for_the_file_and_for_the_end_of_a_line(log, follower):
    assert follower.texts() == []
    add_bytes(log, b'{"text": "a"}\n{"text": "b"')
    assert follower.texts() == ["a"]
    follower.stop()
    add_bytes(log, b"}")
    assert follower.texts() == []
    add_bytes(log, b"\n")
    assert follower.texts() == ["b"]


def shift(log):
    for number in (2, 1):
        for ending in ("", ".gz"):
            if (old := log.with_name(f"app.jsonl.{number}{ending}")).exists():
                old.rename(log.with_name(f"app.jsonl.{number + 1}{ending}"))
    return log.with_name("app.jsonl.1")


def rename(log):
    log.rename(shift(log))


def rename_within_the_name(log):
    log.rename(log.with_name(f"app-2031-01-0{len(list(log.parent.iterdir()))}.jsonl"))


def copy_and_truncate(log):
    shutil.copy(log, shift(log))
    log.write_bytes(b"")


def compress(log):
    shift(log).with_suffix(".1.gz").write_bytes(gzip.compress(log.read_bytes()))
    log.unlink()


@pytest.mark.parametrize("rotate", [rename, rename_within_the_name, copy_and_truncate, compress])
@pytest.mark.parametrize("stopped", [False, True])
@pytest.mark.parametrize("times", [1, 2])
def test_rotation_loses_no_line_and_repeats_none(log, follower, rotate, stopped, times):
    write(log, "x")
    rotate(log)
    write(log, "ab")
    assert follower.texts() == ["a", "b"]
    if stopped:
        follower.stop()
    for unread in ["c", "de"][:times]:
        write(log, unread)
        rotate(log)
    write(log, "vwxyz")  # longer than what was read, so the size gives nothing away
    assert follower.texts() == list("cvwxyz" if times == 1 else "cdevwxyz")
    follower.stop()
    assert follower.texts() == []


def test_a_writer_may_go_on_with_the_renamed_file_for_a_while(log, follower):
    write(log, "a")
    assert follower.texts() == ["a"]
    rename(log)
    log.touch()
    assert follower.texts() == []
    write(log.with_name("app.jsonl.1"), "b")
    write(log, "a")
    assert follower.texts() == ["b", "a"]


@pytest.mark.parametrize("stopped", [False, True])
def test_truncation_with_no_copy_starts_a_new_stream(log, follower, stopped):
    write(log, "ab")
    write(log.with_name("app-2.jsonl"), "neighbour")
    assert follower.texts() == ["a", "b"]
    if stopped:
        follower.stop()
    log.write_bytes(b"")
    write(log, "cde")
    assert follower.texts() == ["c", "d", "e"]
