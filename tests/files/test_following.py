"""Followed logs: each thing that can happen to one, while Sluice runs and while it is stopped."""

import gzip
import hashlib
import os
import resource
import shutil
from contextlib import closing

import msgspec
import pytest

from sluice.connectors.files.jsonl import FileSource
from sluice.engine.schema.limits import MAX_MESSAGE_BYTES
from tests.files.following import (
    WAYS,
    Counted,
    Dated,
    Follower,
    add_bytes,
    compress,
    encoded,
    finish,
    replace_with_longer_copy,
    write,
)

LONG = [f"line {number}" for number in range(200)]
each_way = pytest.mark.parametrize("way", WAYS)


@pytest.fixture
def log(tmp_path):
    return tmp_path / "app.jsonl"


@pytest.fixture
def follower(log):
    with closing(Follower(log)) as follower:
        yield follower


@pytest.fixture(params=["running", "stopped"])
def pause(request, follower):
    return follower.stop if request.param == "stopped" else lambda: None


def rotate(log, way="rename"):
    finish(getattr(Counted(log), way)())


def beside(log, ending):
    return log.with_name(log.name + ending)


def test_following_waits_for_the_file_and_for_the_end_of_a_line(log, follower):
    assert follower.texts() == []
    add_bytes(log, b'{"text": "a"}\n{"text": "b"')
    assert follower.texts(0) == ["a"]
    follower.stop()
    add_bytes(log, b"}")
    assert follower.texts() == []
    add_bytes(log, b"\n")
    assert follower.texts(0) == ["b"]


@each_way
@pytest.mark.parametrize(
    ("kind", "pattern"),
    [(Counted, "app.jsonl.{}"), (Counted, "app.{}.jsonl"), (Dated, "app-{}.jsonl")],
)
def test_rotation_loses_no_line_and_repeats_none(log, follower, pause, way, kind, pattern):
    turn = getattr(kind(log, pattern), way)
    write(log, "x")
    finish(turn())
    write(log, "ab")
    assert follower.texts() == ["a", "b"]
    pause()
    for unread in "c", "de":
        write(log, unread)
        finish(turn())
    write(log, "vwxyz")  # longer than what was read, so the size gives nothing away
    assert follower.texts(0) == list("cdevwxyz")
    follower.stop()
    assert follower.texts() == []


@pytest.mark.parametrize("pattern", ["app.jsonl.{}", "app-{}.jsonl"])
def test_counters_may_run_upwards(log, follower, pattern):
    for number, text in enumerate("xabc", 1):
        write(log, text)
        if text == "a":
            assert follower.texts() == ["a"]
            follower.stop()
        written = log.stat().st_mtime_ns
        while log.touch() or log.stat().st_mtime_ns == written:  # until the clock has ticked
            pass
        os.utime(log, ns=(written, written))
        log.rename(log.with_name(pattern.format(number)))
    assert follower.texts() == ["b", "c"]


@each_way
def test_later_rotations_are_read_when_the_one_in_hand_has_expired(log, follower, way):
    write(log, "a")
    assert follower.texts() == ["a"]
    follower.stop()
    for text in "bcd":
        rotate(log, way)
        write(log, text)
    Counted(log).rotations()[0].unlink()
    assert follower.texts() == ["b", "c", "d"]


@each_way
@pytest.mark.parametrize("exists", [False, True])
def test_a_log_that_was_empty_at_first_is_found_in_its_rotations(log, follower, way, exists):
    write(log, "x")
    rotate(log, way)
    log.touch() if exists else log.unlink(missing_ok=True)
    assert follower.texts() == []
    follower.stop()
    write(log, "ab")
    rotate(log, way)
    write(log, "c")
    assert follower.texts() == ["a", "b", "c"]


def test_the_first_run_is_on_record_before_any_line_is_given(log, follower):
    write(log, "a")
    assert (follower.poll(), bool(follower.positions)) == ([], True)
    follower.poll(commit=False)
    rotate(log)
    assert follower.texts() == ["a"]


@each_way
def test_a_repeated_first_line_hides_no_rotation(log, follower, pause, way):
    write(log, "h")
    assert follower.texts() == ["h"]
    pause()
    write(log, "ab")
    rotate(log, way)
    write(log, "hc")
    assert follower.texts() == list("abhc")


@each_way
def test_a_log_that_is_seen_to_start_afresh_may_repeat_itself(log, follower, way):
    for _ in range(3):
        write(log, LONG)
        assert follower.texts() == LONG
        rotate(log, way)
        log.touch()
        assert follower.texts(10) + follower.texts(10) == []


