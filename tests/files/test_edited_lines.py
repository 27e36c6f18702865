"""A JSON Lines file can be edited like a dataset, and both stay known in a copy."""

import shutil

import pytest

from sluice.connectors.cli.endpoints import Reading, open_source
from sluice.engine.schema.messages import to_wire
from sluice.engine.storage.changelog import contents
from sluice.engine.streaming.loop import Loop
from sluice.state.folder import StateFolder
from tests.stored import RELEASES, copy_of
from tests.support import ListSink, append, as_lines, from_lines

TEXTS = {"play jazz": "play", "stop it": "stop", "next snog": "skip"}


def rows(ids):
    return [
        {"text": text, "intent": intent} | ({"id": intent} if ids else {})
        for text, intent in TEXTS.items()
    ]


def learn(engine, path, messages=None, *, prune=False):
    if messages is not None:
        path.parent.mkdir(exist_ok=True)
        table = "\n".join(
            ["text,intent", *(f"{m.get('text')},{m.get('intent')}" for m in messages)]
        )
        path.write_text(table if path.suffix == ".csv" else as_lines(messages))
    source = open_source(str(path), Reading(prune=prune), engine.files)
    loop = Loop(engine, [source], ListSink())
    loop.run()
    return dict(loop.tally + source.tally)


def held(engine):
    return sorted((each.text, each.intent, each.pin) for each in engine.archive.search(limit=999))


def correct(engine):
    [play], [stop] = engine.archive.search("jazz"), engine.archive.search("stop it")
    amendment = {"id": play.id, "amend": True, "intent": "music", "pin": True}
    engine.learn_many([amendment, {"retract": stop.id}])


@pytest.mark.parametrize("ids", [True, False])
def test_only_the_edited_row_changes(open_engine, tmp_path, ids):
    engine, path, lines = open_engine(), tmp_path / "a.jsonl", rows(ids)
    learn(engine, path, lines)
    correct(engine)
    lines[2]["intent"] = "next"
    assert learn(engine, path, lines) == {"unchanged": 2, "replaced": 1}
    lines[2]["text"] = "next song"
    done = learn(engine, path, lines)
    assert done == {"unchanged": 2} | ({"replaced": 1} if ids else {"learnt": 1, "gone": 1})
    learn(engine, path, prune=True)
    assert held(engine) == [("next song", "next", False), ("play jazz", "music", True)]


def test_each_repeat_of_a_row_counts_once(open_engine, tmp_path):
    engine, path, yes = open_engine(), tmp_path / "a.jsonl", {"text": "yes", "intent": "agree"}
    learn(engine, path, [yes, yes])
    assert learn(engine, append(path, yes)) == {"learnt": 1}
    assert learn(engine, path, [*rows(False), *[yes] * 4]) == {"learnt": 4, "unchanged": 3}


def test_a_rereading_that_is_cut_short_doubles_nothing(open_engine, tmp_path):
    path = tmp_path / "a.jsonl"
    lines = [{"text": f"say {n % 40}", "intent": "say", "note": "x" * 2000} for n in range(90)]
    with open_engine(tmp_path / "state") as engine:
        learn(engine, path, lines)
        path.write_text(as_lines(lines[::-1]))
        source = open_source(str(path), Reading(), engine.files)
        source.open(engine.positions())
        assert 0 < len(engine.process(source.poll(0))) < 90
        source.close()
    learn(engine := open_engine(tmp_path / "state"), path)
    assert engine.status().version == 90


def test_the_files_own_amendments_follow_an_edited_row(open_engine, tmp_path):
    engine, path = open_engine(), tmp_path / "a.jsonl"
    lines = [rows(True)[2], {"id": "skip", "amend": True, "intent": "next"}]
    learn(engine, path, lines)
    learn(engine, path, [lines[0] | {"text": "next song"}, lines[1]])
    assert held(engine) == [("next song", "next", False)]


