"""The time from starting again after `kill -9` to the first answer, with 100,000 examples held."""

import json
import subprocess
import time
from collections.abc import Iterator

from benchmarks import figures, synthetic, workloads
from benchmarks.figures import Figure, Options
from benchmarks.meter import SLUICE
from benchmarks.workloads import SNIPS
from sluice.engine.storage.status import read_status
from sluice.state import container
from sluice.state.folder import StateFolder

EXAMPLES = 100_000
REQUEST = b'{"text": "play some jazz"}\n'


def recovery(options: Options) -> Iterator[Figure]:
    count = 3000 if options.quick else EXAMPLES
    log = workloads.write("log.jsonl", synthetic.recombined(SNIPS.changes(options), count))
    folder = StateFolder(workloads.scratch())

    def answer_and_die(*sources: str) -> float:
        """Standard input is read once the files before it are, so the kill comes at full flow."""
        command = [*SLUICE, "run", *sources, "-", "--state", str(folder.path)]
        start = time.perf_counter()
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as learner:
            try:
                learner.stdin.write(REQUEST)
                learner.stdin.flush()
                version = json.loads(learner.stdout.readline())["version"]
                took = time.perf_counter() - start
            finally:
                learner.kill()
        if version != count:
            raise RuntimeError(f"the answer came from version {version}, not {count}")
        return took

    answer_and_die(str(log))
    saved = 0
    if folder.checkpoint.exists():
        data = folder.checkpoint.read_bytes()
        saved = container.unpack_summary("checkpoint", data, "the checkpoint")[1]["version"]
    held = read_status(folder.path).examples
    note = f"{held:,} examples held, {held - saved:,} of them learnt again from the journal"
    took = answer_and_die(str(log))
    yield Figure(
        "From a restart after a kill to the first answer", took, "s", at_most=10, note=note
    )


MEASURES = {"recovery": recovery}

if __name__ == "__main__":
    figures.main("recovery", MEASURES)
