"""The contract, through the Python interface."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import msgspec
import pytest

from sluice.engine import Engine, MessageError, Snapshot, StateError
from sluice.engine.runtime.live_model import LiveModel
from sluice.engine.schema.messages import Example, Slot
from sluice.state.database import Database
from sluice.state.retention import MAX_RAW_BYTES, MAX_REJECTIONS
from tests.support import PROBES, ZORBLAT, answers, batch, labelled


def test_version_counts_the_changes_that_did_something(open_engine):
    engine = open_engine()
    play = {"id": 7, "text": "play jazz", "intent": "play"}
    receipts = engine.learn_many(
        [
            play,
            play | {"id": "7", "meta": "never learnt"},
            play | {"intent": "music"},
            {"values": {"genre": ["soul"]}},
            {"retract": 7},
            {"retract": 7},
            play | {"kind": "result"},
        ]
    )
    assert [(receipt.effect, receipt.version) for receipt in receipts] == [
        ("learnt", 1),
        ("unchanged", 1),
        ("replaced", 2),
        ("values", 3),
        ("retracted", 4),
        ("unchanged", 4),
        ("skipped", 4),
    ]
    engine.rebuild()
    assert (engine.parse("play").version, engine.status().examples) == (4, 0)


def test_an_example_without_an_id_counts_each_time_and_is_given_one(open_engine):
    engine = open_engine()
    first, second = engine.learn_many([{"text": "hi", "intent": "greet"}] * 2)
    assert first.id != second.id
    assert engine.status().examples == 2
    assert engine.learn({"retract": first.id}).effect == "retracted"


def test_a_given_id_never_takes_the_place_of_a_held_example(open_engine):
    hello = {"text": "hi", "intent": "greet"}
    second_id = open_engine().learn_many([hello, hello])[1].id
    engine = open_engine()
    engine.learn_many([ZORBLAT | {"id": second_id}, hello])
    assert engine.status().examples == 2


@pytest.mark.parametrize(
    "message",
    [
        {"text": "no label"},
        "text",
        Example("hi", intent="a", slots=(Slot("s", 0, 99),)),
        {"id": "not held", "amend": True, "intent": "a"},
    ],
)
def test_learn_refuses_what_is_not_a_change_and_changes_nothing(open_engine, message):
    engine = open_engine()
    with pytest.raises(MessageError) as refused:
        engine.learn_many([ZORBLAT, message])
    assert (refused.value.index, engine.status().version) == (1, 0)


def test_a_request_sees_the_examples_before_it_and_not_those_after(open_engine):
    request = {"text": "order a zorblat", "id": 1, "meta": {"call": 3}}
    before, _, after = open_engine().process(batch(request, ZORBLAT, request))
    assert (before.version, before.intents) == (0, [])
    assert (after.version, after.intents[0].name) == (1, "order")
    assert (after.id, after.meta) == (1, {"call": 3})


def test_parsing_changes_nothing(open_engine):
    engine = open_engine()
    engine.learn_many(labelled(30))
    before = engine.snapshot().to_bytes()
    engine.parse_many([f"made up words {number}" for number in range(200)] + [ZORBLAT])
    assert engine.snapshot().to_bytes() == before


def test_bad_messages_are_set_aside_in_bounded_space(open_engine):
    engine = open_engine()
    bad = [{"id": n, "text": "x" * 5000, "intent": []} for n in range(MAX_REJECTIONS + 5)]
    engine.process(batch(*bad, ZORBLAT))
    status = engine.status()
    assert (status.rejected, status.examples) == (len(bad), 1)
    assert (status.rejections[0].place, status.rejections[0].field) == (
        f"test:{len(bad)}",
        "intent",
    )
    kept = engine.archive.rejections(limit=len(bad))
    assert len(kept) == MAX_REJECTIONS
    assert len(kept[0].raw) == MAX_RAW_BYTES


@pytest.mark.parametrize("on_disk", [True, False])
@pytest.mark.parametrize("rebuilt", [True, False])
@pytest.mark.parametrize("fault", [OSError, KeyboardInterrupt])
def test_a_batch_whose_answers_are_lost_leaves_no_trace(
    open_engine, tmp_path, on_disk, rebuilt, fault
):
    engine = open_engine(tmp_path if on_disk else None)
    engine.learn_many(labelled(30))
    if rebuilt:
        engine.rebuild()
    engine.learn_many(labelled(33))
    before, status = answers(engine), engine.status()

    def fail(outcomes):
        raise fault

    edits = [ZORBLAT, {"retract": "e1"}, {"remove_values": {"city": ["lima"]}}]
    with pytest.raises(fault):
        engine.process(batch(*edits, {"text": "order a zorblat"}, stream=2), fail)
    assert answers(engine) == before
    assert msgspec.structs.replace(engine.status(), answered=status.answered) == status
    assert (engine.parse("hi").version, engine.positions()) == (33, {})


def test_a_failed_batch_keeps_a_crf_that_no_checkpoint_has(open_engine, tmp_path):
    engine = open_engine(tmp_path)
    engine.learn_many(labelled(9))
    engine.rebuild()
    stale = (tmp_path / "checkpoint.msgpack").read_bytes()
    engine.learn_many(labelled(30))
    engine.rebuild()
    (tmp_path / "checkpoint.msgpack").write_bytes(stale)
    before = answers(engine)
    with pytest.raises(ZeroDivisionError):
        engine.process(batch(ZORBLAT, {"text": "hi"}), lambda outcomes: 1 / 0)
    assert (answers(engine), engine.status().crf_version) == (before, 30)


def test_a_commit_that_is_interrupted_as_it_ends_counts_once(open_engine, tmp_path, monkeypatch):
    engine, whole = open_engine(tmp_path), open_engine()
    whole.learn_many([*labelled(9), ZORBLAT])
    run = Database.run

    def interrupt(database, statement, *parameters):
        rows = run(database, statement, *parameters)
        if statement == "COMMIT" and run(database, "SELECT version FROM totals") == [(9,)]:
            monkeypatch.undo()
            raise KeyboardInterrupt
        return rows

    # A position that is left to be written must not later overwrite the one that was committed.
    with engine._model.holding():
        engine.process(batch({"text": "hi"}, stream=1))
    monkeypatch.setattr(Database, "run", interrupt)
    with pytest.raises(KeyboardInterrupt):
        engine.process(batch(*labelled(9), stream=10))
    engine.learn(ZORBLAT)
    assert (answers(engine), engine.positions()) == (answers(whole), {"stream": 10})
    engine.close()
    assert answers(Snapshot.load(tmp_path)) == answers(whole)


def test_closing_after_a_failed_batch_keeps_requests_and_restores_no_model(
    open_engine, tmp_path, monkeypatch
):
    engine = open_engine(tmp_path, keep_requests=timedelta(days=1))
    monkeypatch.setattr(LiveModel, "_restore", lambda model: pytest.fail("it was restored"))
    with engine._maintenance._ticking:  # or the background would restore it
        engine.parse({"id": "kept", "text": "order a zorblat"})
        with pytest.raises(ZeroDivisionError):
            engine.process(batch(*labelled(3), {"text": "hi"}), lambda outcomes: 1 / 0)
        engine._finish()
        monkeypatch.undo()
    assert [item.request.id for item in engine.archive.least_certain()] == ["kept"]


def test_a_sink_that_writes_to_the_engine_is_refused(open_engine):
    engine = open_engine()
    with pytest.raises(RuntimeError, match="from within"):
        engine.process(batch(ZORBLAT), lambda outcomes: engine.learn(labelled(1)[0]))
    assert engine.status().version == 0


def test_a_status_is_a_report_that_changes_nothing_and_never_changes(open_engine):
    engine = open_engine()
    engine.note("topic", "first")
    status = engine.status()
    engine.note("topic", "second")
    engine.learn(ZORBLAT)
    assert (status.version, status.scored, status.notes) == (0, 0, {"topic": "first"})
    with pytest.raises(AttributeError):
        status.crf_version = 1


def test_threads_may_learn_and_parse_at_once(open_engine):
    engine = open_engine()
    rows, done = labelled(300), threading.Event()

    def parse_until_done():
        versions = []
        while not done.is_set():
            versions.append(engine.parse("play some jazz").version)
        return versions

    with ThreadPoolExecutor(4) as pool:
        parsing = pool.submit(parse_until_done)
        try:
            receipts = list(pool.map(engine.learn, rows[:100]))
            engine.learn_many(rows[100:])
        finally:
            done.set()
    assert sorted(receipt.version for receipt in receipts) == list(range(1, 101))
    versions = parsing.result()
    assert versions == sorted(versions)
    assert any(100 < version < 300 for version in versions), "the large batch starved the parses"


def test_a_snapshot_stays_as_it_was(open_engine, tmp_path):
    engine = open_engine()
    engine.learn_many(labelled(30))
    engine.rebuild()
    snapshot, before = engine.snapshot(), answers(engine)
    engine.export(tmp_path / "model.sluice")
    engine.learn(ZORBLAT)
    loaded = Snapshot.load(tmp_path / "model.sluice")
    assert answers(snapshot) == answers(loaded) == before != answers(engine)
    assert loaded.parse_many(PROBES) == [loaded.parse(text) for text in PROBES]


def test_a_second_writer_is_refused_until_the_first_closes(open_engine, tmp_path):
    first = open_engine(tmp_path)
    with pytest.raises(StateError, match="in use by another writer"):
        Engine(tmp_path)
    first.learn(ZORBLAT)
    first.close()
    with pytest.raises(StateError, match="closed"):
        first.learn(ZORBLAT)
    assert open_engine(tmp_path).status().examples == 1


def test_search_finds_examples_by_words_id_or_intent(open_engine):
    engine = open_engine()
    engine.learn_many([*labelled(6), ZORBLAT, {"id": "s", "text": "100% STRASSE", "intent": "go"}])

    def ids(query, **options):
        return [example.id for example in engine.archive.search(query, **options)]

    assert (ids("Zorb"), ids("straße"), ids("%"), ids("e4")) == (["z"], ["s"], ["s"], ["e4"])
    assert ids("alarm") == ["e5", "e2"]
    assert ids("", limit=2, offset=1) == ["z", "e5"]


def run_script(tmp_path, source):
    (tmp_path / "script.py").write_text(source)
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_script_needs_no_main_guard_and_leaves_nothing_on_disk(kernels, tmp_path):
    source = f"""
from sluice.engine import Engine
print("started")
engine = Engine()
engine.learn({ZORBLAT!r})
engine.rebuild()
print(engine.status().crf_version)
"""
    assert run_script(tmp_path, source) == "started\n1\n"
    assert [path.name for path in tmp_path.iterdir()] == ["script.py"]


def test_parsing_imports_neither_river_nor_crfsuite(open_engine, tmp_path):
    with open_engine(tmp_path / "state") as engine:
        engine.learn(ZORBLAT)
        engine.export(tmp_path / "model.sluice")
    source = """
import sys
from sluice.engine import Snapshot
print([Snapshot.load(model).parse("hi").version for model in ("model.sluice", "state")])
print({"river", "pycrfsuite"} & set(sys.modules))
"""
    assert run_script(tmp_path, source) == "[1, 1]\nset()\n"
