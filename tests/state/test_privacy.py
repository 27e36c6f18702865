"""A state folder holds callers' words, so it is private and keeps them no longer than it must."""

import os
import stat
from datetime import timedelta

import pytest

from tests.support import ZORBLAT, Clock, batch, files_holding


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("exists", [False, True])
def test_a_new_state_is_private(open_engine, tmp_path, exists):
    state = tmp_path / "state"
    if exists:
        state.mkdir(0o755)
    engine = open_engine(state)
    engine.learn_many([ZORBLAT, ZORBLAT | {"id": "y"}, {"retract": "y"}])
    engine.rebuild()
    assert mode(state) == (0o755 if exists else 0o700)
    assert [p.name for p in state.iterdir() if mode(p) & 0o077] == ["writer.lock"]


def test_a_replaced_file_keeps_its_mode(open_engine, tmp_path):
    engine, export = open_engine(tmp_path / "state"), tmp_path / "model.sluice"
    modes = {export: 0o600, tmp_path / "state" / "checkpoint.msgpack": 0o640}
    for id in "ab":
        engine.learn(ZORBLAT | {"id": id})
        engine.rebuild()
        engine.export(export)
        for path, wanted in modes.items() if id == "a" else ():
            path.chmod(wanted)
    assert {path: mode(path) for path in modes} == modes


def test_the_journal_is_rewritten_inside_its_own_folder(sluice, tmp_path):
    (temporary := tmp_path / "tmp").mkdir()
    os.utime(temporary, (0, 0))
    lines = [f'{{"id": {n}, "text": "x{n} {"y" * 8000}", "kind": "example"}}' for n in range(200)]
    env = os.environ | {"SQLITE_TMPDIR": str(temporary)}
    sluice("learn", "-", "--state", "s", input="\n".join([*lines, '{"retract": 0}']), env=env)
    assert temporary.stat().st_mtime == 0


@pytest.mark.parametrize(("keep", "seconds"), [(None, 7 * 86_400), (timedelta(hours=1), 3600)])
def test_rejected_messages_expire(open_engine, tmp_path, keep, seconds):
    clock = Clock()
    engine = open_engine(tmp_path, keep_requests=keep, clock=clock)
    engine.process(batch({"text": "zebrafish", "intent": []}))
    for passed, is_kept in [(seconds - 10, True), (20, False)]:
        clock.now += passed
        engine.tick()
        assert bool(files_holding(tmp_path, "zebrafish")) == is_kept
        assert (len(engine.status().rejections), engine.status().rejected) == (is_kept, 1)
