"""What is retracted or replaced stops at once, and is gone after a rebuild."""

import sqlite3
import threading
from contextlib import closing
from datetime import timedelta

import pytest

from sluice.connectors.formats.records import record_of
from sluice.engine import Snapshot
from sluice.engine.streaming.protocols import Batch
from tests.support import ZORBLAT, HeldTrainer, answers, batch, files_holding, labelled


def mentions_zorblat(model):
    result = model.parse("order a zorblat")
    names = [intent.name for intent in result.intents] + [slot.slot for slot in result.slots]
    return "order" in names or "drink" in names


def rebuilt(open_engine, messages):
    engine = open_engine()
    engine.learn_many(messages)
    engine.rebuild()
    return engine


def test_after_a_rebuild_it_is_as_if_never_sent(open_engine):
    rows = labelled(60)
    relabelled = rows[5] | {"intent": "timer"}
    engine = rebuilt(open_engine, [*rows[:30], ZORBLAT, *rows[30:]])
    assert mentions_zorblat(engine)
    engine.learn_many([{"retract": "z"}, relabelled])
    assert not mentions_zorblat(engine)
    assert engine.status().relearn_pending
    engine.rebuild()
    assert not engine.status().relearn_pending
    assert answers(engine) == answers(rebuilt(open_engine, [*rows[:5], *rows[6:], relabelled]))


def test_retracted_words_are_gone_from_the_folder(open_engine, tmp_path):
    engine = open_engine(tmp_path, keep_requests=timedelta(days=1))
    rows = labelled(400)
    engine.learn_many([*rows[:200], ZORBLAT, *rows[200:]])
    engine.parse({"id": "z", "text": "a zorblat for me"})
    engine.parse({"id": "other", "text": "Order a  zorblat"})
    engine.process(batch({"id": "z", "text": "zorblat", "slots": 3}, ZORBLAT | {"id": [1]}))
    engine.rebuild()
    assert files_holding(tmp_path, "zorblat")
    engine.learn({"retract": "z"})
    engine.rebuild()
    assert files_holding(tmp_path, "zorblat") == []
    assert engine.status().rejections == []


def test_retracting_a_kept_request_erases_it(open_engine, tmp_path):
    engine = open_engine(tmp_path, keep_requests=timedelta(days=1))
    engine.parse({"id": "q", "text": "order a zorblat"})
    engine.learn({"retract": "q"})
    engine.rebuild()
    assert files_holding(tmp_path, "zorblat") == []


@pytest.mark.parametrize("relearning", [False, True])
def test_a_rebuild_in_progress_does_not_bring_back_a_retracted_example(
    open_engine, tmp_path, relearning
):
    trainer, rows = HeldTrainer(), labelled(130)
    engine = open_engine(tmp_path, trainer=trainer)
    engine.learn_many([*rows[:30], ZORBLAT])
    if relearning:
        engine.learn_many([rows[0] | {"id": "spare"}, {"retract": "spare"}])
    rebuilding = threading.Thread(target=engine.rebuild)
    rebuilding.start()
    trainer.trained.wait()
    assert trainer.jobs[0].relearn == relearning

    assert engine.learn({"retract": "z"}).effect == "retracted"
    engine.learn_many(rows[30:])
    version = engine.status().version
    trainer.release.set()
    rebuilding.join()
    assert not mentions_zorblat(engine)
    assert (engine.parse("hi").version, engine.snapshot().examples) == (version, 130)
    assert engine.learn({"retract": "z"}).effect == "unchanged"

    engine.rebuild()
    assert answers(engine) == answers(rebuilt(open_engine, rows))
    assert files_holding(tmp_path, "zorblat") == []


