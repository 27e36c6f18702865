"""The demo, and every Python example in the README and the docs.

A page's ```python blocks run in order as one script, in a folder that holds only `examples/`.
A fragment that cannot run alone opens with ```python fragment, and is left out.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sluice.engine import Snapshot

CHECKOUT = Path(__file__).parents[1]
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
SCRIPTS = {
    page.name: "\n".join(blocks)
    for page in sorted([CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md")])
    if (blocks := PYTHON_BLOCK.findall(page.read_text(encoding="utf-8")))
}


def run_python(folder, *arguments):
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("page", SCRIPTS)
def test_a_pages_python_examples_run(page, tmp_path):
    shutil.copytree(CHECKOUT / "examples", tmp_path / "examples")
    (tmp_path / "page.py").write_text(SCRIPTS[page], encoding="utf-8")
    run_python(tmp_path, "page.py")


def test_the_demo_learns_errs_is_corrected_and_exports(tmp_path):
    shown = run_python(tmp_path, CHECKOUT / "examples" / "demo.py", "out")
    progress = [int(share) for share in re.findall(r"[#.] +(\d+)%$", shown, re.MULTILINE)]
    assert progress[0] < progress[-1]
    wrong, sent = re.search(r"(.*)\n.*That is wrong.*\n +\+ (.*)", shown).groups()
    correction = json.loads(sent)
    assert shown.split(sent)[1].splitlines()[2] != wrong
    result = Snapshot.load(tmp_path / "out" / "home.sluice").parse(correction["text"])
    assert result.intent.name == correction["intent"]
    assert [slot.slot for slot in result.slots] == [slot["slot"] for slot in correction["slots"]]
