"""Amendments, and the requests that are kept for them."""

from datetime import timedelta

import pytest

from sluice.engine import MessageError
from sluice.engine.schema.messages import Example, Hypothesis
from tests.support import ZORBLAT, Clock, batch, files_holding, labelled

HOUR = timedelta(hours=1)
HEARD = {"id": 5, "nbest": [{"text": "tie food", "p": 0.7}], "context": ["request(food)"]}
LABEL = {"id": "5", "amend": True, "text": "thai food", "intent": "find"}
JOINED = Example("thai food", (Hypothesis("tie food", 0.7),), ("request(food)",), "5", "find")


def test_an_amendment_merges_into_a_held_example(open_engine):
    engine = open_engine()
    engine.learn(ZORBLAT)
    amendment = {"id": "z", "amend": True, "intent": "buy"}
    assert [receipt.effect for receipt in engine.learn_many([amendment] * 2)] == [
        "replaced",
        "unchanged",
    ]
    held = engine.archive.example("z")
    assert (held.intent, held.slots[0].slot, engine.labels()["intents"]) == (
        "buy",
        "drink",
        ["buy"],
    )


@pytest.mark.parametrize("messages", [(HEARD, LABEL), (LABEL, HEARD)], ids=["after", "before"])
@pytest.mark.parametrize("restart", [False, True])
def test_a_label_joins_its_request_in_either_order(open_engine, tmp_path, messages, restart):
    engine = open_engine(tmp_path, keep_requests=HOUR)
    if restart:
        engine.process(batch(messages[0]))
        engine.close()
        engine, messages = open_engine(tmp_path, keep_requests=HOUR), messages[1:]
    engine.process(batch(*messages))
    assert engine.archive.search() == [JOINED]
    assert engine.labels()["intents"] == ["find"]


def test_a_transcript_alone_makes_no_example_but_is_remembered(open_engine):
    engine = open_engine(keep_requests=HOUR)
    engine.parse(HEARD)
    assert engine.learn({"id": 5, "amend": True, "text": "thai food"}).effect == "kept"
    engine.learn({"id": 5, "amend": True, "intent": "find"})
    assert engine.archive.search() == [JOINED]


def test_requests_are_not_stored_unless_asked(open_engine, tmp_path):
    engine = open_engine(tmp_path)
    engine.process(batch(HEARD, stream=1))
    with pytest.raises(MessageError, match="--keep-requests"):
        engine.learn_many([{"text": "hello", "intent": "greet"}, LABEL])
    assert (engine.status().examples, engine.labels()["intents"]) == (0, [])
    engine.process(batch(LABEL))
    assert engine.status().rejected == 1
    assert files_holding(tmp_path, "tie food") == []


def test_requests_and_early_labels_expire(open_engine, tmp_path):
    clock = Clock()
    engine = open_engine(tmp_path, keep_requests=HOUR, clock=clock)
    engine.process(batch(HEARD, LABEL | {"id": "never asked"}))
    clock.now += 3599
    engine.tick()
    assert files_holding(tmp_path, "tie food")
    assert engine.status().rejected == 0
    clock.now += 2
    engine.tick()
    assert files_holding(tmp_path, "tie food") == []
    [rejection] = engine.status().rejections
    assert (rejection.id, rejection.place) == ("never asked", "test:2")
    assert "came in time" in rejection.reason
    assert engine.learn(LABEL).effect == "kept"


def test_the_review_queue_has_each_wording_once_and_the_least_certain_first(open_engine):
    engine = open_engine(keep_requests=HOUR)
    engine.learn_many(labelled(60))
    engine.parse_many(["please play some jazz", "wibble wobble", "Wibble  WOBBLE"])
    first, second = engine.archive.least_certain()
    assert (first.request.text.lower().split(), first.count) == (["wibble", "wobble"], 2)
    assert first.certainty < second.certainty
    engine.learn({"text": "wibble wobble", "out_of_scope": True})
    assert engine.archive.least_certain() == [second]
    engine.archive.dismiss("Please play some jazz")
    assert engine.archive.least_certain() == []


def test_the_queue_and_pins_agree_on_which_words_are_the_same(open_engine):
    engine = open_engine(keep_requests=HOUR)
    engine.parse_many(["Hold my parcel.", "hold my parcel", "hold, my PARCEL!", "..."])
    assert [item.count for item in engine.archive.least_certain()] == [3]
    engine.learn({"text": "Hold my parcel?", "intent": "hold", "pin": True})
    assert engine.parse("hold my parcel.").intent.p == 1
    assert engine.archive.least_certain() == []
