"""The time and memory that a command takes, its child processes included (POSIX only)."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

# The command line of the Sluice that this interpreter imports.
SLUICE = (sys.executable, "-m", "sluice.connectors.cli")

_MAXRSS_PER_MEGABYTE = 1e6 if sys.platform == "darwin" else 1e6 / 1024


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_megabytes: float  # of the largest single process


def run(
    *command: str | Path, env: Mapping[str, str] | None = None, cwd: Path | None = None
) -> Cost:
    """Run a command to its end, discarding what it prints unless it fails."""
    # A process inherits its parent's peak memory, so a small go-between starts the command.
    with tempfile.TemporaryFile("w+") as errors:
        go_between = [sys.executable, "-I", __file__, *map(str, command)]
        done = subprocess.run(go_between, stdout=subprocess.PIPE, stderr=errors, env=env, cwd=cwd)
        if done.returncode:
            errors.seek(0)
            raise RuntimeError(f"{command} failed:\n{errors.read()[-4000:]}")
    return Cost(*json.loads(done.stdout))


def _measure(command: Sequence[str]) -> int:
    start = time.perf_counter()
    status = subprocess.call(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    seconds = time.perf_counter() - start
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    cost = Cost(seconds, used.ru_utime + used.ru_stime, used.ru_maxrss / _MAXRSS_PER_MEGABYTE)
    print(json.dumps(cost))
    return status


if __name__ == "__main__":
    sys.exit(_measure(sys.argv[1:]))
