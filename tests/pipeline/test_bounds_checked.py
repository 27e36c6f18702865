"""Runs `bounds_checked.py` with numba's checks on, for which the parser is compiled again."""

import os
import subprocess
import sys
from pathlib import Path


def test_damaged_models_and_extreme_requests_with_the_checks_on():
    checks = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_NRT_STATS": "1"}
    command = [sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("bounds_checked.py")]
    done = subprocess.run(command, env=os.environ | checks, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-8000:]
