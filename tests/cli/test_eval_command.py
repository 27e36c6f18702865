import json
import re
from pathlib import Path
from unittest.mock import Mock

import pytest
from typer.testing import CliRunner

from sluice.connectors.cli import app
from sluice.connectors.cli.eval import tables
from sluice.engine import Engine
from sluice.engine.evaluation import noise, protocols
from sluice.engine.evaluation.report import NoisyReport
from sluice.engine.evaluation.scorecard import score
from sluice.engine.schema.messages import Example
from sluice.engine.schema.results import IntentScore, Result
from sluice.state.errors import SluiceError
from tests.support import append

EXAMPLES = Path(__file__).parents[2] / "examples"
TRAIN, TEST = EXAMPLES / "home.jsonl", EXAMPLES / "home-test.jsonl"


def invoke(*arguments):
    return CliRunner().invoke(app, ["eval", *map(str, arguments)], catch_exceptions=False)


def evaluate(*arguments):
    done = invoke(*arguments)
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout)


def rows(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def test_held_out_scores_with_a_curve_and_the_mistakes(tmp_path):
    plot, mistakes = tmp_path / "curve.png", tmp_path / "mistakes.jsonl"
    report = evaluate(TRAIN, "--test", TEST, "--plot", plot, "--mistakes", mistakes)
    assert (report["method"], report["examples"], report["items"]) == ("held-out", 32, None)
    assert report["intents"]["labels"]["set_timer"]["support"] == 4
    frames = [point["scores"]["frame accuracy"] for point in report["curve"]]
    assert [point["learnt"] for point in report["curve"]] == [25, 50, 100, 206]
    assert frames[0] < frames[-1] == report["frames"]["accuracy"]
    assert plot.read_bytes().startswith(b"\x89PNG")
    assert len(rows(mistakes)) == round(32 * (1 - report["decided"]["frames"]["accuracy"]))
    assert all(row["result"]["text"] == row["text"] for row in rows(mistakes))


def test_an_abstention_with_the_right_top_guess_is_a_listed_mistake(tmp_path):
    train, test, mistakes = (tmp_path / f"{name}.jsonl" for name in ("train", "test", "mistakes"))
    # With one intent, the top guess is right whatever the words.
    greetings = [{"text": text, "intent": "greet"} for text in ("hello there", "good morning")]
    append(train, *greetings, {"text": "sell my shares", "out_of_scope": True})
    append(test, greetings[0], {"text": "sell my shares", "intent": "greet"})
    report = evaluate(train, "--test", test, "--mistakes", mistakes)
    assert report["intents"]["accuracy"] == 1
    assert report["decided"] == {"intents": {"accuracy": 0.5, "examples": 2}, "frames": None}
    [row] = rows(mistakes)
    assert (row["text"], row["result"]["intent"]) == ("sell my shares", None)


def test_the_curve_draws_every_headline(tmp_path):
    evaluate(TEST, "--stream", "--plot", tmp_path / "curve.svg")
    drawn = re.findall(r"<!-- (.*): [\d.]+% at the end", (tmp_path / "curve.svg").read_text())
    plain = ["intent accuracy", "slot F1", "frame accuracy"]
    assert drawn == [*plain, "decided intent accuracy", "decided frame accuracy"]


def test_a_saved_model_scores_as_its_training_files_do(tmp_path):
    with Engine() as engine:
        for row in rows(TRAIN):
            engine.learn(row)
        engine.rebuild()
        engine.export(tmp_path / "model.sluice")
    saved = evaluate(TEST, "--model", tmp_path / "model.sluice", "--robustness")
    assert saved == {**evaluate(TRAIN, "--test", TEST, "--robustness"), "method": "saved model"}


@pytest.mark.parametrize("way", [["--test", TEST], ["--folds", 2], ["--stream"]])
def test_robustness_adds_each_kind_of_noise_and_changes_no_other_figure(way):
    report = evaluate(TEST, *way, "--robustness")
    noisy = report.pop("robustness")
    assert report == evaluate(TEST, *way)
    assert list(noisy) == ["plain", *noise.KINDS]
    assert noisy["plain"]["scores"]["frame accuracy"] == report["frames"]["accuracy"]
    assert (noisy["plain"]["changed"], noisy["courtesy at end"]["changed"]) == (0, 32)


def test_noise_reaches_the_parser_and_no_model_is_trained_for_it(tmp_path, monkeypatch):
    # Here alone the noise changes the meaning, so that every model must lose by it.
    pinned = [{"text": text, "intent": text, "pin": True} for text in ("form", "from", "fomr")]
    train, test = append(tmp_path / "a.jsonl", *pinned), append(tmp_path / "b.jsonl", pinned[0])
    monkeypatch.setattr(protocols, "train", trains := Mock(wraps=protocols.train))
    noisy = evaluate(train, "--test", test, "--robustness")["robustness"]
    right, wrong = ({"intent accuracy": n, "decided intent accuracy": n} for n in (1, 0))
    assert noisy["letters swapped"] == {"changed": 1, "scores": wrong}
    assert noisy["all capitals"] == {"changed": 1, "scores": right}
    assert noisy["numbers respelt"] == {"changed": 0, "scores": right}
    assert trains.call_count == 1


def test_the_robustness_table_fits_every_score_in_80_columns(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    example, greet = Example("hi", intent="greet", slots=(), acts=()), IntentScore("greet", 0.9)
    plain, noisy = (
        score([(example, Result(None, 0, "hi", decision, [greet], [], []))])
        for decision in (greet, None)
    )
    tables.show_robustness(plain, {"hesitation at start": NoisyReport(1200, noisy)})
    shown = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "Noise Changed Intent F1 Frame F1 intent frame" in shown
    assert "plain 100.0% 0.0% 100.0% 0.0% 100.0% 100.0%" in shown
    assert "hesitation at start 1,200 100.0% 0.0% 100.0% 0.0% 0.0% 0.0%" in shown


@pytest.mark.parametrize(
    ("flags", "method"),
    [([], "5-fold"), (["--folds", 2], "2-fold"), (["--stream"], "parse-then-learn")],
)
def test_folds_and_streams_score_every_example(flags, method):
    report = evaluate(EXAMPLES / "replies.jsonl", *flags)
    assert (report["method"], report["examples"], report["intents"]) == (method, 44, None)
    assert 0.3 < report["items"]["f1"] < 1


def test_each_slot_option_changes_the_model_that_is_scored():
    variants = [
        [],
        ["--ranking", "crf"],
        ["--ranking", "crf", "--features", "paper"],
        ["--ranking", "hdpsm", "--candidates", 2],
        ["--ranking", "hdpsm", "--candidates", 300],
    ]
    slots = [str(evaluate(TEST, "--test", TRAIN, *flags)["slots"]) for flags in variants]
    assert len(set(slots)) == len(variants)


def test_test_examples_that_were_learnt_are_pointed_out_and_can_be_left_out():
    arguments = [TEST, "--test", TRAIN, "--test", TEST]
    assert "32 of 238 test examples are also in training" in invoke(*arguments).stderr
    assert evaluate(*arguments, "--unseen")["examples"] == 206


def test_a_bad_line_is_named_and_costs_no_other(sluice, tmp_path):
    file = tmp_path / "rows.jsonl"
    file.write_bytes(b'{"text": 7, "intent": "a"}\n{"text": "no label"}\n' + TEST.read_bytes())
    done = sluice("eval", file, "--stream", status=1)
    assert json.loads(done.stdout)["examples"] == 32
    assert "rows.jsonl:1: text" in done.stderr
    assert "1 unlabelled row" in done.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--stream", "--folds", 3], "give one"),
        (["--stream", "--unseen"], "not with --stream"),
        (["--model", "m", "--unseen"], "need the training files"),
        (["--mistakes", "rows.jsonl"], "also an input"),
        (["--plot", "nowhere/curve.png"], "a folder that exists"),
    ],
)
def test_options_that_do_not_fit_are_refused(flags, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rows.jsonl").write_bytes(TEST.read_bytes())
    done = invoke("rows.jsonl", *flags)
    assert done.exit_code == 2
    assert message in done.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--folds", 33], "32 examples cannot fill 33 folds"),
        (["--test", TEST, "--unseen"], "drop --unseen"),
        (["--plot", "curve.doc"], "end the name in .png"),
    ],
)
def test_a_job_that_cannot_be_done_says_why(flags, message):
    with pytest.raises(SluiceError, match=message):
        invoke(TEST, *flags)


def test_labels_stay_text_in_the_tables(capsys):
    examples = [Example("hi", intent="[red]greet[/x]"), Example("zzz", out_of_scope=True)]
    tables.show(score(protocols.held_out([(examples, examples)])), "held-out")
    shown = capsys.readouterr().out
    assert "[red]greet[/x]" in shown
    assert re.search(r"Decided intents +100.0%", shown)
    assert "Abstained on 100.0% of 1 out-of-scope example" in shown


def test_datasets_that_share_ids_keep_all_their_rows(tmp_path):
    for intent in ("play", "stop"):
        lines = [f"{number},{intent} track {number},{intent}\n" for number in range(3)]
        (tmp_path / f"{intent}.csv").write_text("".join(["id,text,intent\n", *lines]))
    assert evaluate(*tmp_path.glob("*.csv"), "--stream")["examples"] == 6
