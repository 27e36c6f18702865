"""Store what an assistant's team would have on disk, as a fixture that must open for ever.

`python -m tests.stored.record NAME` writes `tests/stored/NAME`, and needs what `make kafka` needs.
It drives Sluice only as the user docs do, so it runs at any commit. See README.md here.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from benchmarks.broker import Broker
from benchmarks.broker.client import Client
from tests.support import COMMAND, append, from_lines, wait_until

HERE = Path(__file__).parent
EXAMPLES = HERE.parents[1] / "examples"
KEEP = ("--keep-requests", "36500d")

DATASET = """\
version: "3.1"
nlu:
- intent: order_taxi
  examples: |
    - get me a taxi to [the station](place)
    - I need a cab to [the airport](place)
    - taxi to [the harbour](place) please
- lookup: place
  examples: |
    - the station
    - the town hall
    - the old mill
"""
HEARD = {
    "nbest": [{"text": "the sell or", "p": 0.6}, {"text": "the cellar", "p": 0.4}],
    "context": ["request(room)"],
}
PINNED = {
    "text": "make it cosy",
    "intent": "set_temperature",
    "slots": [{"slot": "degrees", "start": 8, "end": 12, "value": "23"}],
}
LOG = [
    PINNED | {"id": "pinned", "pin": True},
    {"id": "off-topic", "text": "who are you", "out_of_scope": True, "pin": True},
    {"id": "mistake", "text": "feed the axolotl", "intent": "feed_pet"},
    {"retract": "mistake"},
    {"remove_values": {"place": ["the old mill"]}},
    HEARD | {"id": "kept"},
    {"text": "Defrost the freezer."},
    {"id": "early", "amend": True, "intent": "order_taxi"},
    {"id": "bad", "text": "a bad message", "slots": 3},
]
# The learner is killed after these, so they are in the journal's log and in no checkpoint.
LAST_WORDS = [
    {"id": "late", "text": "water the ferns", "intent": "water_plants"},
    {"retract": "off-topic"},
]
PROBES = [
    PINNED,
    {"text": "who are you", "out_of_scope": True},
    HEARD | {"acts": ['inform(room="cellar")']},
    {"text": "in the lounge", "context": ["request(room)"], "acts": ['inform(room="living room")']},
    {
        "text": "get me a taxi to the town hall",
        "intent": "order_taxi",
        "slots": [{"slot": "place", "start": 17, "end": 30}],
    },
    {"text": "get me a taxi to the old mill", "intent": "order_taxi", "slots": []},
]


def rows(name):
    return from_lines((EXAMPLES / name).read_text())


def sluice(folder, *arguments, **options):
    options |= {"cwd": folder, "check": True, "text": True, "stdout": subprocess.PIPE}
    return subprocess.run([*COMMAND, *arguments], **options).stdout


def status(folder, state):
    return json.loads(sluice(folder, "status", state, "--json"))


@contextmanager
def learner(folder, *arguments):
    command = [*COMMAND, "run", *arguments, *KEEP]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()


def work(folder, topic):
    """A few days in the life of one state folder, and of a copy whose learner is killed."""
    publish, home = ("--state", "state", "--publish", "registry"), rows("home.jsonl")
    (folder / "nlu.yml").write_text(DATASET)
    append(folder / "examples.jsonl", *home[:100], *rows("replies.jsonl"))
    sluice(folder, "learn", "nlu.yml", "examples.jsonl", *publish)

    topic.send(home[100:105])
    append(folder / "turns.jsonl", *LOG)
    held = status(folder, "state")["examples"]
    with learner(folder, "turns.jsonl", topic.url, "--follow", "--state", "state"):
        wait_until(lambda: status(folder, "state")["examples"] == held + 7)
    sluice(folder, "run", "-", *publish, *KEEP, input="")
    sluice(folder, "rollback", "registry")
    sluice(folder, "export", "state", "model.sluice")

    shutil.copytree(folder / "state", folder / "killed")
    version = status(folder, "killed")["version"] + len(LAST_WORDS)
    with learner(folder, "-", "--state", "killed") as process:
        print(*map(json.dumps, LAST_WORDS), sep="\n", file=process.stdin, flush=True)
        wait_until(lambda: status(folder, "killed")["version"] == version)
        process.kill()


def record(folder, target):
    """Each labelled probe with its answer from each model, and what the state folders hold."""
    probes = [*PROBES, *rows("home-test.jsonl")]
    asked = "".join(json.dumps(probe) + "\n" for probe in probes)
    for model in ("model.sluice", "registry", "killed"):
        results = from_lines(sluice(folder, "parse", model, "--input", "-", input=asked))
        pairs = ({"example": p, "result": r} for p, r in zip(probes, results, strict=True))
        append(target / f"{Path(model).stem}-answers.jsonl", *pairs)
    for state in ("state", "killed"):
        (target / f"{state}-examples.jsonl").write_text(sluice(folder, "examples", state))


def main(name):
    target = HERE / name
    if target.exists():
        sys.exit(f"{target} exists. A released fixture is never written again; give a new name.")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "assistant")
        folder.mkdir()
        with Broker(Path(scratch, "kafka")) as broker, closing(Client(broker.address)) as client:
            work(folder, client.topic(2, "labels"))
        shutil.copytree(folder, target, ignore=shutil.ignore_patterns("*.lock", "*-shm", ".*"))
        record(folder, target)


if __name__ == "__main__":
    main(*sys.argv[1:])
