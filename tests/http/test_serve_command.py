"""`sluice serve` as a real process."""

import socket
import subprocess
import sys
import time

import pytest

from sluice.connectors.http.server import reserve
from sluice.state.registry.index import Registry
from tests.support import ZORBLAT, append, as_lines, from_lines, labelled, wait_until


def test_it_follows_a_rasa_log_and_keeps_what_it_acknowledged_through_a_kill(
    start_server, tmp_path
):
    append(tmp_path / "train.jsonl", *labelled(30))
    arguments = ("--state", "state", "--keep-requests", "1h", "--out", "results.jsonl")
    process, client = start_server("events.log", "train.jsonl", "--follow", *arguments)
    assert client.base_url.host == "127.0.0.1"
    stamp = {"sender_id": "c1", "timestamp": 1.0}
    guess = {"intent": {"name": "guessed", "confidence": 1.0}}
    append(
        tmp_path / "events.log",
        {"event": "action", "name": "action_listen", **stamp},
        {"event": "user", "text": "hold it", "message_id": "m1", "parse_data": guess, **stamp},
    )
    wait_until(
        lambda: client.get("/queue").json() and client.get("/status").json()["version"] == 30
    )
    client.post("/learn", json={"id": "m1", "amend": True, "intent": "hold"}).raise_for_status()
    process.kill()
    process.wait()

    process, client = start_server("train.jsonl", *arguments)
    assert set(client.get("/labels").json()["intents"]) == {"play", "weather", "alarm", "hold"}
    status = client.get("/status").json()
    assert (status["examples"], status["rejected"]) == (31, 0)
    assert [result["id"] for result in from_lines((tmp_path / "results.jsonl").read_text())] == [
        "m1"
    ]
    process.terminate()
    assert process.wait() == 0
    assert process.stderr.read().endswith("Stopped at version 31.\n")


def test_a_replica_that_starts_before_its_learner_waits_for_it(start_sluice, sluice, tmp_path):
    (tmp_path / "registry").mkdir()
    replica = start_sluice("serve", "--model", "registry", "--port", 0, stderr=subprocess.PIPE)
    time.sleep(2)  # It says nothing while it waits for the registry to be made.
    Registry(str(tmp_path / "registry")).open_index()
    assert b"waiting for its first snapshot" in replica.stderr.readline()
    sluice("learn", "-", "--state", "state", "--publish", "registry", input=as_lines([ZORBLAT]))
    assert replica.stderr.readline().startswith(b"Serving version 1 ")


def test_a_replica_follows_what_a_serving_learner_publishes(start_server):
    _, learner = start_server("--state", "state", "--publish", "registry")
    learner.post("/learn", json=labelled(30)).raise_for_status()
    _, replica = start_server("--model", "registry", SLUICE_TOKEN="secret")
    assert replica.get("/status").status_code == 401
    replica.headers["Authorization"] = "Bearer secret"
    assert replica.post("/learn", json=ZORBLAT).status_code == 409
    learner.post("/learn", json=ZORBLAT).raise_for_status()
    wait_until(lambda: replica.post("/parse", json=ZORBLAT).json()["version"] == 31)
    assert replica.post("/parse?keep=false", json=ZORBLAT).json()["intents"][0]["name"] == "order"
    assert b"zorblat" in replica.get("/snapshot").content


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--host", "0.0.0.0"], "SLUICE_TOKEN"),
        (["--host", ""], "SLUICE_TOKEN"),
        (["--token", ""], "not empty"),
        (["--parse-token", "a"], "different --token"),
        (["--parse-token", "a", "--token", "a"], "different --token"),
    ],
)
def test_an_unsafe_setting_is_refused_before_anything_is_made(sluice, tmp_path, arguments, words):
    assert words in sluice("serve", "--state", "state", *arguments, status=2).stderr
    assert not (tmp_path / "state").exists()


def test_a_reserved_port_takes_no_caller_and_a_busy_one_is_named(sluice):
    with reserve("127.0.0.1", 0) as listener:
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(listener.getsockname())
        listener.listen()
        port = listener.getsockname()[1]
        assert f"port {port}" in sluice("serve", "--state", "s", "--port", port, status=1).stderr


def test_a_missing_extra_is_named(tmp_path):
    script = (
        "import sys; sys.modules['uvicorn'] = None; import sluice.connectors.cli as c; c.main()"
    )
    command = [sys.executable, "-c", script, "serve", "--state", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "sluice-slu[http]" in done.stderr) == (1, True)


def test_it_takes_every_option_of_run():
    from typer.main import get_command

    from sluice.connectors.cli import app

    run, serve = (get_command(app).commands[name].params for name in ("run", "serve"))
    assert {option.name for option in run} < {option.name for option in serve}
