"""The routes of docs/http.md."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import msgpack
import openapi_spec_validator
import pytest
from prometheus_client.parser import text_string_to_metric_families

from sluice.connectors.http.contents import MAX_MESSAGES
from sluice.engine import Snapshot, StateError
from sluice.engine.schema.limits import MAX_MESSAGE_BYTES
from tests.support import PROBES, ZORBLAT, answers, as_lines, batch, labelled

JAZZ = {"id": 7, "text": "play some jazz", "meta": {"caller": "a"}}


def test_a_parse_is_the_engines_own_answer_in_any_encoding(client, engine):
    expected = engine.parse(JAZZ).to_dict()
    as_form = {"Content-Type": "application/x-www-form-urlencoded"}  # what `curl -d` says
    for content in (json.dumps(JAZZ), msgpack.packb(JAZZ), json.dumps(JAZZ).encode("utf-8-sig")):
        assert client.post("/parse", content=content, headers=as_form).json() == expected


@pytest.mark.parametrize("size", [0, 1, 700])
def test_a_list_is_answered_in_order_and_teaches_nothing(client, engine, size):
    results = client.post("/parse", json=labelled(size)).json()
    assert results == [engine.parse(row).to_dict() for row in labelled(size)]
    assert engine.status().version == 60


def test_callers_that_come_together_each_get_their_own_answer(client):
    def ask(number):
        return client.post("/parse", json={"id": number, "text": f"at {number}"}).json()["text"]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, range(200))) == [f"at {number}" for number in range(200)]


def test_a_recognisers_own_json_is_read(client):
    vosk = {"alternatives": [{"text": "wake me at six", "confidence": 312.4}]}
    assert client.post("/parse", json=vosk).json()["intent"]["name"] == "alarm"


def test_an_example_is_synced_before_its_answer_and_holds_at_once(client, engine, monkeypatch):
    synced = []
    monkeypatch.setattr(engine, "sync", lambda: synced.append(engine.status().version))
    receipt = client.post("/learn", json=ZORBLAT).json()
    assert (receipt, synced) == ({"effect": "learnt", "id": "z", "version": 61}, [61])
    result = client.post("/parse", json={"text": "order a zorblat"}).json()
    assert (result["version"], result["intents"][0]["name"]) == (61, "order")


def test_every_kind_of_edit_can_be_sent_as_json_lines(client):
    amendment = {"id": "z", "amend": True, "intent": "buy"}
    body = as_lines([ZORBLAT, ZORBLAT, amendment, {"values": {"a": ["b"]}}, {"retract": "z"}])
    headers = {"Content-Type": "application/jsonl"}
    receipts = client.post("/learn", content=body + "\n", headers=headers).json()
    effects = [receipt["effect"] for receipt in receipts]
    assert effects == ["learnt", "unchanged", "replaced", "values", "retracted"]
    broken = client.post("/learn", content=body + "\n{oops", headers=headers).json()
    assert broken["error"]["field"] == "line 7: message"


@pytest.mark.parametrize(
    ("bad", "field"),
    [
        ({"text": "a", "slots": [{"slot": "s", "start": 0, "end": 9}]}, "[1].slots[0]"),
        ({"text": "no label"}, "[1].message"),
        ({"id": "unknown", "amend": True, "intent": "a"}, "[1].id"),
        ({"text": "\ud83d", "intent": "a"}, "[1].text"),
    ],
)
def test_one_bad_message_undoes_its_list_and_is_set_aside(serve, open_engine, bad, field):
    client = serve(engine := open_engine())
    response = client.post("/learn", content=json.dumps([ZORBLAT, bad]))
    assert response.status_code == 400
    assert response.json()["error"]["field"].startswith(field)
    assert (engine.status().version, engine.labels()["intents"]) == (0, [])
    [rejection] = client.get("/rejections").json()
    assert rejection["place"] == "POST /learn"
    assert next(iter(bad)) in rejection["raw"]
    assert "zorblat" not in rejection["raw"]


@pytest.mark.parametrize(
    ("method", "path", "content", "status", "field"),
    [
        ("POST", "/parse", b"", 400, "body"),
        ("POST", "/parse", b'{"text": ', 400, "message"),
        ("POST", "/parse", b"\xff\xfe", 400, "message"),
        ("POST", "/parse", b"[" * 100_000, 400, "message"),
        ("POST", "/parse", b'{"text": 5}', 400, "text"),
        ("POST", "/parse", b'{"retract": "e1"}', 400, "text"),
        ("POST", "/parse", b'["a", {"nbest": [{"text": "a", "p": NaN}]}]', 400, "[1].nbest[0].p"),
        ("POST", "/parse", b'{"text": "%s"}' % (b"a " * 500_000), 400, "text"),
        ("POST", "/parse?keep=maybe", b'"a"', 400, "keep"),
        ("POST", "/parse", b"[%s0]" % (b"0," * MAX_MESSAGES), 413, "body"),
        ("POST", "/learn", b" " * (MAX_MESSAGE_BYTES + 1), 413, "body"),
        ("POST", "/queue/dismiss", b"[]", 400, "message"),
        ("GET", "/examples?limit=-1", None, 400, "limit"),
        ("GET", f"/examples?offset={'9' * 30}", None, 400, "offset"),
        ("GET", "/parse", None, 405, "method"),
        ("GET", "/nowhere", None, 404, "path"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_names_its_field(client, method, path, content, status, field):
    response = client.request(method, path, content=content)
    assert (response.status_code, response.json()["error"]["field"]) == (status, field)
    assert client.post("/parse", json=JAZZ).status_code == 200


def test_a_body_of_undeclared_length_is_capped_too(client):
    assert client.post("/parse", content=(b" " * 2**20 for _ in range(17))).status_code == 413


def test_a_failing_disk_is_a_503_with_its_cause(client, engine, monkeypatch):
    def fail():
        raise StateError("the disk is full")

    monkeypatch.setattr(engine, "sync", fail)
    response = client.post("/learn", json=ZORBLAT)
    assert (response.status_code, response.json()["error"]["message"]) == (503, "the disk is full")


def test_parses_are_answered_while_the_journal_is_held_and_changes_queue(client, engine):
    holding, release = threading.Event(), threading.Event()

    def hold(_):
        holding.set()
        release.wait()

    with ThreadPoolExecutor(41) as pool:
        pool.submit(engine.process, batch(ZORBLAT), hold)
        holding.wait()
        queued = [pool.submit(client.post, "/learn", json=row) for row in labelled(40, ids=False)]
        try:
            assert client.post("/parse", json=JAZZ).json()["version"] == 60
            assert len(client.post("/parse", json=labelled(300)).json()) == 300
            assert client.get("/status").json()["version"] == 60
        finally:
            release.set()
        assert {call.result().json()["version"] for call in queued} == set(range(62, 102))


def test_a_large_batch_lets_parses_in_between_its_examples(client):
    versions = set()
    with ThreadPoolExecutor() as pool:
        learning = pool.submit(client.post, "/learn", json=labelled(3000, ids=False))
        while not learning.done():
            versions.add(client.post("/parse", json=JAZZ).json()["version"])
    assert any(60 < version < 3060 for version in versions)


def test_a_kept_request_is_queued_and_can_be_labelled_even_once_dismissed(client):
    request = {"id": "t1", "nbest": [{"text": "hold my parcel", "p": 0.6}], "context": ["ask()"]}
    client.post("/parse", json=request)
    client.post("/parse", json=[{"text": "Hold my parcel"}])
    client.post("/parse?keep=false", json={"text": "hold my par"})
    assert [doubt["count"] for doubt in client.get("/queue").json()] == [2]
    client.post("/queue/dismiss", json=request)
    assert client.get("/queue").json() == []
    client.post("/learn", json={"id": "t1", "amend": True, "intent": "hold"})
    assert client.get("/examples?q=hold").json() == [request | {"intent": "hold"}]


def test_the_snapshot_is_the_model_without_what_was_retracted(client, engine):
    client.post("/learn", json=[ZORBLAT, {"retract": "z"}])
    download = client.get("/snapshot").content
    assert b"zorblat" not in download
    assert answers(Snapshot.from_bytes(download)) == answers(engine)


def test_metrics_count_requests_and_take_no_label_from_callers(client):
    client.post("/parse", json=PROBES)
    client.post("/parse", content="{")
    client.get("/made-up")
    values = {
        (sample.name, *sorted(sample.labels.values())): sample.value
        for family in text_string_to_metric_families(client.get("/metrics").text)
        for sample in family.samples
    }
    assert (values["sluice_answered_total",], values["sluice_examples",]) == (len(PROBES), 60)
    for labels in (("/parse", "200"), ("/parse", "400"), ("404", "other")):
        assert values["sluice_http_request_seconds_count", *labels] == 1


def test_the_description_is_valid_and_true_of_every_json_route(client):
    description = client.get("/openapi.json").json()
    openapi_spec_validator.validate(description)

    def check(value, part):
        schema = part["content"]["application/json"]["schema"]
        jsonschema.validate(value, schema | {"components": description["components"]})

    client.post("/learn", content="{")
    for path, operations in description["paths"].items():
        [(method, operation)] = operations.items()
        body = None if method == "get" else ZORBLAT | {"text": f"order a zorblat {path}"}
        response = client.request(method, path, json=body)
        assert response.status_code == 200
        if body is not None:
            check(body, operation["requestBody"])
            check(client.post(path, content="{").json(), operation["responses"]["default"])
        if path not in ("/snapshot", "/metrics"):
            check(response.json(), operation["responses"]["200"])
