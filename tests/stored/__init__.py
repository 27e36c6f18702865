"""The data that each release stored. See README.md here."""

import shutil
from pathlib import Path

import pytest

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
