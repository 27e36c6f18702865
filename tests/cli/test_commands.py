"""The command line, as a real process."""

import json
import os
import subprocess
from datetime import timedelta

import pytest
import typer

from sluice.connectors.cli.options import duration
from sluice.connectors.cli.terminal import render
from sluice.engine import Snapshot
from sluice.engine.schema.results import IntentScore, Result, SlotValue
from sluice.engine.storage.status import read_status
from tests.support import ZORBLAT, answers, append, as_lines, from_lines, labelled, wait_until


def test_learn_export_parse_status_and_examples(sluice, tmp_path):
    rows = [{"values": {"city": ["accra"]}}, *labelled(30, ids=False), ZORBLAT, {"retract": "z"}]
    data = append(tmp_path / "data.jsonl", *rows, {"text": "unlabelled"})
    learnt = sluice("learn", data, "--state", "state")
    assert learnt.stdout == ""
    assert "31 examples learnt" in learnt.stderr
    assert "1 unlabelled row" in learnt.stderr
    assert "nothing new" in sluice("learn", data, "--state", "state").stderr

    sluice("export", "state", "model.sluice")
    [result] = from_lines(sluice("parse", "model.sluice", "weather in accra").stdout)
    assert (result["kind"], result["version"]) == ("result", 33)
    assert (result["intent"]["name"], result["slots"][0]["value"]) == ("weather", "accra")
    for model in ("state", "model.sluice"):
        status = json.loads(sluice("status", model, "--json").stdout)
        assert (status["version"], status["examples"], status["rejected"]) == (33, 30, 0)

    sluice("learn", "-", "--state", "copy", input=sluice("examples", "state").stdout)
    assert answers(Snapshot.load(tmp_path / "copy")) == answers(Snapshot.load(tmp_path / "state"))


def test_examples_reads_back_those_with_no_label_and_prune_leaves_a_stream_alone(sluice):
    rows = [ZORBLAT, {"kind": "example", "text": "unlabelled"}, {"values": {}}]
    sluice("learn", "-", "--state", "state", input=as_lines(rows))
    held = sluice("examples", "state").stdout
    copied = sluice("learn", "-", "--state", "copy", "--prune", input=held)
    assert "nothing was pruned" in copied.stderr
    assert (len(from_lines(held)), sluice("examples", "copy").stdout) == (3, held)


def test_learn_keeps_the_good_rows_and_names_the_bad(sluice, tmp_path):
    good = as_lines(labelled(2))
    (tmp_path / "a.jsonl").write_text('{"text": "hi", "slots": 3}\n' + good + "{broken\n")
    (tmp_path / "b.jsonl").write_text(good, encoding="utf-16")
    append(tmp_path / "c.jsonl", ZORBLAT)
    errors = sluice("learn", "a.jsonl", "b.jsonl", "c.jsonl", "--state", "state", status=1).stderr
    assert "a.jsonl:1: slots" in errors
    assert "a.jsonl:4: message" in errors
    assert "b.jsonl: is UTF-16" in errors
    assert read_status(tmp_path / "state").crf_version == 3
    assert "a.jsonl:4" in sluice("status", "state").stdout


def test_learn_fails_on_unlabelled_rows_alone_and_leaves_them_for_run(sluice, tmp_path):
    requests = append(tmp_path / "requests.jsonl", {"text": "hi"})
    assert "no row has a label" in sluice("learn", requests, "--state", "state", status=1).stderr
    assert len(from_lines(sluice("run", requests, "--state", "state").stdout)) == 1


def test_parse_gives_one_result_for_each_input_in_order(open_engine, sluice, tmp_path):
    engine = open_engine(tmp_path / "state")
    engine.learn_many(labelled(9))
    rows = labelled(2000)
    append(tmp_path / "in.jsonl", *rows, {"text": 5}, {"text": "last", "slots": "ignored"})
    *results, refusal, last = from_lines(
        sluice("parse", "state", "--input", "in.jsonl", status=1).stdout
    )
    assert results == [engine.parse(row).to_dict() for row in rows]
    assert (refusal["error"]["field"], last["text"]) == ("text", "last")


def test_run_answers_standard_input_as_it_comes_and_can_be_watched(sluice, start_sluice, tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    learner = start_sluice("run", "-", "--state", "state", "--keep-requests", "1h", **pipes)

    def ask(*messages):
        learner.stdin.write(as_lines(messages))
        learner.stdin.flush()
        return json.loads(learner.stdout.readline())

    assert ask({"id": 1, "text": "play jazz"})["intent"] is None
    label = {"id": 1, "amend": True, "intent": "play"}
    assert ask(label, {"text": "play jazz"})["intents"][0]["name"] == "play"
    wait_until(lambda: read_status(tmp_path / "state").answered == 2)
    assert read_status(tmp_path / "state").running
    assert "in use by another writer" in sluice("run", "-", "--state", "state", status=1).stderr
    replica = sluice("run", "-", "--model", "state", input=as_lines([ZORBLAT, {"text": "hi"}]))
    assert [result["version"] for result in from_lines(replica.stdout)] == [1]

    learner.stdin.close()
    assert learner.wait() == 0
    status = read_status(tmp_path / "state")
    assert (status.running, status.crf_version) == (False, 1)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("learn missing.jsonl --state state", 1, "missing.jsonl: cannot be read"),
        ("learn in.jsonl ./in.jsonl --state state", 1, "named twice"),
        ("run in.jsonl --state state --out ./in.jsonl", 1, "both a source and the sink"),
        ("run - --model in.jsonl --out in.jsonl", 1, "both the model and the sink"),
        ("run in.jsonl", 2, "either --state"),
        ("run in.jsonl --model m --keep-requests 1h", 2, "needs --state"),
        ("parse state", 2, "either TEXT"),
        ("status .", 1, "not a state folder"),
        ("examples state", 1, "not a state folder"),
    ],
)
def test_a_mistyped_command_is_explained_and_creates_nothing(
    sluice, tmp_path, arguments, status, message
):
    append(tmp_path / "in.jsonl", ZORBLAT)
    assert message in sluice(*arguments.split(), status=status).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["in.jsonl"]


def imported_by(sluice, *arguments):
    done = sluice(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    modules = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    return modules & {"numba", "numpy", "river", "kafka", "pycrfsuite", "starlette"}


def test_commands_import_only_what_they_need(open_engine, sluice, tmp_path):
    open_engine(tmp_path).close()
    assert imported_by(sluice, "--help") == imported_by(sluice, "status", tmp_path) == set()
    assert imported_by(sluice, "parse", tmp_path, "hi") == {"numba", "numpy"}


def test_status_shows_another_process_what_connectors_report(open_engine, sluice, tmp_path):
    engine = open_engine(tmp_path)
    engine.note("registry", "held back")
    engine.report_lag("topic[0]", 7)
    engine.tick()
    shown = sluice("status", tmp_path).stdout
    assert "held back" in shown
    assert "topic[0]: 7 records" in shown


def test_durations():
    assert duration("1h30m") == duration("5400") == timedelta(minutes=90)
    for text in ("", "0s", "-1h", "soon", "5ms"):
        with pytest.raises(typer.BadParameter):
            duration(text)


def test_a_terminal_shows_users_text_as_text():
    intent, slot = IntentScore("play", 0.9), SlotValue("genre", "jazz", 10, 14, 0.8, [])
    result = Result(None, 1, "[red]\x1b[2J jazz", intent, [intent], [slot], [])
    assert render(result).plain.splitlines() == [
        r"[red]\x1b[2J jazz",
        "  intent play  0.90",
        "  slot   genre = jazz  0.80",
    ]
