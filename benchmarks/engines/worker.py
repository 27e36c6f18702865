"""Runs inside one engine's environment, which may be Python 3.10 and may not hold Sluice.

`worker ENGINE MODEL ROWS` trains. `worker ENGINE MODEL` reads lists of requests, one list a
line, and answers each with the time that every parse took and the frame that it found.
"""

import importlib
import json
import os
import sys
import time
from pathlib import Path


def main(name: str, model: str, rows: str | None = None) -> None:
    # Engines print; only replies may reach the pipe.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    engine = importlib.import_module(f"benchmarks.engines.with_{name}")
    if rows is not None:
        engine.train([json.loads(row) for row in Path(rows).read_bytes().splitlines()], Path(model))
        return
    parse = engine.load(Path(model))
    for line in sys.stdin:
        seconds, frames = [], []
        for request in json.loads(line):
            start = time.perf_counter()
            answer = parse(request)
            seconds.append(time.perf_counter() - start)
            frames.append(engine.frame(answer))
        print(json.dumps([seconds, frames]), file=replies, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
