"""One example, pin or value acts on the next parse, and harms nothing else."""

import pytest

from tests.helpers import Pupil, household, marked


@pytest.fixture(scope="module")
def seasoned():
    return Pupil(*household(5000)).rebuild().learner.dump()


@pytest.fixture
def pupil(seasoned):
    pupil = Pupil()
    pupil.learner = type(pupil.learner).load(seasoned)
    return pupil


def test_a_new_intent_and_slot_come_from_one_example(pupil):
    pupil.learn(marked("hold my [parcel](item)", "hold"))
    assert pupil.intent("hold my parcel") == "hold"
    assert pupil.slots("hold my parcel") == [("item", "parcel")]
    assert pupil.intent("please hold my parcel") == "hold"
    assert pupil.slots("hold my letter") == [("item", "letter")]
    others = household(300, seed=1)
    assert [pupil.intent(row["text"]) for row in others] == [row["intent"] for row in others]


def test_a_new_slot_of_an_old_intent_comes_from_one_example(pupil):
    pupil.learn(marked("play some [jazz](genre) by [Ida Voss](artist)", "music"))
    assert pupil.slots("play some folk by Ida Voss") == [("genre", "folk"), ("artist", "Ida Voss")]


def test_a_new_value_comes_from_one_example(pupil):
    pupil.learn(marked("dim the [boot room](room)", "lights"))
    assert pupil.slots("light up the boot room") == [("room", "boot room")]


def test_one_example_overturns_a_confident_intent_and_its_spans(pupil):
    text = "put on the kitchen timer"
    pupil.learn(marked("put on [the kitchen timer](genre)", "music"))
    assert (pupil.intent(text), pupil.slots(text)) == ("music", [("genre", "the kitchen timer")])
    pupil.learn(marked("wake me up at the attic", "travel"))
    assert pupil.intent("wake me up at the attic") == "travel"


def test_an_example_can_say_that_words_are_no_slot(pupil):
    assert pupil.slots("play some soul food") != []
    pupil.learn(marked("play some soul food", "music"))
    assert pupil.slots("play some soul food") == []


def test_a_pin_is_out_of_scope_and_changes_nothing_else(settle):
    rows = [
        marked(f"{opening} top up my {what} {how}".strip(), "top_up")
        for opening in ("", "please", "can i", "how do i", "i want to")
        for what in ("card", "account", "phone", "cards")
        for how in ("", "now", "by transfer", "with cash", "online")
    ]
    pupil = Pupil(*rows, {"text": "who invented top up cards", "out_of_scope": True, "pin": True})
    settle(pupil)
    result = pupil.parse("Who invented top-up cards?")
    assert result.intent is None and [intent.name for intent in result.intents] == ["top_up"]
    assert {pupil.intent(row["text"]) for row in rows} == {"top_up"}


def test_the_latest_fitting_pin_wins_until_it_is_retracted(pupil):
    asked = ["request(city)"]
    pupil.learn(
        marked("the usual", "music", pin=True, id="any"),
        marked("the [usual](city:Oslo)", "travel", pin=True, id="asked", context=asked),
    )
    assert pupil.intent("The usual.") == "music"
    in_context = pupil.parse({"text": "The  usual!", "context": asked})
    assert in_context.intent.name == "travel" and in_context.intent.p == 1
    assert [(s.value, s.start, s.end) for s in in_context.slots] == [("Oslo", 5, 10)]
    pupil.learner.forget("asked", 9)
    assert pupil.intent({"text": "the usual", "context": asked}) == "music"


def test_a_pin_leaves_unlabelled_parts_to_the_models(pupil):
    pupil.learn({"text": "play some jazz at noon", "intent": "alarm", "pin": True})
    assert pupil.intent("play some jazz at noon") == "alarm"
    assert pupil.slots("play some jazz at noon") == [("time", "noon")]


def test_a_pin_follows_the_first_hypothesis():
    heard = {"nbest": [{"text": "tie food", "p": 0.6}, {"text": "die food", "p": 0.4}]}
    pupil = Pupil({**heard, "text": "thai food", "acts": ['inform(food="thai")'], "pin": True})
    assert [(a.act, a.p) for a in pupil.parse("tie food").acts] == [('inform(food="thai")', 1)]


def test_forgetting_stops_the_labels_and_values_that_only_one_example_held(pupil):
    acts = ["order()", 'inform(drink="zorblat")']
    pupil.learn(marked("order a [zorblat](drink)", "order", id="z", acts=acts))
    assert pupil.acts("order a zorblat") == set(acts)
    for _ in range(2):
        pupil.learner.forget("z", 9)
        result = pupil.parse("order a zorblat")
        assert "order" not in [intent.name for intent in result.intents]
        assert "drink" not in [slot.slot for slot in result.slots]
        assert result.acts == []
    assert pupil.learner.parser.examples == 5000


def test_a_flood_of_one_intent_does_not_drown_another():
    pupil = Pupil(*household(40, ["alarm"]), *household(20_000, ["music"])).rebuild()
    assert pupil.intent("wake me at six") == "alarm"
    assert pupil.slots("wake me at six") == [("time", "six")]


def test_a_file_sorted_by_intent_scores_as_a_shuffled_one():
    rows, unseen = household(400), household(500, seed=1)

    def accuracy(pupil):
        return sum(pupil.parse(r["text"]).intents[0].name == r["intent"] for r in unseen) / 500

    in_order = Pupil(*sorted(rows, key=lambda row: row["intent"]))
    assert accuracy(in_order) >= accuracy(Pupil(*rows)) - 0.01
