"""The message contract, as docs/messages.md states it."""

import datetime
import json
import math
import pickle

import msgpack
import msgspec
import numpy as np
import pytest

from sluice.engine.schema import limits
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.messages import (
    Example,
    Hypothesis,
    Request,
    Retraction,
    Skipped,
    Slot,
    ValueChange,
)
from sluice.engine.schema.validation import decode_record, merge, read_message, read_request

THAI = {"slot": "food", "start": 0, "end": 4}


def refusal(data):
    with pytest.raises(MessageError) as caught:
        read_message(decode_record(data) if isinstance(data, bytes) else data)
    return caught.value


def nested(levels):
    return json.loads("[" * levels + "]" * levels)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"text": "", "speaker": 4}, Request("")),
        ({"text": "a", "intent": None, "slots": None, "retract": None}, Request("a")),
        ({"text": "a", "amend": False, "pin": False}, Request("a")),
        ({"id": 7, "text": "a", "meta": [1]}, Request("a", id=7, meta=[1])),
        ({"id": 7, "text": "a", "intent": 3}, Example("a", id="7", intent="3")),
        ({"id": 7.0, "text": "a", "intent": " x "}, Example("a", id="7", intent="x")),
        ({"id": "", "text": "a", "intent": "x"}, Example("a", intent="x")),
        ({"text": "a", "intent": "cafe\u0301"}, Example("a", intent="caf\xe9")),
        ({"text": "a", "slots": []}, Example("a", slots=())),
        ({"text": "a", "acts": []}, Example("a", acts=())),
        ({"text": "a", "out_of_scope": False}, Example("a", out_of_scope=False)),
        (
            {"text": "a", "out_of_scope": True, "pin": True},
            Example("a", out_of_scope=True, pin=True),
        ),
        ({"text": "a", "intent": [], "kind": "request"}, Request("a")),
        ({"text": "a", "kind": "example"}, Example("a")),
        ({"text": "a", "intent": {"name": "x"}, "kind": "result"}, Skipped()),
        ({"retract": 7}, Retraction("7")),
        ({"nbest": []}, Request(nbest=(Hypothesis(""),))),
        ({"nbest": ["a", {"text": ""}]}, Request(nbest=(Hypothesis("a"), Hypothesis("")))),
        ({"nbest": [{"text": "a", "p": 1.0000001}]}, Request(nbest=(Hypothesis("a", 1.0),))),
        ({"nbest": [{"text": "a", "p": np.float32(0.5)}]}, Request(nbest=(Hypothesis("a", 0.5),))),
        ({"nbest": [{"text": "a", "logp": 812}]}, Request(nbest=(Hypothesis("a", logp=812.0),))),
        ({"remove_values": {"food": ["thai", " "]}}, ValueChange({}, {"food": ("thai",)})),
    ],
)
def test_messages_are_read_as_the_contract_says(data, message):
    assert read_message(data) == message


def test_a_request_ignores_labels_even_bad_ones():
    assert read_request({"id": 1, "text": "a", "slots": 5}) == Request("a", id=1)
    assert read_request("a") == read_request(Example("a", intent="x")) == Request("a")


def test_items_have_one_spelling():
    acts = [
        ' inform( food = "th\\u0061i" ) ',
        'inform(food="thai")',
        'a-b.c(город="\\"")',
        "bye( )",
    ]
    example = read_message({"text": "a", "acts": acts, "context": ['inform(="dontcare")']})
    assert example.acts == ('inform(food="thai")', 'a-b.c(город="\\"")', "bye()")
    assert example.context == ('inform(="dontcare")',)


@pytest.mark.parametrize(("sent", "held"), [(5, "5"), (5.0, "5"), (-18.5, "-18.5"), (True, "true")])
def test_a_slot_value_may_be_any_scalar(sent, held):
    example = read_message({"text": "a", "slots": [{"slot": 1, "value": sent}]})
    assert example.slots == (Slot("1", value=held, json=True),)


def test_spans_count_code_points_and_may_overlap():
    slots = [{"slot": "city", "start": 2, "end": 10}, {"slot": "state", "start": 6, "end": 10.0}]
    example = read_message({"text": "🚕 New York", "slots": slots})
    assert example.slots == (Slot("city", 2, 10), Slot("state", 6, 10))


def test_values_lose_their_blank_forms_and_may_be_a_plain_list():
    values = {"food": {"thai": ["siamese", " "], "greek": [], "": ["x"]}, "size": ["s", "", 8]}
    assert read_message({"values": values}).values == {
        "food": {"thai": ("siamese",), "greek": ("greek",)},
        "size": {"s": ("s",), "8": ("8",)},
    }


