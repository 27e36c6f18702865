"""The data that each release stored. See README.md here."""

import shutil
from pathlib import Path

import msgspec
import pytest

from sluice.engine.evaluation.scorecard import is_right
from sluice.engine.schema.results import Result
from sluice.engine.schema.validation import read_message
from tests.support import from_lines

FOLDER = Path(__file__).parent
RELEASES = sorted(FOLDER.glob("release-*"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def copy_of(release, folder):
    """Even a reader leaves SQLite's files beside a journal, so no test opens a fixture in place."""
    return shutil.copytree(release, folder, dirs_exist_ok=True)


def approximately(data):
    """Probabilities may differ in their last digits on another processor."""
    if isinstance(data, dict):
        return {key: approximately(value) for key, value in data.items()}
    if isinstance(data, list):
        return [approximately(value) for value in data]
    return pytest.approx(data, abs=1e-4) if isinstance(data, float) else data


def assert_answers_as_recorded(model, answers):
    for row in from_lines(answers.read_text()):
        request = row["request"] if "request" in row else row["example"]
        assert model.parse(request).to_dict() == approximately(row["result"])


def assert_no_less_accurate(model, answers):
    """For a model that was relearnt from a released journal, by today's rules."""
    gained = 0
    for row in from_lines(answers.read_text()):
        before = msgspec.convert(row["result"], Result)
        if "example" in row:
            example = read_message(row["example"])
            gained += is_right(example, model.parse(example)) - is_right(example, before)
        else:
            assert decision(model.parse(row["request"])) == decision(before)
    assert gained >= 0


def decision(result):
    slots = [(slot.slot, slot.value) for slot in result.slots]
    return result.intent and result.intent.name, slots, {a.act for a in result.acts if a.p >= 0.5}