def test_a_bad_row_stops_pruning_however_often_it_is_tried(open_engine, tmp_path):
    engine, path = open_engine(), tmp_path / "a.jsonl"
    learn(engine, path, rows(True))
    for lines in ([{"text": 5, "intent": "play"}, *rows(True)[1:]], None):
        learn(engine, path, lines, prune=True)
    assert len(held(engine)) == 3


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_a_copied_project_knows_its_files(open_engine, tmp_path, name):
    old, new = tmp_path / "old", tmp_path / "new"
    with open_engine(old / "state") as engine:
        learn(engine, old / name, rows(False))
    engine = open_engine(shutil.copytree(old, new) / "state")
    learn(engine, old / name)
    assert learn(engine, new / name, rows(False)[:2], prune=True) == {
        "unchanged": 2,
        "retracted": 1,
    }


@pytest.mark.parametrize(("name", "ids"), [("a.csv", 0), ("a.jsonl", 0), ("a.jsonl", 1)])
def test_corrections_stand_in_a_copy_of_a_copy(open_engine, sluice, tmp_path, name, ids):
    engine = open_engine(tmp_path / "a")
    learn(engine, tmp_path / name, rows(ids))
    assert len(list(contents(StateFolder(tmp_path / "a")))) == 3
    correct(engine)
    (copy := open_engine(tmp_path / "b")).learn_many(from_lines(sluice("examples", "a").stdout))
    (last := open_engine()).learn_many(map(to_wire, contents(StateFolder(tmp_path / "b"))))
    for each in (copy, last):
        assert learn(each, tmp_path / name) == {"unchanged": 3}
        assert held(each) == held(engine)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", '{"values": {"tea": ["mint", "sage"]}}\n'),
        ("nlu.yml", "nlu:\n- lookup: tea\n  examples: |\n    - mint\n    - sage\n"),
    ],
)
def test_a_removed_value_stays_out_of_a_copy(open_engine, tmp_path, name, text):
    engine, path = open_engine(tmp_path / "a"), tmp_path / name
    path.write_text(text)
    learn(engine, path)
    engine.learn({"remove_values": {"tea": ["sage"]}})
    (copy := open_engine()).learn_many(map(to_wire, contents(StateFolder(tmp_path / "a"))))
    learn(copy, path)
    assert copy.status().version == 2


def test_a_file_that_the_first_release_read_is_known_when_it_is_edited(open_engine, tmp_path):
    project = copy_of(RELEASES[0], tmp_path)
    engine, path = open_engine(project / "state"), project / "turns.jsonl"
    before = held(engine)
    learn(engine, path)
    path.write_text(f"\n{path.read_text()}")
    learn(engine, path)
    assert held(engine) == before


@pytest.mark.parametrize(("name", "ids"), [("a.csv", 0), ("a.jsonl", 0), ("a.jsonl", 1)])
def test_a_renamed_file_is_known_by_its_rows(open_engine, tmp_path, name, ids):
    engine, old, new = open_engine(), tmp_path / name, tmp_path / f"new-{name}"
    learn(engine, old, rows(ids))
    correct(engine)
    before = held(engine)
    learn(engine, old.rename(new), prune=True)
    assert held(engine) == before
    learn(engine, old, [{"text": "hallo", "intent": "greet"}], prune=True)
    assert held(engine) == [("hallo", "greet", False), *before]


def test_a_new_batch_is_not_taken_for_a_deleted_one_with_the_same_words(open_engine, tmp_path):
    engine = open_engine()
    learn(engine, tmp_path / "a.jsonl", rows(False)[:1] * 20 + rows(False))
    (tmp_path / "a.jsonl").unlink()
    assert learn(engine, tmp_path / "b.jsonl", rows(False), prune=True) == {"learnt": 3}


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_a_copy_tells_apart_files_of_one_name(open_engine, tmp_path, name):
    engine, en, de, fr = open_engine(tmp_path / "a"), *(tmp_path / x / name for x in "edf")
    learn(engine, de, [{"text": text, "intent": "greet"} for text in ("hallo", "servus")])
    learn(engine, en, rows(False))
    correct(engine)
    (copy := open_engine()).learn_many(map(to_wire, contents(StateFolder(tmp_path / "a"))))
    assert learn(copy, fr, [{"text": "salut", "intent": "greet"}], prune=True) == {"learnt": 1}
    assert learn(copy, en, prune=True) == {"unchanged": 3}
    assert learn(copy, de, prune=True) == {"unchanged": 2}


