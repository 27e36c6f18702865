"""What users stored with any release opens whole, and the work carries on from it."""

import hashlib
from datetime import timedelta

import pytest

from sluice.engine import Snapshot
from sluice.engine.serving.feeds import RegistryFeed
from sluice.state.registry.index import Registry
from tests.stored import (
    FOLDER,
    assert_answers_as_recorded,
    assert_no_less_accurate,
    copy_of,
    each_release,
)
from tests.support import ZORBLAT, append, batch, from_lines, wait_until


def test_no_released_file_has_changed():
    listed = [line.split() for line in (FOLDER / "SHA256SUMS").read_text().splitlines()]
    files = [path for path in FOLDER.glob("*-*/**/*") if path.is_file()]
    found = {str(p.relative_to(FOLDER)): hashlib.sha256(p.read_bytes()).hexdigest() for p in files}
    assert found == {name: digest for digest, name in listed}


def test_the_first_fixture_answers_as_it_did(open_engine, tmp_path, caplog):
    stored = copy_of(FOLDER / "journal-1-model-1", tmp_path)
    assert_answers_as_recorded(Snapshot.load(stored / "model.sluice"), stored / "answers.jsonl")
    engine = open_engine(stored / "state")
    status = engine.status()
    assert (status.version, status.examples, status.rejected) == (30, 26, 1)
    assert engine.positions() == {"stream": [1, 2]}
    assert_no_less_accurate(engine, stored / "answers.jsonl")
    assert not caplog.records
    assert engine.learn({"id": "kept", "amend": True, "intent": "replay"}).effect == "learnt"


@each_release
def test_a_snapshot_keeps_its_answers_labels_values_and_pins(kernels, release):
    snapshot = Snapshot.load(release / "model.sluice")
    assert_answers_as_recorded(snapshot, release / "model-answers.jsonl")
    held = from_lines((release / "state-examples.jsonl").read_text())
    labels = snapshot.labels()
    assert set(labels["intents"]) == {row["intent"] for row in held if "intent" in row}
    assert set(labels["slots"]) == {slot["slot"] for row in held for slot in row.get("slots", ())}
    assert [slot.value for slot in snapshot.parse("lights on in the lounge").slots] == [
        "living room"
    ]
    assert "the old mill" not in [s.value for s in snapshot.parse("taxi to the old mill").slots]
    pinned = snapshot.parse("Make it cosy!")
    assert (pinned.intent.p, pinned.slots[0].value) == (1, "23")


@each_release
@pytest.mark.parametrize(("state", "answers"), [("state", "model"), ("killed", "killed")])
def test_a_state_folder_is_whole_before_and_after_a_learner_opens_it(
    sluice, open_engine, tmp_path, caplog, release, state, answers
):
    folder, answers = copy_of(release, tmp_path) / state, release / f"{answers}-answers.jsonl"
    held = from_lines((release / f"{state}-examples.jsonl").read_text())
    # The killed learner's checkpoint is behind its journal, so its model has to be relearnt.
    check = assert_answers_as_recorded if state == "state" else assert_no_less_accurate
    check(Snapshot.load(folder), answers)
    assert from_lines(sluice("examples", state).stdout) == held
    assert (folder / "journal.sqlite").read_bytes() == (
        release / state / "journal.sqlite"
    ).read_bytes()

    with open_engine(folder) as engine:
        assert_no_less_accurate(engine, answers)
        assert [rejection.id for rejection in engine.archive.rejections()] == ["bad"]
    assert_no_less_accurate(Snapshot.load(folder), answers)
    assert from_lines(sluice("examples", state).stdout) == held
    assert not caplog.records


@each_release
def test_kept_requests_and_waiting_amendments_are_still_joined(open_engine, tmp_path, release):
    engine = open_engine(copy_of(release, tmp_path) / "state", keep_requests=timedelta(days=1))
    queue = [item.request for item in engine.archive.least_certain()]
    assert [(request.id, request.text) for request in queue] == [
        ("kept", None),
        (None, "Defrost the freezer."),
    ]
    engine.learn({"id": "kept", "amend": True, "acts": ['inform(room="cellar")']})
    engine.process(batch({"id": "early", "text": "call me a cab"}))
    assert engine.archive.example("kept").nbest == queue[0].nbest
    assert engine.archive.example("early").intent == "order_taxi"


@each_release
def test_a_dataset_and_a_file_are_read_on_from_their_positions(sluice, tmp_path, release):
    dataset = copy_of(release, tmp_path) / "nlu.yml"
    dataset.write_text(dataset.read_text().replace("I need a cab", "I want a cab"))
    append(tmp_path / "examples.jsonl", ZORBLAT)
    said = sluice("learn", "nlu.yml", "examples.jsonl", "--state", "state", "--prune").stderr
    assert "nlu.yml: 1 example learnt, 1 example retracted, 2 rows unchanged." in said
    assert "examples.jsonl: 1 example learnt, 145 rows unchanged." in said


@each_release
def test_a_log_that_has_rotated_since_is_followed_on(start_sluice, tmp_path, release):
    log = copy_of(release, tmp_path) / "turns.jsonl"
    append(log, {"id": "old file", "text": "hi"}).rename(tmp_path / "turns.jsonl.1")
    append(log, {"id": "new file", "text": "hi"})
    start_sluice("run", log, "--follow", "--state", "state", "--out", "out.jsonl")
    out = tmp_path / "out.jsonl"
    wait_until(lambda: out.exists() and "new file" in out.read_text())
    assert [result["id"] for result in from_lines(out.read_text())] == ["old file", "new file"]


@each_release
def test_a_registry_keeps_its_rollback_and_takes_new_snapshots(sluice, tmp_path, release):
    registry = Registry(str(copy_of(release, tmp_path) / "registry"))
    append(tmp_path / "examples.jsonl", ZORBLAT)
    sluice("learn", "examples.jsonl", "--state", "state", "--publish", "registry")
    listing = registry.listing()
    assert ([entry.number for entry in listing.snapshots], listing.served.number) == (
        [1, 2, 3, 4],
        2,
    )
    assert_answers_as_recorded(RegistryFeed(registry).newer(), release / "registry-answers.jsonl")
    registry.roll_back(3)
    assert_answers_as_recorded(RegistryFeed(registry).newer(), release / "model-answers.jsonl")
    registry.release()
    assert "order" in RegistryFeed(registry).newer().labels()["intents"]
