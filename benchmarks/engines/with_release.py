"""Release 0.1.0 of Sluice, in an environment of its own, through the same calls."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.engines.with_sluice import frame, load

__all__ = ["frame", "load", "train"]


def train(rows: list[dict[str, Any]], folder: Path) -> None:
    sluice, state = [sys.executable, "-m", "sluice.connectors.cli"], folder / "state"
    lines = "".join(json.dumps(row) + "\n" for row in rows)
    subprocess.run([*sluice, "learn", "-", "--state", state], input=lines, text=True, check=True)
    subprocess.run([*sluice, "export", state, folder / "model.sluice"], check=True)
