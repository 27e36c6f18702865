"""Lines, file positions and file sinks."""

import codecs
import gzip
import tracemalloc

import msgspec
import pytest

from sluice.connectors import lines
from sluice.connectors.files.jsonl import FileSource
from sluice.connectors.files.sinks import FileSink
from sluice.engine import MessageError, SluiceError
from sluice.engine.schema.limits import MAX_MESSAGE_BYTES
from sluice.engine.schema.results import Refusal
from tests.support import append, from_lines


@pytest.fixture
def log(tmp_path):
    return tmp_path / "app.jsonl"


@pytest.mark.parametrize("chunk", [1, 3, 1000])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_untidy_lines_keep_their_numbers(log, monkeypatch, chunk, pack):
    monkeypatch.setattr(lines, "CHUNK_BYTES", chunk)
    log.write_bytes(pack(codecs.BOM_UTF8 + b"one\r\n\r\n \t\nfour\n" + codecs.BOM_UTF8 + b"five"))
    assert list(lines.read_lines(log)) == [(1, b"one"), (4, b"four"), (5, b"five")]


def test_an_over_long_line_is_refused_in_capped_memory_and_costs_no_other(log):
    log.write_bytes(gzip.compress(b"a\n" + b"x" * 5 * MAX_MESSAGE_BYTES + b"\nc\n", 1))
    tracemalloc.start()
    first, long, last = lines.read_lines(log)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (first, long.number, last) == ((1, b"a"), 2, (3, b"c"))
    assert f"{MAX_MESSAGE_BYTES:,}" in str(long.data)
    assert peak < 2 * MAX_MESSAGE_BYTES


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("{}\n".encode("utf-16"), "UTF-16"),
        (gzip.compress(b"{}\n" * 99, mtime=0)[:-9], "gzip.*cut short"),
    ],
)
def test_an_unreadable_file_is_named_with_the_cause(log, data, message):
    log.write_bytes(data)
    with pytest.raises(SluiceError, match=f"app.jsonl: .*{message}"):
        list(lines.read_lines(log))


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


def test_a_file_resumes_unless_what_was_read_has_changed(log):
    reader = Reader(FileSource, log)
    write(log, "ab")
    assert (reader.texts(), reader.texts()) == (["a", "b"], [])
    write(log, "c")
    assert reader.texts() == ["c"]
    log.write_text(log.read_text().replace('"a"', '"A"'))
    assert reader.texts() == ["A", "b", "c"]


def test_a_gzipped_file_resumes(log):
    reader = Reader(FileSource, log)
    for text in "ab":
        add_bytes(log, gzip.compress(b'{"text": "%b"}\n' % text.encode()))
        assert reader.texts() == [text]


def test_a_last_line_with_no_ending_is_read_once_it_is_whole(log):
    reader = Reader(FileSource, log)
    for data, expected in [(b'{"text": ', ["bad"]), (b'"a"}', ["a"]), (b'\n{"text": "b"}', ["b"])]:
        add_bytes(log, data)
        assert reader.texts() == expected


@pytest.mark.parametrize(
    ("ending", "kept"),
    [
        (b'{"kind":"result","id":1,"te', []),
        (b'{"kin', []),
        (b'{"kind":"result","id":1}', [1]),
        (b'{"id": "mine"}', ["mine"]),
    ],
)
def test_a_sink_appends_and_cuts_off_only_a_half_written_result(log, ending, kept):
    log.write_bytes(b'{"id": 0}\n' + ending)
    sink = FileSink(log)
    sink.add(Refusal.of(MessageError("text", "is missing", 2)), None)
    sink.close()
    assert [line["id"] for line in from_lines(log.read_text())] == [0, *kept, 2]


@pytest.mark.parametrize("content", [b"\x85\xa6sluice\xa8snapshot", b"text,intent\nhi,greet"])
def test_a_sink_leaves_any_other_kind_of_file_alone(log, content):
    log.write_bytes(content)
    with pytest.raises(SluiceError, match="is not JSON Lines"):
        FileSink(log)
    assert log.read_bytes() == content
