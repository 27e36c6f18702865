"""Deepgram's pieces become whole utterances, and none is lost."""

import json
import subprocess
from itertools import count

import pytest

from sluice.connectors.cli.endpoints import Reading, open_source
from sluice.connectors.formats import read_records
from sluice.connectors.formats.records import record_of
from sluice.engine.schema.messages import Example, Hypothesis, Request
from sluice.engine.streaming import utterances
from sluice.engine.streaming.joining import Joining
from sluice.engine.streaming.loop import Loop
from sluice.engine.streaming.protocols import Batch, Source
from tests.streaming.deepgram import piece, utterance_end
from tests.support import ZORBLAT, ListSink, append, as_lines, from_lines, wait_until


def records(*messages, key=None):
    return [record_of(json.dumps(each).encode(), "here", "s", key) for each in messages]


def texts(given):
    return [r.message.nbest[0].text for r in given if isinstance(r.message, Request | Example)]


def ended(given):
    """Without those that only the end of the sequence would end."""
    joiner = utterances.Utterances()
    return texts(each for record in given for each in joiner.add(record))


DIM, HALL = piece("dim"), piece("the hall", 2, last=True)
CASES = {
    "speech_final": ([DIM, piece("the", 2, is_final=False), HALL], ["dim the hall"]),
    "no flag for false": ([DIM | {"speech_final": None}, HALL], ["dim the hall"]),
    "an empty last piece": ([DIM, piece("", 2), piece("", 3, last=True)], ["dim"]),
    "UtteranceEnd": ([DIM, piece("it", 2), utterance_end(3), utterance_end(3)], ["dim it"]),
    "a spent UtteranceEnd": ([DIM, utterance_end(-1), HALL, utterance_end(3)], ["dim the hall"]),
    "Finalize": ([DIM, piece("it", 2, from_finalize=True)], ["dim it"]),
    "an empty Finalize": ([DIM, *[piece("", 2, from_finalize=True)] * 2], ["dim"]),
    "the call closes": (
        [
            DIM,
            piece("hi", channel=1),
            piece("no", call="b"),
            {"type": "Metadata", "request_id": "a"},
        ],
        ["dim", "hi"],
    ),
    "two channels": (
        [DIM, piece("hi", channel=1), utterance_end(1, channel=1), HALL],
        ["hi", "dim the hall"],
    ),
    "two calls": (
        [piece("hi", 7, call="b"), DIM, utterance_end(8), utterance_end(40), HALL],
        ["hi", "dim the hall"],
    ),
    "the audio begins again": ([piece("hi", 9), DIM, HALL], ["hi", "dim the hall"]),
    "too long for one text": ([piece("a" * 8190), HALL], ["a" * 8190, "the hall"]),
}


@pytest.mark.parametrize(("messages", "said"), CASES.values(), ids=CASES)
def test_what_ends_an_utterance(messages, said):
    assert ended(records(*messages)) == said


def test_records_of_different_keys_are_different_calls():
    given = [*records(DIM, key=b"1"), *records(utterance_end(1), HALL, key=b"2")]
    assert ended(given) == ["the hall"]


def test_the_oldest_utterance_is_answered_when_there_is_no_more_room(monkeypatch):
    monkeypatch.setattr(utterances, "MAX_HELD_BYTES", 2000)
    calls = list(map(str, range(100)))
    given = records(*(piece(call, call=call) for call in calls))
    assert ended(given)[:80] == calls[:80]
    assert texts(utterances.joined(given)) == calls


@pytest.mark.parametrize("name", ["call.json", "call.jsonl"])
def test_a_file_gives_whole_utterances_with_the_keys_of_their_pieces(name, tmp_path):
    messages = [DIM | {"id": "u1"}, HALL | {"intent": "dim"}, piece("bye", 5)]
    (path := tmp_path / name).write_text((as_lines if "jsonl" in name else json.dumps)(messages))
    assert [record.message for record in read_records(path)][1::2] == [
        Example(nbest=(Hypothesis("dim the hall", 0.25),), id="u1", intent="dim"),
        Request(nbest=(Hypothesis("bye", 0.5),)),
    ]


