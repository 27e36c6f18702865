"""A real Rasa dialogue server with Sluice as its NLU: `python -m benchmarks.rasa_check`.

It runs the bot in examples/rasa, on loopback and with telemetry off. The first run installs Rasa
as `make bench` does, which is why this is not among the tests.
"""

import json
import secrets
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from benchmarks import meter, workloads
from benchmarks.corpora import CHECKOUT
from benchmarks.engines import harness
from benchmarks.http_load import HOST, Server, served

_PATIENCE_SECONDS = 300
_REPHRASE = "Could you put that another way?"


def converse(rasa: Server, sluice: Server) -> Iterator[tuple[str, object, object]]:
    """For each step: what it shows, what happened, and what should have."""

    def say(text: str) -> str:
        replies = rasa.call("/webhooks/rest/webhook", {"sender": "caller", "message": text})
        return " ".join(reply["text"] for reply in replies)

    known = sluice.call("/status")["examples"]
    yield "an intent", say("hello there"), "Hello. Where to?"
    booking = say("book a flight from Lima to NYC")
    yield "roles and a synonym", booking, "Booked from Lima to New York."
    yield "a retrieval intent", say("can my cat come"), "Small pets fly in the cabin."
    yield "a button", say('/pick_seat{"seat": "12A"}'), "Seat 12A is yours."
    yield "a broken button", say("/greet{broken"), "Hello. Where to?"
    yield "the fallback", say("scrap everything"), _REPHRASE

    # The four turns that were not buttons are each answered twice: over HTTP, and from the log.
    _wait(lambda: sluice.call("/status")["answered"] >= 8, "Rasa's events")
    status = sluice.call("/status")
    counts = [status["answered"], status["examples"] - known, status["rejected"]]
    yield "the event log gives requests, and no label or rejection", counts, [8, 0, 0]
    turns = rasa.call("/conversations/caller/tracker")["events"]
    [turn] = [event for event in turns if event.get("text") == "scrap everything"]
    label = {"id": turn["message_id"], "amend": True, "intent": "cancel", "pin": True}
    yield "a late label, by Rasa's message id", sluice.call("/learn", label)["effect"], "learnt"
    yield "the next turn", say("scrap everything"), "Cancelled."


@contextmanager
def rasa_running(bot: Path) -> Iterator[Server]:
    command = [harness.installed(harness.RASA), "-m", "rasa"]
    env = harness.environment(harness.RASA) | {"HOME": str(bot)}  # where it saves its settings
    meter.run(*command, "train", "core", env=env, cwd=bot)
    with socket.create_server((HOST, 0)) as free:
        server = Server(free.getsockname()[1])
    command += ["run", "--enable-api", "--interface", HOST, "--port", str(server.port)]
    log = bot / "rasa.log"

    def is_loaded() -> bool:
        if process.poll() is not None:
            raise RuntimeError(f"Rasa stopped:\n{log.read_text()[-4000:]}")
        with suppress(OSError, RuntimeError):
            return bool(server.call("/status")["model_id"])
        return False

    with (
        log.open("w") as output,
        subprocess.Popen(command, cwd=bot, env=env, stdout=output, stderr=output) as process,
    ):
        try:
            _wait(is_loaded, "Rasa to start")
            yield server
        finally:
            process.kill()


def main() -> None:
    bot = shutil.copytree(CHECKOUT / "examples" / "rasa", workloads.scratch() / "bot")
    state, events = bot / "state", bot / "events.log"
    token, parse_token = secrets.token_hex(), secrets.token_hex()
    meter.run(*meter.SLUICE, "learn", bot / "data", "--state", state)
    following = (events, "--follow", "--keep-requests", "1h", "--out", bot / "results.jsonl")
    with served("--state", state, "--parse-token", parse_token, *following, token=token) as sluice:
        endpoints = {
            "nlu": {"url": sluice.url, "token": parse_token},
            "event_broker": {"type": "file", "path": str(events)},
        }
        (bot / "endpoints.yml").write_text(json.dumps(endpoints))
        with rasa_running(bot) as rasa:
            print(f"Rasa {rasa.call('/version')['version']}")
            passed = [_report(*step) for step in converse(rasa, sluice)]
    if not all(passed):
        raise SystemExit(f"{passed.count(False)} of {len(passed)} steps failed")


def _report(title: str, found: Any, expected: Any) -> bool:
    passed = found == expected
    print(f"ok      {title}: {found}" if passed else f"FAILED  {title}: {found}, not {expected}")
    return passed


def _wait(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise RuntimeError(f"gave up waiting for {what}")
        time.sleep(0.2)


if __name__ == "__main__":
    main()
