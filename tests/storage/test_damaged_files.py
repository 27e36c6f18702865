"""A damaged or newer file is refused by name."""

import shutil
import sqlite3
from contextlib import closing, suppress

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sluice.engine import Engine, Snapshot, StateError
from sluice.engine.storage.status import read_status
from sluice.state import container
from tests.stored import FOLDER
from tests.support import ZORBLAT, answers, labelled


@pytest.fixture
def state(open_engine, tmp_path):
    with open_engine(tmp_path / "state") as engine:
        engine.learn_many([*labelled(30), ZORBLAT])
        engine.rebuild()
        engine.export(tmp_path / "model.sluice")
    return tmp_path / "state"


def set_format(path, version):
    path.write_bytes(msgpack.packb(msgpack.unpackb(path.read_bytes()) | {"format": version}))


def flip_a_byte(path, place=0.5):
    data = bytearray(path.read_bytes())
    data[int(len(data) * place)] ^= 1
    path.write_bytes(data)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-1000])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: set_format(path, 99), f"version 99.*version {container.MODEL_FORMAT}"),
        (flip_a_byte, "checksum"),
        (cut_short, "checksum"),
        (lambda path: path.write_text('{"text": "hi"}'), "not a Sluice snapshot"),
        (lambda path: path.unlink(), "cannot be read"),
    ],
)
@pytest.mark.parametrize("read", [Snapshot.load, read_status])
def test_a_bad_snapshot_is_refused_by_name(state, spoil, message, read):
    spoil(state.parent / "model.sluice")
    with pytest.raises(StateError, match=f"model.sluice: .*{message}"):
        read(state.parent / "model.sluice")


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.integers(0, 80), st.binary(max_size=12))
def test_any_header_gives_a_snapshot_or_a_state_error(kernels, place, noise):
    data = (FOLDER / "journal-1-model-1" / "model.sluice").read_bytes()
    with suppress(StateError):
        Snapshot.from_bytes(data[:place] + noise + data[place + len(noise) :])
        assert data[place:].startswith(noise)


@pytest.mark.parametrize(
    "spoil",
    [lambda path: set_format(path, 0), flip_a_byte, cut_short, lambda path: path.unlink()],
    ids=["no format", "flipped", "short", "missing"],
)
def test_without_a_usable_checkpoint_the_journal_gives_the_same_model(open_engine, state, spoil):
    expected = answers(Snapshot.load(state))
    spoil(state / "checkpoint.msgpack")
    assert answers(Snapshot.load(state)) == expected
    with open_engine(state) as engine:
        assert answers(engine) == expected
    container.unpack("checkpoint", (state / "checkpoint.msgpack").read_bytes(), "the new one")


def test_a_checkpoint_of_another_journal_is_not_believed(open_engine, state, tmp_path):
    with open_engine(tmp_path / "other") as other:
        other.learn({"text": "hi", "intent": "stranger"})
    shutil.copy(tmp_path / "other" / "checkpoint.msgpack", state)
    assert sorted(open_engine(state).labels()["intents"]) == ["alarm", "order", "play", "weather"]


def run_sql(state, statement):
    with closing(sqlite3.connect(state / "journal.sqlite")) as database, database:
        database.execute(statement)


def garble_an_example(state):
    run_sql(state, "UPDATE changes SET body = replace(body, 'zorblat', 'zorblot')")
    (state / "checkpoint.msgpack").unlink()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda state: set_format(state / "checkpoint.msgpack", 99), "checkpoint.*version 99"),
        (lambda state: run_sql(state, "PRAGMA user_version = 99"), "journal.*version 99.*version"),
        (lambda state: (state / "journal.sqlite").write_text("junk" * 999), "journal.*damaged"),
        (lambda state: (state / "journal.sqlite").write_text(""), "journal.*empty"),
        (lambda state: (state / "journal.sqlite").unlink(), "journal.sqlite"),
        (garble_an_example, "journal.*checksum of change 31"),
    ],
)
@pytest.mark.parametrize("read", [Engine, Snapshot.load])
def test_a_bad_state_folder_is_refused_by_name(state, spoil, message, read):
    spoil(state)
    for _ in range(2):  # The first refusal must not keep the lock, or change anything.
        with pytest.raises(StateError, match=message):
            read(state)


def test_an_export_cannot_overwrite_the_journal(state):
    with pytest.raises(StateError, match="part of a state folder"):
        Snapshot.load(state).save(state / "journal.sqlite")
