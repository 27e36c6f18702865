"""The benchmarks' own logic: a wrong measure would mislead as much as a wrong model."""

import gzip
import json
import random
import subprocess
import sys

import pytest

from benchmarks import (
    accuracy,
    accuracy_noise,
    accuracy_probes,
    accuracy_segments,
    corpora,
    figures,
    meter,
    synthetic,
)
from benchmarks.figures import Figure, Options
from sluice.engine.evaluation import noise
from sluice.engine.schema.results import IntentScore, Result, SlotValue
from sluice.engine.schema.validation import read_message

HOME = [
    read_message(json.loads(line))
    for line in (corpora.CHECKOUT / "examples" / "home.jsonl").read_bytes().splitlines()
]


def test_the_first_rows_are_those_of_the_published_shuffle():
    expected = list(range(50))
    random.Random(0).shuffle(expected)
    assert corpora.first(range(50), 7) == expected[:7]


def test_dev_mode_holds_out_training_rows_and_needs_no_test_split(tmp_path, monkeypatch):
    monkeypatch.setattr(corpora, "FOLDER", tmp_path)
    (tmp_path / "tiny").mkdir()
    lines = "".join(json.dumps({"text": str(n), "intent": "a"}) + "\n" for n in range(30))
    corpora.path("tiny", "train").write_bytes(gzip.compress(lines.encode()))
    train, test = corpora.train_and_test("tiny", dev=True)
    assert (len(train), len(test), len({*train, *test})) == (27, 3, 30)


def test_the_meter_counts_a_commands_children_but_not_its_caller():
    ballast = b"x" * 400_000_000
    child = "import time\nheld = b'x' * 100_000_000\nwhile time.process_time() < 0.3: pass"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    cost = meter.run(sys.executable, "-c", parent)
    assert cost.cpu_seconds >= 0.3
    assert 100 < cost.peak_megabytes < len(ballast) / 2e6
    with pytest.raises(RuntimeError, match="out of tea"):
        meter.run(sys.executable, "-c", "raise SystemExit('out of ' + 'tea')")


def test_recombined_examples_are_distinct_and_their_spans_hold_values():
    made = synthetic.recombined(HOME, 2000)
    assert len({row.text for row in made}) == 2000
    rooms = {row.text[s.start : s.end] for row in HOME for s in row.slots if s.slot == "room"}
    found = [row.text[s.start : s.end] for row in made for s in row.slots if s.slot == "room"]
    assert all(value in rooms or (value.isalpha() and len(value) == 8) for value in found)


def test_split_intents_are_the_same_for_training_and_test_rows():
    train, test = (synthetic.split_intents(rows, 40) for rows in (HOME * 10, HOME[:100]))
    assert len({row.intent for row in train}) == 40
    assert {row.intent for row in test} <= {row.intent for row in train}


def test_a_missed_target_is_marked():
    assert Figure("", 19, at_least=20).target() == "≥ 20, missed"
    assert Figure("", 4.1, at_most=4).target() == "≤ 4, missed"
    assert Figure("", 4, at_most=4).target() == "≤ 4"


def test_a_failing_measure_costs_no_other(capsys):
    measures = {"broken": lambda _: [1 / 0], "sound": lambda _: [Figure("one", 1)]}
    assert figures.run_each(measures, Options()) == {"sound": [Figure("one", 1)]}
    assert "ZeroDivisionError" in capsys.readouterr().err


def test_a_measures_parts_are_joined_unless_one_failed():
    one, two = Figure("one", 1), Figure("two", 2)
    groups = [dict.fromkeys(["sound", "broken"])] * 2
    parts = [{"sound": [one]}, {"sound": [two], "broken": [two]}]
    assert accuracy.joined(groups, parts) == {"sound": [one, two]}


def test_every_kind_of_noise_is_in_the_table_of_targets():
    assert list(accuracy_noise.MOST_POINTS_LOST) == list(noise.KINDS)


def test_a_probe_needs_its_intent_decided_and_exactly_the_slots_that_it_gives():
    go = IntentScore("go", 0.9)
    answer = Result(None, 0, "oslo", go, [go], [SlotValue("to", "Oslo", 0, 4, 0.9, [])], [])
    assert accuracy_probes.passes({"intent": "go"}, answer)
    assert accuracy_probes.passes({"intent": "go", "slots": [["to", "Oslo"]]}, answer)
    assert not accuracy_probes.passes({"intent": "go", "slots": [["to", "oslo"]]}, answer)
    assert not accuracy_probes.passes({"intent": "go", "slots": []}, answer)
    assert not accuracy_probes.passes({"intent": "go"}, Result(None, 0, "", None, [go], [], []))


def test_a_sentence_of_several_requests_needs_every_intent_and_span():
    genre, city = {"slot": "genre", "start": 5, "end": 9}, {"slot": "city", "start": 21, "end": 25}
    play = {"intent": {"name": "play"}, "slots": [genre]}
    fly = {"intent": {"name": "fly"}, "slots": [city]}
    both = {"slots": [genre, city], "meta": {"intents": ["fly", "play"]}}
    is_whole = accuracy_segments.is_whole
    assert is_whole(both, play | {"segments": [play, fly]})
    assert not is_whole(both, play | {"slots": [genre, city]})
    assert not is_whole(both, play | {"segments": [play, fly | {"slots": [city | {"end": 24}]}]})
    single = {"slots": [genre], "meta": {"intents": ["play"]}}
    assert is_whole(single, play)
    assert not is_whole(single, play | {"intent": None})


@pytest.mark.skipif(not corpora.available(), reason=corpora.MISSING)
@pytest.mark.parametrize(
    ("module", "arguments"),
    [
        ("accuracy", ["snips", "hdpsm-paper", "dstc2-run"]),
        ("accuracy", ["robustness", "segments", "probes"]),
        ("speed", ["parse", "--without=spacy", "--without=rasa", "--without=vw"]),
    ],
)
def test_a_quick_run_saves_its_results(module, arguments, tmp_path):
    command = [sys.executable, "-m", f"benchmarks.{module}", "--quick", "--out", tmp_path]
    done = subprocess.run([*command, *arguments], cwd=corpora.CHECKOUT, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    results = json.loads((tmp_path / f"{module}.json").read_bytes())["results"]
    assert results[arguments[0]][0]["name"] in (tmp_path / f"{module}.md").read_text("utf-8")
