"""Installs, trains and starts the engines.

The peers' environments and models are kept in the folder in SLUICE_PEERS, by default
build/peers in the checkout. Delete an engine's folder there to install it afresh.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import meter
from benchmarks.corpora import CHECKOUT

FOLDER = Path(os.environ.get("SLUICE_PEERS") or CHECKOUT / "build" / "peers").resolve()


class Contender(NamedTuple):
    name: str  # of its `with_*` module, and of its environment
    title: str
    requirement: str | None = None
    conda_python: str | None = None  # if it cannot run on a Python that Sluice supports


SLUICE = Contender("sluice", "Sluice")
SPACY = Contender("spacy", "spaCy", "spacy==3.8.*")
RASA = Contender("rasa", "Rasa", "rasa==3.6.21", conda_python="3.10")
VOWPAL_WABBIT = Contender("vw", "Vowpal Wabbit", "vowpalwabbit==9.11.*")
RELEASE = Contender("release", "Release 0.1.0", f"git+{CHECKOUT.as_uri()}@25a3b77")
PEERS = (SPACY, RASA, VOWPAL_WABBIT)

_PEER_ENVIRONMENT = {
    "RASA_TELEMETRY_ENABLED": "false",
    "RASA_MAX_CACHE_SIZE": "0",  # or a second training would only copy the first
    # Idle BLAS threads spin, which would be counted against the peers as CPU time.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


class Model(NamedTuple):
    engine: Contender
    folder: Path
    cost: meter.Cost  # of the whole training process, imports and saving included
    kept: bool = False  # trained by an earlier run


class Reply(NamedTuple):
    seconds: list[float]
    frames: list[Any]


def train_peer(peer: Contender, rows: Path, *, retrain: bool = False) -> Model:
    """The peer's model of a JSON Lines file, from an earlier run if there is one."""
    digest = hashlib.sha256(f"{peer.requirement}\n".encode() + rows.read_bytes()).hexdigest()
    folder = FOLDER / "models" / f"{peer.name}-{digest[:12]}"
    record = folder / "cost.json"
    if record.exists() and not retrain:
        return Model(peer, folder, meter.Cost(*json.loads(record.read_text())), kept=True)
    command = _worker(peer, folder)
    print(f"Training {peer.title} on {rows.stem}", file=sys.stderr)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    cost = meter.run(*command, rows, env=environment(peer), cwd=folder)
    record.write_text(json.dumps(cost))
    return Model(peer, folder, cost)


def train_sluice(rows: Path, folder: Path) -> Model:
    cost = meter.run(*meter.SLUICE, "learn", rows, "--state", folder / "state")
    meter.run(*meter.SLUICE, "export", folder / "state", folder / "model.sluice")
    return Model(SLUICE, folder, cost)


@contextmanager
def started(model: Model) -> Iterator[Callable[[Sequence[Any]], Reply]]:
    """A new process that holds the model, as a function from requests to timed answers."""
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(
            _worker(model.engine, model.folder),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=environment(model.engine),
            cwd=model.folder,
            text=True,
        ) as process,
    ):

        def ask(requests: Sequence[Any]) -> Reply:
            assert process.stdin and process.stdout
            print(json.dumps(requests), file=process.stdin, flush=True)
            if reply := process.stdout.readline():
                return Reply(*json.loads(reply))
            errors.seek(0)
            raise RuntimeError(f"{model.engine.title} stopped:\n{errors.read()[-4000:]}")

        yield ask


def _worker(engine: Contender, folder: Path) -> list[str]:
    python = installed(engine) if engine.requirement else sys.executable
    return [str(python), "-m", "benchmarks.engines.worker", engine.name, str(folder)]


def environment(engine: Contender) -> dict[str, str]:
    return {
        **os.environ,
        **(_PEER_ENVIRONMENT if engine.requirement else {}),
        "PYTHONPATH": str(CHECKOUT),
    }


def installed(peer: Contender) -> Path:
    """The Python of the peer's own environment, which is made if need be."""
    assert peer.requirement
    folder = FOLDER / peer.name
    python, stamp = folder / "bin" / "python", folder / "installed.txt"
    if stamp.exists() and stamp.read_text() == peer.requirement:
        return python
    if peer.conda_python is None:
        create = [sys.executable, "-m", "venv", "--clear", "--without-pip", str(folder)]
    elif shutil.which("micromamba"):
        create = ["micromamba", "create", "--quiet", "--yes", "--prefix", str(folder)]
        create += ["--channel", "conda-forge", f"python={peer.conda_python}"]
    else:
        raise SystemExit(
            f"{peer.title} needs Python {peer.conda_python}, which micromamba fetches. "
            f"Install micromamba, or leave this peer out with --without {peer.name}."
        )
    print(f"Installing {peer.requirement} into {folder}", file=sys.stderr)
    subprocess.run(create, check=True)
    uv = [sys.executable, "-m", "uv"]  # pip takes many minutes to resolve Rasa's requirements
    subprocess.run([*uv, "pip", "install", "-q", "--python", python, peer.requirement], check=True)
    stamp.write_text(peer.requirement)
    return python
