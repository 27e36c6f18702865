"""The journal's migration, and what it records of each change."""

import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import timedelta
from itertools import count

import pytest

from sluice.state.database import JOURNAL_FORMAT
from sluice.state.journal import Journal
from tests.stored import RELEASES, copy_of, each_release
from tests.support import ZORBLAT, Clock, append, batch, labelled

# Opens a journal to write, and kills itself just after its nth statement.
KILLED_AFTER = """
import os, sys
from pathlib import Path
from sluice.state.database import Database
run, left = Database.run, int(sys.argv[2])
def counted(self, *statement):
    global left
    rows, left = run(self, *statement), left - 1
    if not left:
        os.kill(os.getpid(), 9)
    return rows
Database.run = counted
Database(Path(sys.argv[1]), writable=True)
"""


def query(path, statement):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(statement).fetchall()


def contents(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("PRAGMA user_version").fetchone()[0], list(database.iterdump())


def layout(path):
    """Each table's and index's columns, however the statement that made it was spelt."""
    parts = query(path, "SELECT type, name, tbl_name FROM sqlite_master")
    return {part: query(path, f"PRAGMA {part[0]}_info({part[1]})") for part in parts}


@each_release
def test_a_migrated_journal_is_laid_out_as_a_new_one(tmp_path, release):
    paths = copy_of(release, tmp_path) / "state" / "journal.sqlite", tmp_path / "new.sqlite"
    for path in paths:
        Journal(path).close()
    assert layout(paths[0]) == layout(paths[1])
    assert contents(paths[0])[0] == contents(paths[1])[0] == JOURNAL_FORMAT


@pytest.mark.parametrize("state", ["state", "killed"])
def test_a_kill_at_any_statement_leaves_the_old_journal_or_the_new_one(tmp_path, state):
    def copy(name):
        return shutil.copytree(RELEASES[0] / state, tmp_path / name) / "journal.sqlite"

    old, migrated = contents(copy("old")), copy("new")
    Journal(migrated).close()
    new, found = contents(migrated), []
    for statements in count(1):
        path = copy(str(statements))
        ended = subprocess.run([sys.executable, "-c", KILLED_AFTER, path, str(statements)])
        if ended.returncode != -signal.SIGKILL:
            break
        found.append(contents(path))
        Journal(path).close()
        assert contents(path) == new
    assert (ended.returncode, found) == (0, [old] * (len(found) - 1) + [new])
    assert len(found) > 10


def test_each_change_has_its_time_and_source_even_once_it_is_retracted(open_engine, tmp_path):
    clock = Clock()
    engine = open_engine(tmp_path, keep_requests=timedelta(hours=1), clock=clock)
    start, early = clock.now, batch({"id": "q", "amend": True, "intent": "greet"})
    engine.process(early._replace(records=[early.records[0]._replace(source="kafka:labels")]))
    for message in (ZORBLAT, ZORBLAT, {"values": {"drink": ["tea"]}}, {"retract": "z"}):
        clock.now += 1
        engine.learn(message)
    engine.parse({"id": "q", "text": "hello"})
    engine.rebuild()
    assert query(tmp_path / "journal.sqlite", "SELECT * FROM history") == [
        (1, start + 1, "python"),
        (2, start + 3, "python"),
        (3, start + 4, "python"),
        (4, start, "kafka:labels"),
    ]


def test_each_kind_of_file_is_a_source_by_its_name(sluice, tmp_path):
    copy_of(RELEASES[0], tmp_path)
    append(tmp_path / "rows.jsonl", *labelled(1))
    sluice("learn", "rows.jsonl", "nlu.yml", "-", "--state", "new", input='{"retract": "e0"}')
    sources = query(tmp_path / "new" / "journal.sqlite", "SELECT source FROM history")
    assert sources == [("file:rows.jsonl",), *[("dataset:nlu.yml",)] * 4, ("pipe:-",)]