def test_a_row_that_moved_to_another_file_is_not_pruned(open_engine, tmp_path):
    engine, first, second = open_engine(), tmp_path / "a.jsonl", tmp_path / "b.jsonl"
    learn(engine, first, rows(True))
    learn(engine, second, rows(True)[1:], prune=True)
    learn(engine, first, rows(True)[:1], prune=True)
    assert len(held(engine)) == 3
    assert learn(engine, second, rows(True)[2:], prune=True) == {"unchanged": 1, "retracted": 1}


def edits(folder):
    return [
        wire for wire in map(to_wire, contents(StateFolder(folder))) if "learnt_from" not in wire
    ]


def test_an_edited_line_of_values_adds_only_the_new_ones(open_engine, tmp_path):
    engine, path = open_engine(tmp_path / "a"), tmp_path / "a.jsonl"
    learn(engine, path, [{"values": {"city": ["York"]}}])
    engine.learn({"remove_values": {"city": ["York"]}})
    for cities in (["York", "Leeds"], ["York", "Leeds", "Hull"]):
        learn(engine, path, [{"values": {"city": cities}}])
        assert list(edits(tmp_path / "a")[-1]["values"]["city"]) == cities[-1:]
    assert learn(engine, append(path, {"values": {"city": ["York"]}})) == {"values": 1}


def test_the_last_settings_of_an_edited_file_hold(open_engine, tmp_path):
    engine, path = open_engine(tmp_path / "a"), tmp_path / "a.jsonl"
    for first in (0.1, 0.2):
        learn(engine, path, [{"settings": {"min_confidence": p}} for p in (first, 0.9)])
        assert edits(tmp_path / "a")[-1] == {"settings": {"min_confidence": 0.9}}
    (copy := open_engine()).learn_many(map(to_wire, contents(StateFolder(tmp_path / "a"))))
    learn(copy, path)
    assert copy.status().version == len(edits(tmp_path / "a"))


A, B = ({"id": "x", "text": "stop it", "intent": intent} for intent in "ab")
TO_C, TO_D = ({"id": "x", "amend": True, "intent": intent} for intent in "cd")
PIN, RETRACT = {"id": "x", "amend": True, "pin": True}, {"retract": "x"}


@pytest.mark.parametrize("was_learnt_unpruned", [False, True])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([A, TO_C], [A]),
        ([A, RETRACT], [A]),
        ([A, B, A], [A, B]),
        ([A, B], [B]),
        ([A, B], [B, A]),
        ([A, PIN, TO_C], [A, TO_C]),
        ([A, TO_C, TO_D], [A, TO_D, TO_C]),
        ([A, TO_C, RETRACT], [A, RETRACT]),
    ],
)
def test_pruning_gives_what_a_first_reading_would(
    open_engine, tmp_path, before, after, was_learnt_unpruned
):
    engine, fresh, path = open_engine(), open_engine(), tmp_path / "a.jsonl"
    learn(engine, path, before)
    learn(fresh, path, after)
    if was_learnt_unpruned:
        learn(engine, path)
    learn(engine, path, prune=True)
    assert held(engine) == held(fresh)
    assert learn(engine, path, prune=True) == {"unchanged": len(after)}


@pytest.mark.parametrize("correction", [TO_D, RETRACT])
def test_a_later_correction_outlasts_a_pruned_amendment(open_engine, tmp_path, correction):
    engine, path = open_engine(), tmp_path / "a.jsonl"
    learn(engine, path, [A, TO_C])
    engine.learn(correction)
    before = held(engine)
    learn(engine, path, [A], prune=True)
    assert held(engine) == before


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_a_copy_knows_a_file_whose_labels_have_all_changed(open_engine, tmp_path, name):
    learn(open_engine(tmp_path / "a"), tmp_path / name, rows(False))
    (copy := open_engine()).learn_many(map(to_wire, contents(StateFolder(tmp_path / "a"))))
    relabelled = [row | {"intent": "other"} for row in rows(False)]
    assert learn(copy, tmp_path / name, relabelled) == {"replaced": 3}
