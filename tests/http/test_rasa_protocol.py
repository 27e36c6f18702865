"""POST /model/parse. `python -m benchmarks.rasa_check` tries it with a real Rasa server."""

import pytest

from sluice.engine.schema.results import IntentScore, Result, SlotValue
from tests.support import example


def parse(client, text):
    response = client.post("/model/parse", json={"token": None, "text": text, "message_id": "c1"})
    assert response.status_code == 200
    return response.json()


def test_a_slot_with_a_role_is_an_entity_with_that_role(client, engine):
    correction = example("🚕 fly to {}", "fly", "city:to", "NYC", pin=True)
    correction["slots"][0]["value"] = "New York"
    engine.learn(correction)
    answer = parse(client, correction["text"])
    assert answer["intent"] == answer["intent_ranking"][0] == {"name": "fly", "confidence": 1}
    scores = dict.fromkeys(["confidence", "confidence_entity", "confidence_role"], 1)
    place = {"entity": "city", "role": "to", "start": 9, "end": 12, "value": "New York"}
    assert answer["entities"] == [place | scores | {"extractor": "Sluice"}]
    assert "role" not in parse(client, "weather in oslo")["entities"][0]


def test_a_value_that_is_very_probably_wrong_is_no_entity(client, engine, monkeypatch):
    text, intent = "six to oslo today", IntentScore("book", 0.9)
    slots = [
        SlotValue("people", "six", 0, 3, 0.24, []),
        SlotValue("city", "oslo", 7, 11, 0.25, []),
        SlotValue("day", "today", 12, 17, 0.9, []),
    ]
    result = Result(None, 1, text, intent, [intent], slots, [])
    monkeypatch.setattr(engine, "process", lambda batch: [result])
    assert [entity["value"] for entity in parse(client, text)["entities"]] == ["oslo", "today"]
    assert len(client.post("/parse", json={"text": text}).json()["slots"]) == 3


def test_abstaining_is_the_fallback_intent_even_with_no_model(serve, client, open_engine):
    for asked in (client, serve(open_engine())):
        for text in ("", "qwv plorx"):
            answer = parse(asked, text)
            assert answer["intent"]["name"] == answer["intent_ranking"][0]["name"] == "nlu_fallback"


def test_a_retrieval_intent_selects_its_response(client, engine):
    engine.learn({"text": "when do you open", "intent": "faq/hours", "pin": True})
    answer = parse(client, "when do you open")
    assert answer["intent"]["name"] == "faq"
    assert answer["response_selector"]["faq"]["response"]["utter_action"] == "utter_faq/hours"


@pytest.mark.parametrize(
    ("text", "confidence", "values"),
    [
        ("/pick", 1, []),
        ('/pick{"seat": "12A"}', 1, ["12A"]),
        (' /pick@0.8{"seat": ["1A", 2]}', 0.8, ["1A", 2]),
        ("/pick{broken", 1, []),
        ('/pick@1.2.3{"seat": }', 1, []),
        ('/pick{"seat": "\\ud83d"}', 1, []),
        ('/pick{"seat": ' + "[" * 300 + "]" * 300 + "}", 1, []),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_button_payload_is_answered_and_leaves_no_trace(client, engine, text, confidence, values):
    answer = parse(client, text)
    assert (answer["text"], answer["intent"]) == (text, {"name": "pick", "confidence": confidence})
    assert [(e["entity"], e["value"]) for e in answer["entities"]] == [("seat", v) for v in values]
    assert (engine.status().version, engine.archive.least_certain()) == (60, [])


def test_a_slash_before_no_intents_name_is_text(client, engine):
    for text in ("/ when do you open", "/weather in oslo", "/ nonesuch", "/me@example.org"):
        assert parse(client, text)["intent"]["name"] in {
            "nlu_fallback",
            *engine.labels()["intents"],
        }
    assert engine.status().answered == 4
    engine.learn({"text": "hours please", "intent": "when do you open"})
    assert parse(client, "/ when do you open")["intent"] == {
        "name": "when do you open",
        "confidence": 1,
    }


def test_a_conversations_turns_are_all_kept_though_they_share_a_message_id(client, engine):
    for text in ("one thing", "another thing"):
        parse(client, text)
    assert len(engine.archive.least_certain()) == 2


def test_the_token_is_taken_from_the_body_or_the_query(serve, engine):
    client = serve(engine, "all", "parse")

    def ask(query="", **keys):
        return client.post(f"/model/parse{query}", json={"text": "/hi", "project": "x", **keys})

    assert ask(token="parse").status_code == ask("?token=parse", token=None).status_code == 200
    for refused in (ask(), ask(token="wrong"), ask(token=["parse"]), ask(text=None)):
        failure = refused.json()
        assert (refused.status_code, failure["code"], failure["status"]) == (401, 401, "failure")


@pytest.mark.parametrize(
    ("query", "body", "status", "start"),
    [
        ("", {}, 400, "text"),
        ("", ["a"], 400, "body"),
        ("", {"text": "a" * 200_000}, 413, "body"),
        ("?emulation_mode=LUIS", {"text": "a"}, 400, "emulation_mode"),
    ],
)
def test_a_fault_has_rasas_shape(client, query, body, status, start):
    failure = client.post(f"/model/parse{query}", json=body).json()
    assert (failure["code"], failure["message"].partition(":")[0]) == (status, start)


@pytest.mark.parametrize("value", [2, 2.5, True, "2"])
def test_a_value_has_the_type_that_its_example_gave_it(client, value):
    seats = {"slot": "seats", "start": 10, "end": 16, "value": value}
    client.post("/learn", json={"text": "table for couple", "intent": "book", "slots": [seats]})
    [entity] = client.post("/model/parse", json={"text": "a table for couple"}).json()["entities"]
    assert (entity["value"], type(entity["value"])) == (value, type(value))