def test_a_writer_may_go_on_with_the_renamed_file(log, follower, pause):
    write(log, "a")
    assert follower.texts() == ["a"]
    rotate(log)
    write(log, "ac")
    add_bytes(beside(log, ".1"), b'{"text": ')
    assert follower.texts() == ["a", "c"]
    pause()
    add_bytes(beside(log, ".1"), b'"b"}\n')
    assert follower.texts(0) == ["b"]


def test_only_what_is_added_to_an_old_rotation_is_read(log, follower):
    write(beside(log, ".1"), LONG)
    assert follower.texts() == []
    write(beside(log, ".1"), "a")
    assert follower.texts() == ["a"]


@pytest.mark.parametrize("name", ["elsewhere/app.jsonl", "old", None])
def test_a_log_that_is_taken_away_is_finished(log, follower, name):
    (log.parent / "elsewhere").mkdir()
    with log.open("ab", buffering=0) as writer:
        writer.write(encoded("a"))
        assert follower.texts() == ["a"]
        log.rename(log.parent / name) if name else log.unlink()
        write(log, "c")
        assert follower.texts() == ["c"]
        writer.write(encoded("b"))
    assert follower.texts() == ["b"]


@pytest.mark.parametrize(("last", "read"), [(b'{"text": "b"}', "b"), (b'{"text', "bad")])
def test_a_finished_rotation_needs_no_last_line_ending(log, follower, last, read):
    assert follower.texts() == []
    add_bytes(log, encoded("a") + last)
    rotate(log, "rename_and_compress")
    write(log, "c")
    assert follower.texts() == ["a", read, "c"]
    follower.stop()
    assert follower.texts() == []


@pytest.mark.parametrize("size", [0, 2 * MAX_MESSAGE_BYTES])
def test_a_writer_that_does_not_append_loses_no_line_to_the_nuls(log, follower, pause, size):
    with log.open("wb", buffering=0) as writer:
        writer.seek(size)
        for text in "abc":
            writer.write(encoded(text))
            assert follower.texts() == [text]
            pause()
            rotate(log, "copy_and_truncate")


def test_truncation_with_no_copy_starts_a_new_stream(log, follower, pause):
    write(log, "a")
    write(log.with_name("app-2.jsonl"), "a neighbour")
    assert follower.texts() == ["a"]
    pause()
    log.write_bytes(b"")
    assert follower.texts() == []
    write(log, "cde")
    assert follower.texts() == ["c", "d", "e"]


@pytest.mark.parametrize("first", ["a", "ab"])
@pytest.mark.parametrize("backup", [None, "~"])
def test_a_longer_copy_may_replace_the_log(log, follower, pause, first, backup):
    write(log, first)
    assert follower.texts() == list(first)
    for text in "cde":
        pause()
        if backup:
            beside(log, backup).unlink(missing_ok=True)
            os.link(log, beside(log, backup))
        finish(replace_with_longer_copy(log, encoded(text)))
        assert follower.texts() == [text]


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_longer_copy_may_be_written_over_the_log(log, follower, pause, is_deleted):
    write(log, LONG)
    assert follower.texts() == LONG
    log.unlink() if is_deleted else log.write_bytes(b"")
    for part in [], LONG[:100], LONG[100:]:
        write(log, part)
        assert follower.texts() == []
        pause()
    write(log, "a")
    assert follower.texts() == ["a"]


def test_a_log_that_stays_shorter_is_a_new_stream_after_a_wait(log, follower):
    write(log, LONG)
    assert follower.texts() == LONG
    log.write_bytes(encoded(LONG[:100]))
    assert (follower.texts(), follower.texts(10)) == ([], LONG[:100])


def test_a_mirror_of_a_rotating_log_is_read_once(log, follower, pause):
    for ending, texts in (".1", "wx"), ("", "ab"):
        write(beside(log, ending), texts)
    read = follower.texts()
    for ending, texts in ("", "de"), (".1", "abc"), (".2", "wx"):
        pause()
        write(partial := log.with_name(".partial"), texts)
        partial.replace(beside(log, ending))
        read += follower.texts()
    assert sorted(read) == list("abcde")


@pytest.mark.parametrize("name", ["app.jsonl.2031-01-05", "app-2031-01-05.jsonl", "app.jsonl.bak"])
def test_a_backup_is_not_read(log, follower, pause, name):
    write(log, "ab")
    assert follower.texts() == ["a", "b"]
    pause()
    write(log, "c")
    shutil.copy(log, log.with_name(name))
    write(log, "d")
    assert follower.texts() == ["c", "d"]
    pause()
    rotate(log)
    write(log, "e")
    beside(log, ".1").unlink()
    assert follower.texts() == ["e"]