@pytest.mark.parametrize(
    ("data", "field", "says"),
    [
        ([1], "message", "expected an object"),
        ({}, "text", "is missing"),
        ({"intent": "x"}, "text", "is missing"),
        ({"text": 13}, "text", "got 13"),
        ({"text": "a\ud83d"}, "text", "lone surrogate"),
        ({"text": "a", "id": True}, "id", "got true"),
        ({"text": "a", "id": math.nan}, "id", "got nan"),
        ({"text": "a", "kind": "query"}, "kind", "got 'query'"),
        ({"text": "a", "intent": ""}, "intent", "is blank"),
        ({"text": "a", "intent": ["x"]}, "intent", "got ['x']"),
        ({"text": "a", "intent": "x", "out_of_scope": True}, "out_of_scope", "contradicts"),
        ({"text": "a", "out_of_scope": "true"}, "out_of_scope", "without quotes"),
        ({"text": "a", "pin": True}, "pin", "no label"),
        ({"text": "a", "acts": "bye()"}, "acts", "a list"),
        ({"text": "a", "acts": ["bye()", "inform(food=thai)"]}, "acts[1]", "food=thai"),
        ({"text": "a", "context": ["request(a, b)"]}, "context[0]", "one item"),
        ({"text": "tha", "slots": [THAI]}, "slots[0]", "past the end"),
        ({"text": "    a", "slots": [THAI]}, "slots[0]", "covers no words"),
        ({"text": "thai", "slots": [THAI | {"start": 4}]}, "slots[0]", "covers no words"),
        ({"text": "thai", "slots": [THAI | {"start": -1}]}, "slots[0].start", "got -1"),
        ({"text": "thai", "slots": [THAI | {"end": None}]}, "slots[0].end", "is missing"),
        ({"text": "thai", "slots": [{"slot": "food"}]}, "slots[0]", '"value"'),
        ({"nbest": ["thai"], "slots": [THAI]}, "slots[0]", "transcript"),
        ({"nbest": [{"p": 1}]}, "nbest[0].text", "is missing"),
        ({"nbest": ["a", {"text": "b", "p": math.nan}]}, "nbest[1].p", "got nan"),
        ({"nbest": [{"text": "a", "p": -0.3}]}, "nbest[0].p", '"logp"'),
        ({"nbest": [{"text": "a", "p": 312.4}]}, "nbest[0].p", '"logp"'),
        ({"nbest": [{"text": "a", "logp": -math.inf}]}, "nbest[0].logp", "finite"),
        ({"nbest": [{"text": "a", "p": 1}, {"text": "b", "logp": 0}]}, "nbest", "mixes"),
        ({"text": "a", "meta": {"at": object()}}, "meta", "JSON"),
        ({"values": ["thai"]}, "values", "categories"),
        ({"values": {"food": {"thai": [[]]}}}, "values['food']['thai']", "got []"),
        ({"remove_values": {"food": {"thai": ["siamese"]}}}, "remove_values['food']", "whole"),
        ({"text": "a", "intent": "x", "values": {}}, "values", "two messages"),
        ({"id": "u1", "retract": True}, "retract", '{"retract": "u1"}'),
        ({"amend": True, "intent": "x"}, "id", "is missing"),
        ({"amend": True, "id": "u1"}, "amend", "nothing to merge"),
        (b'{"text": "a",}', "message", "column 14"),
        ('{"text": "é"}'.encode("latin-1"), "message", "not UTF-8"),
        (b"\x81\xa4text", "message", "msgpack"),
    ],
)
def test_an_error_names_the_field_and_the_fault(data, field, says):
    error = refusal(data)
    assert error.field == field
    assert says in error.message


@pytest.mark.parametrize(
    ("data", "limit"),
    [
        ({"text": "a" * 1_000_000}, limits.MAX_CHARACTERS),
        ({"text": "a " * (limits.MAX_TOKENS + 1)}, limits.MAX_TOKENS),
        ({"nbest": ["字" * (limits.MAX_TOKENS + 1)]}, limits.MAX_TOKENS),
        ({"nbest": ["a"] * (limits.MAX_HYPOTHESES + 1)}, limits.MAX_HYPOTHESES),
        ({"text": "a", "acts": ["a()"] * (limits.MAX_LABELS + 1)}, limits.MAX_LABELS),
        ({"text": "a", "intent": "x" * 2000}, limits.MAX_NAME_CHARACTERS),
        ({"text": "a", "meta": nested(limits.MAX_NESTING)}, limits.MAX_NESTING),
        (json.dumps({"text": "a", "x": nested(limits.MAX_NESTING)}).encode(), limits.MAX_NESTING),
        (b"[" * 100_000, limits.MAX_NESTING),
        (b"\x91" * 100_000, limits.MAX_NESTING),
        (b" " * (limits.MAX_MESSAGE_BYTES + 1), limits.MAX_MESSAGE_BYTES),
    ],
    ids=lambda value: value if isinstance(value, int) else "past",
)
def test_a_refusal_names_its_limit_and_does_not_repeat_the_input(data, limit):
    message = refusal(data).message
    assert f"limit of {limit:,}" in message
    assert len(message) < 200


