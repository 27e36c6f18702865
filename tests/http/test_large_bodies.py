"""No body holds the event loop, and a list may be a recogniser's stream."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sluice.connectors.http import contents, parse_routes
from sluice.connectors.http.contents import Body
from sluice.connectors.http.decoder import LARGE_BODY_BYTES, Decoder
from tests.streaming.deepgram import piece, utterance_end
from tests.support import ZORBLAT


def large(data):
    return json.dumps(data).encode() + b" " * LARGE_BODY_BYTES


def test_a_large_body_is_decoded_in_another_process_to_the_same_effect(client, monkeypatch):
    requests = [{"id": 7, "text": "play jazz", "meta": {"a": [1]}}, {"nbest": ["play", "pay"]}]
    expected = client.post("/parse", json=requests).json()
    monkeypatch.delattr(contents, "decode_record")
    assert client.post("/parse", content=large(requests)).json() == expected
    assert client.post("/learn", content=large(ZORBLAT)).json()["effect"] == "learnt"
    assert client.post("/queue/dismiss", content=large("Hi")).json() == {"dismissed": "hi"}
    error = client.post("/learn", content=large([ZORBLAT, {"id": 4, "text": 5}])).json()
    assert (error["id"], error["error"]["field"]) == (4, "[1].text")
    assert json.loads(client.get("/rejections").json()[0]["raw"]) == {"id": 4, "text": 5}


def test_a_decoder_that_has_died_is_replaced():
    decoder, body = Decoder(), Body(large("hi"), is_lines=False)
    before = decoder.contents(body, as_request=True)
    decoder._process.kill()
    decoder._process.wait()
    assert decoder.contents(body, as_request=True) == before
    decoder.close()


@pytest.mark.parametrize("path", ["/parse", "/model/parse", "/labels"])
def test_health_is_answered_while_callers_wait_behind_a_long_list(
    client, engine, monkeypatch, path
):
    waiting, release = threading.Semaphore(0), threading.Event()

    def held(method):
        def wait_then_call(*arguments):
            waiting.release()
            release.wait()
            return method(*arguments)

        return wait_then_call

    for name in ("process", "labels"):
        monkeypatch.setattr(engine, name, held(getattr(engine, name)))
    long_list = ["a" * 1000] * (parse_routes.SMALL_BODY_BYTES // 1000 + 1)
    with ThreadPoolExecutor() as pool:
        try:
            calls = [pool.submit(client.post, "/parse", json=long_list)]
            assert waiting.acquire(timeout=60)
            method = "GET" if path == "/labels" else "POST"
            calls.append(pool.submit(client.request, method, path, json={"text": "hi"}))
            assert waiting.acquire(timeout=60)
            assert client.get("/health", timeout=60).status_code == 200
        finally:
            release.set()
        assert [call.result().status_code for call in calls] == [200, 200]


def test_a_list_of_pieces_gives_a_result_for_each_utterance(client):
    stream = [
        piece("play"),
        piece("so", 2, is_final=False),
        piece("some jazz", 2),
        utterance_end(3),
    ]
    results = client.post("/parse", json=[*stream, "hi", piece("stop", 9)]).json()
    assert [result["text"] for result in results] == ["play some jazz", "hi", "stop"]
    assert client.post("/parse", json=piece("stop", last=True)).json()["text"] == "stop"
    assert client.post("/parse", json=[*stream, {"retract": "z"}]).status_code == 400


@pytest.mark.parametrize("path", ["/parse", "/learn"])
def test_a_lone_piece_is_refused_and_not_taken_for_the_whole(client, path):
    assert client.post(path, json=piece("play")).json()["error"]["field"] == "speech_final"


def test_a_list_of_pieces_is_learnt_whole_with_a_receipt_for_each(client):
    stream = [piece("hold"), piece("my parcel", 2, last=True, intent="hold")]
    receipts = client.post("/learn", json=stream).json()
    assert [receipt["effect"] for receipt in receipts] == ["skipped", "learnt"]
    assert client.get("/examples?q=hold").json()[0]["nbest"][0]["text"] == "hold my parcel"