def test_a_copy_that_missed_the_last_lines_is_not_read_again(log, follower, pause):
    write(log, LONG)
    assert follower.texts() == LONG
    pause()
    log.write_bytes(encoded("a"))
    write(beside(log, ".1"), LONG[:-1])
    assert follower.texts() == ["a"]


@pytest.mark.parametrize("old", ["x", LONG])
def test_an_old_rotation_may_be_touched_or_compressed(log, follower, pause, old):
    write(log, old)
    rotate(log)
    write(log, "a")
    assert follower.texts() == ["a"]
    pause()
    write(log, "b")
    rotate(log)
    write(log, "c")
    os.utime(beside(log, ".2"), (2**32, 2**32))
    assert follower.texts() == ["b", "c"]
    finish(compress(beside(log, ".2")))
    assert follower.texts() == []


def test_an_archive_from_before_the_first_run_may_come_back(log, follower):
    write(beside(log, ".1"), "x")
    assert follower.texts() == []
    write(beside(log, ".2"), "w")
    os.utime(beside(log, ".2"), (1, 1))
    assert follower.texts() == []


def test_a_damaged_rotation_is_named_and_stops_nothing(log, follower, caplog):
    assert follower.texts() == []
    packed = gzip.compress(encoded("ab"))
    beside(log, ".1.gz").write_bytes(packed[:-8])
    write(log, "c")
    assert follower.texts() == ["a", "b", "c"]
    assert "app.jsonl.1.gz: the gzip data is damaged" in caplog.text


def test_a_gzipped_log_may_grow(tmp_path):
    with closing(Follower(log := tmp_path / "app.jsonl.gz")) as follower:
        for text in "abc":
            add_bytes(log, gzip.compress(encoded(text)))
            assert follower.texts() == [text]


@each_way
def test_running_out_of_descriptors_in_a_rotation_costs_no_line(log, follower, way, caplog):
    write(log, "a")
    assert follower.texts() == ["a"]
    write(log, "b")
    rotate(log, way)
    write(log, "c")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
    try:
        read = follower.texts()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert read + follower.texts() == ["b", "c"]
    assert caplog.text.count("Too many open files") == 1


@each_way
@pytest.mark.parametrize("times", [0, 1, 2])
def test_a_position_of_release_0_1_0_resumes(log, follower, way, times):
    write(log, "hx")
    rotate(log, way)
    write(log, "ha")
    mark = [log.stat().st_size, 2, hashlib.sha256(log.read_bytes()).hexdigest()]
    follower.positions = {"file:app": [mark, log.stat().st_ino]}
    write(log, "b")
    for text in "cd"[:times]:
        rotate(log, way)
        write(log, text)
    Counted(log).rotations()[0].touch()
    assert follower.texts() == list("bcd"[: times + 1])


def read_without_following(follower):
    with closing(FileSource(follower.path, "file:app")) as source:
        source.open(msgspec.msgpack.decode(msgspec.msgpack.encode(follower.positions)))
        texts = []
        while (batch := source.poll(0)) is not None:
            follower.positions |= batch.positions
            texts += [record.message.text for record in batch.records]
        return texts


@each_way
def test_a_run_that_does_not_follow_shares_the_position(log, follower, way):
    write(log, "h")
    assert follower.texts() == ["h"]
    follower.stop()
    write(log, "a")
    assert read_without_following(follower) == ["a"]
    write(log, "b")
    rotate(log, way)
    write(log, "hc")
    assert follower.texts() == ["b", "h", "c"]
    follower.stop()
    write(log, "d")
    rotate(log, way)
    write(log, "ef")
    assert read_without_following(follower) == ["e", "f"]
    write(log, "g")
    assert follower.texts() == ["d", "g"]


def test_many_rotations_cost_an_idle_follower_and_a_batch_nothing(log, follower, monkeypatch):
    descriptors = len(os.listdir("/dev/fd"))  # noqa: PTH208
    assert follower.texts() == []
    for number in range(1, 101):
        write(beside(log, f".{number}"), [str(number)])
    write(log, "a")
    assert len(follower.texts()) == 101
    assert len(os.listdir("/dev/fd")) <= descriptors + 3  # noqa: PTH208
    assert len(msgspec.msgpack.encode(follower.positions)) < 5000
    follower.positions.clear()
    write(log, "b")
    assert follower.texts() == ["b"]
    assert len(msgspec.msgpack.encode(follower.positions)) < 300
    monkeypatch.delattr(os, "scandir")
    assert follower.source.poll(0) == ([], {})


def test_a_follower_says_when_it_has_read_what_was_there_at_its_start(log, follower):
    write(log, LONG * 50)
    read = follower.poll()
    while not follower.source.has_caught_up():
        read += follower.poll()
        write(log, "a")
    assert read[: len(LONG) * 50] == LONG * 50