def test_a_message_at_every_limit_is_read():
    text, meta = "a " * limits.MAX_TOKENS, nested(limits.MAX_NESTING - 1)
    record = json.dumps({"nbest": [text] * limits.MAX_HYPOTHESES, "meta": meta}).encode()
    assert read_message(decode_record(record)).meta == meta


@pytest.mark.parametrize(
    ("record", "id", "is_request"),
    [
        (b'{"id": 7, "nbest": [{"text": "a", "p": NaN}]}', 7, True),
        (b'{"id": "u1", "text": "\\ud83d"}', "u1", True),
        (b'{"id": "u1"}', "u1", True),
        (b'{"id": "\\ud83d", "text": "a"}', None, True),
        (b'{"id": "u1", "text": "a", "x": %s}' % (b"[" * 40 + b"]" * 40), "u1", True),
        (b'{"id": "u1", "text": "a", "slots": [{"slot": "s", "start": 0, "end": 9}]}', "u1", False),
        (b'{"id": "u1", "text": ', None, False),
    ],
)
def test_an_error_tells_who_is_waiting_even_in_another_process(record, id, is_request):
    error = pickle.loads(pickle.dumps(refusal(record)))
    assert (error.id, error.is_request) == (id, is_request)


def test_json_and_msgpack_are_read_alike():
    data = {"id": 1, "text": "thai ž", "slots": [THAI]}
    text = json.dumps(data, ensure_ascii=False)
    for record in (msgpack.packb(data), text.encode(), text.encode("utf-8-sig") + b"\r\n"):
        assert decode_record(record) == data


def test_meta_from_msgpack_is_echoed_as_json():
    at = datetime.datetime(2030, 1, 2, tzinfo=datetime.UTC)
    meta = {1: b"\xff", "at": at, "ext": msgspec.msgpack.Ext(5, b"a"), "nan": math.nan}
    request = read_message(decode_record(msgspec.msgpack.encode({"text": "a", "meta": meta})))
    assert request.meta == {"1": "/w==", "at": "2030-01-02T00:00:00Z", "ext": "YQ==", "nan": None}


def amended(utterance, **keys):
    """Amendments wait in the journal as JSON, so each makes that trip here."""
    amendment = read_message({"id": 1, "amend": True, **keys})
    return merge(
        utterance, msgspec.json.decode(msgspec.json.encode(amendment), type=type(amendment))
    )


def test_an_amendment_turns_a_request_into_an_example():
    nbest, context = (Hypothesis("tie food", 0.7),), ("request(food)",)
    example = amended(Request(None, nbest, context, 1, "meta"), text="thai food", slots=[THAI])
    assert example == Example("thai food", nbest, context, "1", slots=(Slot("food", 0, 4),))


def test_an_amendment_keeps_what_it_does_not_name():
    held = Example("a", id="1", intent="find", acts=("bye()",), pin=True)
    assert amended(held, intent="order") == msgspec.structs.replace(held, intent="order")
    assert amended(held, pin=False) == msgspec.structs.replace(held, pin=False)


def test_intent_and_out_of_scope_replace_each_other():
    stray = amended(Example("a", intent="find"), out_of_scope=True)
    assert stray == Example("a", id="1", out_of_scope=True)
    assert amended(stray, intent="find") == Example("a", id="1", intent="find")


@pytest.mark.parametrize(
    ("text", "slot"),
    [
        ("thai food, thai", Slot("food", 0, 4)),
        ("some thai food", Slot("food", 5, 9)),
        ("siamese food", Slot("food", value="thai")),
    ],
)
def test_held_spans_follow_a_new_transcript(text, slot):
    assert amended(Example("thai food", slots=(Slot("food", 0, 4),)), text=text).slots == (slot,)


def test_an_amended_span_must_fit_the_held_text():
    with pytest.raises(MessageError, match=r"slots\[0\] \(id '1'\).*past the end"):
        amended(Request("tie"), slots=[THAI])


@pytest.mark.parametrize(
    "message",
    [
        '{"text": "a", "slots": [{"slot": "é", "value": "e"}]}',
        '{"text": "a", "context": ["é(é)"], "acts": ["é(é=\\"e\\")"]}',
        '{"id": 1, "amend": true, "intent": "é"}',
        '{"values": {"é": {"e": ["e"]}}, "remove_values": {"é": ["e"]}}',
    ],
)
def test_names_that_differ_only_in_normal_form_are_one(message):
    composed, decomposed = (json.loads(message.replace("é", e)) for e in ("\xe9", "e\u0301"))
    assert read_message(decomposed) == read_message(composed)


def test_the_text_keeps_its_normal_form_so_that_spans_still_fit():
    assert read_message({"text": "cafe\u0301", "intent": "x"}).text == "cafe\u0301"
