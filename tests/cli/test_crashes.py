"""Promises 2 and 3, with real processes: signals, kills, restarts and a full disk."""

import os
import random
import resource
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from benchmarks import kills
from sluice.connectors.cli.open_model import model_status
from sluice.engine import Snapshot
from sluice.engine.storage.status import read_status
from tests.support import answers, append, from_lines, labelled, wait_until


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_kills_lose_nothing_and_double_nothing(kernels, tmp_path):
    stream = kills.mixed_stream(labelled(1200), random.Random(0))
    verdict = kills.trial(kills.Files(tmp_path), stream, tmp_path / "state", kills=4)
    assert verdict == kills.Verdict(verdict.kills, 0, 0, 0, 0, 0)
    assert verdict.kills.total() == 4


def test_stopping_halfway_under_another_hash_seed_gives_the_same_model(sluice, tmp_path):
    rows = labelled(1000, ids=False)
    for seed, state, part in [
        (1, "once", rows),
        (2, "twice", rows[:500]),
        (3, "twice", rows[500:]),
    ]:
        log = append(tmp_path / f"{state}.jsonl", *part)
        sluice("learn", log, "--state", state, env=os.environ | {"PYTHONHASHSEED": str(seed)})
    once, twice = Snapshot.load(tmp_path / "once"), Snapshot.load(tmp_path / "twice")
    assert (twice.version, answers(twice)) == (1000, answers(once))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_cleanly_and_the_next_run_resumes(sluice, start_sluice, tmp_path, number):
    pairs = [(row, {"id": n, "text": "hi"}) for n, row in enumerate(labelled(3000, ids=False))]
    log = append(tmp_path / "log.jsonl", *(message for pair in pairs for message in pair))
    out, arguments = tmp_path / "out.jsonl", ("run", log, "--state", "state", "--out", "out.jsonl")
    learner = start_sluice(*arguments, "--follow")
    wait_until(lambda: out.exists() and out.stat().st_size)
    learner.send_signal(number)
    assert learner.wait() == 0
    assert (tmp_path / "state" / "checkpoint.msgpack").exists()
    sluice(*arguments)
    answered = [(result["id"], result["version"]) for result in from_lines(out.read_text())]
    assert answered == [(n, n + 1) for n in range(3000)]


@pytest.fixture
def cramped(tmp_path):
    """Options that run a command short of room in tmp_path/disk, and a function that makes room.

    It is a real file system of 1 MB where one can be mounted, and otherwise a limit on file sizes.
    """
    (disk := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "tmpfs", disk, "-o"]
    if shutil.which("mount") and subprocess.run([*mount, "size=1m"]).returncode == 0:
        yield {}, lambda: subprocess.run([*mount, "remount,size=200m"], check=True)
        subprocess.run(["umount", "--lazy", disk], check=True)
    else:
        limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (400_000, 400_000))
        yield {"preexec_fn": limit}, lambda: None


def test_a_full_disk_stops_the_learner_and_loses_nothing(sluice, cramped, tmp_path):
    (short_of_room, make_room), disk = cramped, tmp_path / "disk"
    pairs = [(row, {"id": n, "text": "hi"}) for n, row in enumerate(labelled(3000, ids=False))]
    log = append(tmp_path / "log.jsonl", *(message for pair in pairs for message in pair))
    arguments = ("run", log, "--state", "disk/state", "--out", "disk/out", "--publish", "disk/reg")
    assert "disk/" in sluice(*arguments, status=1, **short_of_room).stderr
    make_room()
    assert 0 < read_status(disk / "state").examples < 3000
    sluice(*arguments)
    assert (
        Snapshot.load(disk / "state").examples == model_status(str(disk / "reg")).examples == 3000
    )
    answered = {(row["id"], row["version"]) for row in from_lines((disk / "out").read_text())}
    assert answered == {(n, n + 1) for n in range(3000)}


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_request_whose_answer_cannot_be_written_is_answered_by_the_next_run(sluice, tmp_path):
    log = append(tmp_path / "log.jsonl", *labelled(3, ids=False), {"id": "q", "text": "hi"})
    full = sluice("run", log, "--state", "state", "--out", "/dev/full", status=1)
    assert "No space left" in full.stderr
    [result] = from_lines(sluice("run", log, "--state", "state").stdout)
    assert (result["id"], result["version"]) == ("q", 3)