class Topic(Source):
    def __init__(self, *batches):
        self.batches, self.committed = enumerate(batches, 1), {}

    def poll(self, timeout):
        number, messages = next(self.batches, (0, []))
        return Batch(records(*messages), {"s": number} if number else {})

    def commit(self, positions):
        self.committed |= positions


def turn(source):
    batch = source.poll(0)
    source.commit(batch.positions)
    return texts(batch.records)


def test_a_source_commits_nothing_past_the_start_of_an_unanswered_utterance():
    other = piece("hi", call="b"), piece("there", 2, call="b", last=True)
    topic = Topic([ZORBLAT | {"nbest": ["z"]}], [DIM], [other[0]], [HALL], [other[1]])
    source = Joining(topic, count().__next__)
    assert [(turn(source), topic.committed["s"]) for _ in range(5)] == [
        (["z"], 1),
        ([], 1),
        ([], 1),
        (["dim the hall"], 2),
        (["hi there"], 5),
    ]


def test_silence_ends_an_utterance_but_a_stalled_sink_does_not():
    stalled = Joining(Topic([DIM], [], [HALL]), count(step=3600).__next__)
    assert [turn(stalled) for _ in range(3)] == [[], [], ["dim the hall"]]
    silent = Joining(topic := Topic([DIM]), count(step=0.25).__next__)
    assert [turn(silent) for _ in range(42)] == [[]] * 41 + [["dim"]]
    assert topic.committed == {"s": 1}


def test_a_piece_left_at_the_end_of_a_file_is_answered_by_the_next_run(open_engine, tmp_path):
    engine, sink, path = open_engine(), ListSink(), tmp_path / "call.jsonl"
    append(path, DIM)
    crashed = Joining(open_source(str(path), Reading(), engine.files))
    crashed.open(engine.positions())
    engine.process(crashed.poll(0))
    crashed.close()
    for _ in range(2):
        Loop(engine, [open_source(str(path), Reading(), engine.files)], sink).run()
    assert [result.text for result in sink.flushed] == ["dim"]


def test_a_learner_that_is_killed_in_mid_utterance_answers_it_whole(start_sluice, sluice, tmp_path):
    results = tmp_path / "out.jsonl"
    arguments = ("run", "call.log", "--state", "state", "--out", results)

    def answered():
        return [result["text"] for result in from_lines(results.read_text())]

    unnamed = {"text": "order a zorblat", "intent": "order"}
    append(tmp_path / "call.log", DIM, piece("bye", call="b"), unnamed, {"text": "first"})
    process = start_sluice(*arguments, "--follow")
    wait_until(lambda: results.exists() and answered())
    append(tmp_path / "call.log", {"text": "second"})  # answered once the first batch is committed
    wait_until(lambda: "second" in answered())
    process.kill()
    process.wait()
    append(tmp_path / "call.log", HALL)
    sluice(*arguments)
    assert [text for text in answered() if text != "second"] == ["first", "dim the hall", "bye"]
    assert len(from_lines(sluice("examples", "state").stdout)) == 1


def test_a_pipes_unfinished_utterance_is_answered_at_a_stop(start_sluice):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    process = start_sluice("run", "-", "--state", "state", **pipes)
    process.stdin.write(as_lines([DIM, {"text": "first"}]))
    process.stdin.flush()
    assert json.loads(process.stdout.readline())["text"] == "first"
    process.terminate()
    assert json.loads(process.stdout.readline())["text"] == "dim"


def test_learn_joins_before_it_leaves_requests_out(sluice, tmp_path):
    unlabelled = [piece("good"), piece("day", 0.5, last=True)]
    append(tmp_path / "call.jsonl", *unlabelled, DIM | {"start": 1}, HALL | {"intent": "dim"})
    sluice("learn", "call.jsonl", "--state", "state")
    [held] = from_lines(sluice("examples", "state").stdout)
    assert held["nbest"][0]["text"] == "dim the hall"
