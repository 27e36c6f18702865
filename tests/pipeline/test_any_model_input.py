"""Seeded property tests of what reaches compiled code: any text, and any bytes as a snapshot."""

import itertools
import random

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sluice.engine import Engine, Snapshot
from sluice.engine.runtime.trainer import train_here
from sluice.engine.schema import limits
from sluice.engine.schema.validation import read_message
from sluice.engine.training.online import Learner
from sluice.state.errors import StateError
from tests.formats.reading import FIXTURES, messages
from tests.formats.test_any_input import seeded

PROBES = [
    "a train from Leeds to the smoke",
    "drop Plzeň",
    "",
    {"nbest": ["thai food please", "tie food"], "context": ["request(food)"]},
]


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.sluice"
    with Engine(schedule=None, trainer=train_here) as engine:
        for name in ("nlu.yml", "trips.tsv", "dstc"):
            for message in messages(FIXTURES / name):
                engine.learn(msgspec.to_builtins(message))
        pinned = {"slots": [{"slot": "city", "start": 5, "end": 10}], "acts": ["bye()"]}
        engine.learn({"text": "drop Plzeň", "intent": "cancel", "pin": True, **pinned})
        engine.learn({"remove_values": {"food": ["greek"]}})
        engine.rebuild()
        engine.export(path)
    return Snapshot.load(path)


def assert_sound(result):
    for slot in result.slots:
        assert 0 <= slot.start < slot.end <= len(result.text)
        assert result.text[slot.start : slot.end].strip()
    assert all(0 <= scored.p <= 1 for scored in [*result.intents, *result.slots, *result.acts])


awkward = st.sampled_from(
    ["İ", "ß", "ﬃ", "e\u0301", "\u200d", "🚕", "\0", " ", "\ufdfa", "한", "'s"]
)
texts = st.lists(awkward | st.text(max_size=3), max_size=5).map("".join)


@seeded
@given(before=texts, after=texts)
def test_a_span_indexes_the_text_as_it_was_sent(snapshot, before, after):
    text = f"{before} a train to Leeds {after}"
    result = snapshot.parse(text)
    assert_sound(result)
    assert result.text == text
    found = [slot for slot in result.slots if slot.value == "Leeds"]
    assert all("Leeds" in text[slot.start : slot.end] for slot in found)


@seeded
@given(before=texts, words=texts.filter(str.strip), after=texts)
def test_any_span_can_be_learnt(before, words, after):
    span = {"slot": "s", "start": len(before), "end": len(before + words)}
    example = read_message({"id": "1", "text": before + words + after, "slots": [span]})
    learner = Learner()
    learner.apply(example, 1)
    assert_sound(learner.parser.parse(example.as_request()))


@pytest.mark.parametrize(
    ("text", "offsets", "words"),
    [
        ("open Mira's list", [(5, 9)], "Mira"),
        ("add 5kg", [(4, 5)], "5"),
        ("go to Leeds now", [(6, 12)], "Leeds"),
        ("go to Leedsbridge now", [(6, 11)], "Leeds"),
        ("go to room 125", [(11, 13)], "125"),
        ("go to New York", [(10, 14), (6, 14)], "New York"),
    ],
)
def test_untidy_spans_are_learnt_by_the_documented_rules(text, offsets, words):
    slots = [{"slot": "s", "start": start, "end": end} for start, end in offsets]
    learner = Learner()
    learner.apply(example := read_message({"id": "1", "text": text, "slots": slots}), 1)
    found = learner.parser.parse(example.as_request()).slots
    assert [text[slot.start : slot.end] for slot in found] == [words]


scores = st.one_of(
    st.lists(st.fixed_dictionaries({"p": st.none() | st.floats(0, 1)})),
    st.lists(st.fixed_dictionaries({"logp": st.floats(allow_nan=False, allow_infinity=False)})),
)


@seeded
@given(scores=scores)
def test_any_scores_give_probabilities(snapshot, scores):
    nbest = [{"text": "to Leeds" * (rank % 3)} | score for rank, score in enumerate(scores)]
    assert_sound(snapshot.parse({"nbest": nbest[: limits.MAX_HYPOTHESES]}))


def test_the_largest_request_is_answered(snapshot):
    text = "a train to Leeds" + " please" * (limits.MAX_TOKENS - 4)
    assert_sound(snapshot.parse({"nbest": [text] * limits.MAX_HYPOTHESES}))


def test_forty_digits_that_each_fit_three_slots_are_answered():
    digits, names = ["one", "two", "three", "four", "five"], ("pin", "seat", "room")
    with Engine(schedule=None, trainer=train_here) as engine:
        engine.learn({"values": dict.fromkeys(names, digits)})
        for name, digit in itertools.product(names, digits):
            engine.learn({"text": f"{name} {digit}", "slots": [{"slot": name, "value": digit}]})
        engine.rebuild()
        chance = random.Random(0)
        nbest = [" ".join(["pin", *chance.choices(digits, k=40)]) for _ in range(10)]
        result = engine.parse({"nbest": nbest})
    assert_sound(result)
    assert result.slots[0].slot == "pin"


@seeded
@given(st.binary())
def test_any_bytes_are_refused_as_a_snapshot(data):
    with pytest.raises(StateError):
        Snapshot.from_bytes(data)


def test_a_snapshot_with_a_changed_or_missing_byte_is_refused(snapshot):
    data, chance = snapshot.to_bytes(), random.Random(0)
    for at in [*range(100), *chance.sample(range(len(data)), 100)]:
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]):
            with pytest.raises(StateError):
                Snapshot.from_bytes(damaged)
