"""Learning an edited dataset again applies only the edits."""

import shutil

import pytest

from sluice.connectors.cli.endpoints import Reading, open_source
from sluice.engine.streaming.loop import Loop
from tests.support import ListSink, answers

ROWS = ["play jazz,play", "stop it,stop", "next song,skip"]


def learn(engine, path, rows=None, *, prune=False):
    if rows is not None:
        path.parent.mkdir(exist_ok=True)
        path.write_text("\n".join(["text,intent", *rows]))
    source = open_source(str(path), Reading(prune=prune), engine.files)
    loop = Loop(engine, [source], ListSink())
    loop.run()
    return dict(loop.tally + source.tally)


def held(engine):
    return {example.text: example.intent for example in engine.archive.search()}


@pytest.fixture
def engine(open_engine, tmp_path):
    engine = open_engine()
    assert learn(engine, tmp_path / "a.csv", ROWS) == {"learnt": 3}
    return engine


def test_unchanged_rows_leave_corrections_and_retractions_standing(engine, tmp_path):
    [play], [stop] = engine.archive.search("jazz"), engine.archive.search("stop it")
    engine.learn_many([{"id": play.id, "amend": True, "intent": "music"}, {"retract": stop.id}])
    edited = ["louder,volume", "next song,next", *ROWS[:2]]
    assert learn(engine, tmp_path / "a.csv", edited) == {"learnt": 1, "replaced": 1, "unchanged": 2}
    assert held(engine) == {"play jazz": "music", "next song": "next", "louder": "volume"}


def test_gone_rows_are_counted_and_retracted_only_by_prune(engine, tmp_path):
    path = tmp_path / "a.csv"
    for _ in range(2):
        assert learn(engine, path, ROWS[:2]) == {"unchanged": 2, "gone": 1}
    assert learn(engine, path, prune=True) == {"unchanged": 2, "retracted": 1}
    assert learn(engine, path, ROWS) == {"unchanged": 2, "learnt": 1}


@pytest.mark.parametrize("rows", [[ROWS[0], "x" * 9000 + ",stop"], ["play jazz,"]])
def test_a_file_with_a_bad_row_or_no_label_prunes_nothing(engine, tmp_path, rows):
    learn(engine, tmp_path / "a.csv", rows, prune=True)
    assert len(held(engine)) == 3


def test_ids_are_scoped_to_their_file(engine, tmp_path):
    assert learn(engine, tmp_path / "other" / "a.csv", ROWS[:1], prune=True) == {"learnt": 1}
    assert engine.status().examples == 4


def test_a_project_that_moves_with_its_state_is_still_known(open_engine, tmp_path):
    with open_engine(tmp_path / "old" / "state") as engine:
        learn(engine, tmp_path / "old" / "a.csv", ROWS)
    new = tmp_path / "new"
    shutil.move(tmp_path / "old", new)
    assert learn(open_engine(new / "state"), new / "a.csv") == {"unchanged": 3}


def lookup(path, *teas):
    listed = "".join(f"    - {tea}\n" for tea in teas)
    path.write_text(
        "nlu:\n- intent: order\n  examples: |\n    - a cup of [mint](tea)\n"
        f"- lookup: tea\n  examples: |\n{listed}"
    )
    return path


def test_only_new_values_are_supplied_and_pruned_ones_never_were(open_engine, tmp_path):
    engine, path = open_engine(), tmp_path / "nlu.yml"
    assert learn(engine, lookup(path, "oolong", "zorblat"))["new values"] == 2
    assert "new values" not in learn(engine, path)
    assert engine.status().version == 2
    assert learn(engine, lookup(path, "oolong"))["gone values"] == 1
    assert learn(engine, path, prune=True)["pruned values"] == 1
    fresh = open_engine()
    learn(fresh, path)
    fresh.rebuild()
    assert answers(engine.snapshot(exact=True)) == answers(fresh)
    assert b"zorblat" not in engine.snapshot().to_bytes()

    engine.learn({"remove_values": {"tea": ["oolong"]}})
    assert learn(engine, lookup(path, "oolong", "sencha"))["new values"] == 1


def test_a_dataset_is_learnt_once_whichever_of_its_files_is_named(open_engine, tmp_path):
    (tmp_path / "talk.trn").write_text("a.wav => thank you\n")
    (tmp_path / "talk.sem").write_text("a.wav => thankyou()\n")
    engine = open_engine()
    assert learn(engine, tmp_path / "talk.trn") == {"learnt": 1}
    assert learn(engine, tmp_path / "talk.sem") == {"unchanged": 1}