def test_every_reader_of_the_folder_sees_a_retraction(open_engine, sluice, tmp_path):
    state, rows = tmp_path / "state", labelled(30)
    engine = open_engine(state)
    engine.learn_many([*rows, ZORBLAT])
    engine.rebuild()
    engine.learn({"retract": "z"})

    read_while_running = Snapshot.load(state)
    assert (read_while_running.version, answers(read_while_running)) == (32, answers(engine))
    sluice("export", state, "by-command.sluice")
    engine.close()
    engine = open_engine(state)
    assert not mentions_zorblat(engine)
    engine.export(tmp_path / "by-python.sluice")

    never_sent = answers(rebuilt(open_engine, rows))
    for name in ("by-command.sluice", "by-python.sluice"):
        assert answers(Snapshot.load(tmp_path / name)) == never_sent
    assert files_holding(tmp_path, "zorblat") == []


SECRET = {"id": "s", "text": "pay zebrafish now", "intent": "pay"}
AMEND = {"id": "q", "amend": True}


@pytest.mark.parametrize(
    "messages",
    [
        [{"text": "Pay zebrafish now."}],
        [{"nbest": ["pay the fish now", "pay zebrafish now"]}],
        [{"id": "q", "text": "pay the fish"}, AMEND | {"text": "pay zebrafish now"}],
        [AMEND | {"text": "pay zebrafish now", "intent": "pay"}],
        [AMEND | {"nbest": ["pay", "pay zebrafish now"]}],
        [{"text": "pay zebrafish now"}, {"id": "s", "amend": True, "text": "pay up"}],
        [{"text": "Pay, zebrafish, now!", "intent": []}],
        [{"text": "x", "slots": "pay zebrafish now"}],
    ],
)
def test_retracted_words_go_wherever_they_were_kept(open_engine, tmp_path, messages):
    engine = open_engine(tmp_path, keep_requests=timedelta(days=1))
    for message in (SECRET, *messages, {"retract": "s"}):
        engine.process(batch(message))
    engine.rebuild()
    assert files_holding(tmp_path, "zebrafish") == []


def test_a_retraction_leaves_other_callers_words_alone(open_engine):
    engine = open_engine(keep_requests=timedelta(days=1))
    others = ["i", "ah", "no thanks", "the"]
    engine.process(batch(*({"text": t} for t in others), {"text": "play piano music", "acts": 1}))
    turn = {"id": "t", "text": "no", "nbest": ["i", "ah", "the"], "intent": "deny"}
    engine.learn_many([turn, {"retract": "t"}])
    assert sorted(item.request.text for item in engine.archive.least_certain()) == sorted(others)
    assert len(engine.archive.rejections()) == 1


def test_an_outside_reader_delays_only_the_erasure(open_engine, tmp_path):
    engine, log = open_engine(tmp_path), tmp_path / "journal.sqlite-wal"
    engine.learn_many([*labelled(30), SECRET])
    with closing(sqlite3.connect(tmp_path / "journal.sqlite")) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM changes;")
        engine.learn({"retract": "s"})
        engine.rebuild()
        size = log.stat().st_size
        engine.rebuild()
        assert log.stat().st_size == size  # It is not rewritten again for each try.
    engine.rebuild()
    assert files_holding(tmp_path, "zebrafish") == []


@pytest.mark.parametrize("word", ["find", "slots", "cuisine"])
def test_a_rejected_messages_keys_and_labels_are_not_its_words(open_engine, word):
    engine = open_engine()
    engine.process(batch({"text": "thai food", "intent": "find", "slots": [{"slot": "cuisine"}]}))
    engine.learn_many([{"id": "t", "text": word, "intent": "find"}, {"retract": "t"}])
    assert len(engine.archive.rejections()) == 1


def test_a_line_that_was_cut_short_goes_with_its_example(open_engine, tmp_path):
    engine = open_engine(tmp_path)
    engine.process(Batch([record_of(b'{"id":"s","text":"pay zebrafish n', "a:1", "a", None)], {}))
    engine.learn_many([SECRET, {"retract": "s"}])
    engine.rebuild()
    assert files_holding(tmp_path, "zebrafish") == []
