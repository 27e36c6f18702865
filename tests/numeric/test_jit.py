"""What compiled code rests on: its cache's key, its types, and key prefixes that never clash."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numba
import pytest

from sluice.engine import Snapshot
from sluice.engine.numeric import jit, namespaces
from sluice.engine.pipeline.model import Model
from sluice.engine.pipeline.parameters import DEFAULTS
from tests.helpers import Pupil, household
from tests.stored import RELEASES

ENGINE = Path(jit.__file__).parents[1]


def test_no_two_namespaces_share_a_number():
    numbers = [value for name, value in vars(namespaces).items() if name.isupper()]
    assert len(set(numbers)) == len(numbers) > 60


def test_the_cache_key_covers_every_layer_that_a_kernel_can_import():
    contracts = tomllib.loads((ENGINE.parent / "pyproject.toml").read_text())["tool"][
        "importlinter"
    ]
    [order] = [
        c["layers"] for c in contracts["contracts"] if c.get("containers") == ["sluice.engine"]
    ]
    lowest_first = " ".join(reversed(order)).replace("|", "").split()
    assert jit.LAYERS.split() == lowest_first[: len(jit.LAYERS.split())]
    compiled = [path for path in ENGINE.rglob("*.py") if "numeric.jit" in path.read_text()]
    assert {path.relative_to(ENGINE).parts[0] for path in compiled} <= set(jit.LAYERS.split())


@pytest.fixture
def cache_key(tmp_path, monkeypatch):
    """The key of a copy of the engine."""
    ignored = shutil.ignore_patterns("__pycache__")
    monkeypatch.setattr(
        jit, "_ENGINE", shutil.copytree(ENGINE, tmp_path / "engine", ignore=ignored)
    )
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    return jit.cache_folder.__wrapped__


@pytest.mark.parametrize(
    ("file", "is_compiled_in"),
    [
        ("schema/limits.py", True),
        ("numeric/namespaces.py", True),
        ("slots/crf/nbest.py", True),
        ("runtime/engine.py", False),
    ],
)
def test_an_edit_changes_the_key_if_it_can_reach_a_kernel(
    cache_key, tmp_path, file, is_compiled_in
):
    before = cache_key()
    with (tmp_path / "engine" / file).open("a") as source:
        source.write("LIMIT = 1\n")
    assert (cache_key() != before) == is_compiled_in


def test_a_setting_or_a_library_changes_the_key(cache_key, monkeypatch):
    keys = [cache_key()]
    monkeypatch.setenv("NUMBA_OPT", "1")
    keys.append(cache_key())
    for library in ("numba", "numpy"):
        monkeypatch.setattr(f"{library}.__version__", "0")
        keys.append(cache_key())
    assert len(set(keys)) == len(keys)


def test_every_model_has_the_same_types(kernels):
    """The parser skips numba's check of a model's types, so nothing else would notice."""
    learnt = Pupil(*household(20), {"remove_values": {"room": ["hall"]}}).rebuild().learner.parser
    stored = Snapshot.load(RELEASES[0] / "model.sluice").parser
    for parser in (learnt, stored, learnt.ranked_by("hdpsm", 7), type(learnt).load(learnt.dump())):
        assert numba.typeof(parser.model.tables) == numba.typeof(Model().tables)
        assert numba.typeof(parser.model.parameters) == numba.typeof(DEFAULTS)


def test_warming_up_leaves_nothing_to_compile_while_parses_wait(kernels):
    script = """
import gc, numba
from sluice.engine.training import online
from tests.helpers import Pupil, household
from tests.training.test_online import as_acts

def versions():
    kernels = (o for o in gc.get_objects() if isinstance(o, numba.core.dispatcher.Dispatcher))
    return {kernel.__name__: len(kernel.signatures) for kernel in kernels if kernel.signatures}

online.warm_up()
warm, rows = versions(), household(300)
pupil = Pupil(*rows, *map(as_acts, rows[:50]), {"remove_values": {"room": ["hall"]}})
pupil.parse(as_acts(rows[0]))
assert versions() == warm, versions().items() - warm.items()
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=ENGINE.parent, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
