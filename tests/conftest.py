"""Fixtures for tests that run the engine, or the `sluice` command as a real process."""

import subprocess
from contextlib import ExitStack

import pytest

from tests.support import COMMAND, labelled


@pytest.fixture(scope="session")
def kernels():
    """Compile once, here, so that no test's process does it against a deadline."""
    from sluice.engine import Engine
    from sluice.engine.runtime.trainer import train_here

    with Engine(schedule=None, trainer=train_here) as engine:
        engine.learn_many(labelled(12))
        engine.rebuild()


@pytest.fixture
def open_engine(kernels):
    """Opens engines that rebuild only on demand and in this process, and closes them after."""
    from sluice.engine import Engine
    from sluice.engine.runtime.trainer import train_here

    with ExitStack() as opened:

        def open_engine(state=None, **options):
            options = {"schedule": None, "trainer": train_here} | options
            return opened.enter_context(Engine(state, **options))

        yield open_engine


@pytest.fixture
def sluice(kernels, tmp_path):
    """Runs a command in `tmp_path` to its end, and checks its exit status."""

    def run(*arguments, status=0, **options):
        command = [*COMMAND, *map(str, arguments)]
        options = {"input": "", "cwd": tmp_path} | options
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture
def start_sluice(kernels, tmp_path):
    """Starts a command in `tmp_path`, and kills it after the test if it still runs."""
    with ExitStack() as started:

        def start(*arguments, **options):
            command = [*COMMAND, *map(str, arguments)]
            process = started.enter_context(subprocess.Popen(command, cwd=tmp_path, **options))
            started.callback(process.kill)
            return process

        yield start


@pytest.fixture(params=["before a rebuild", "after a rebuild"])
def settle(request):
    """Whatever a test shows must hold both with and without a CRF."""
    return lambda pupil: pupil.rebuild() if request.param == "after a rebuild" else pupil
