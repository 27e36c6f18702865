"""Each expected figure is worked out in the test."""

import pytest

from sluice.engine.evaluation.metrics import Comparison, Guess, Tally
from sluice.engine.evaluation.scorecard import as_heard, is_right, score
from sluice.engine.schema.messages import Example, Hypothesis, Request, Slot
from sluice.engine.schema.results import ActScore, IntentScore, Result, SlotValue


def result(text="", *, intent=None, abstains=False, slots=(), acts=()):
    intents = [IntentScore(intent, 0.8)] if intent else []
    return Result(
        id=None,
        version=0,
        text=text,
        intent=None if abstains or not intents else intents[0],
        intents=intents,
        slots=[SlotValue(slot, value, start, end, 0.9, []) for slot, value, start, end in slots],
        acts=[ActScore(*act) for act in acts],
    )


def test_the_parser_sees_no_transcript_beside_an_nbest_list_and_never_a_label():
    nbest = (Hypothesis("tie food"),)
    spoken = Example("thai food", nbest, ("request(food)",), "u1", "find", acts=("bye()",))
    assert as_heard(spoken) == Request(None, nbest, ("request(food)",), "u1")
    assert as_heard(Example("thai food", nbest=(), intent="find")) == Request(None, ())
    assert as_heard(Example("thai food", intent="find")) == Request("thai food")


def test_intents_are_scored_from_the_top_of_the_list_and_abstention_apart():
    report = score(
        [
            (Example("", intent="a"), result(intent="a")),
            (Example("", intent="a"), result(intent="a", abstains=True)),
            (Example("", intent="a"), result(intent="b")),
            (Example("", intent="b"), result()),
            (Example("", out_of_scope=True), result(intent="a", abstains=True)),
            (Example("", out_of_scope=True), result(intent="a")),
            (Example("", out_of_scope=True), result(intent="a")),
        ]
    )
    assert (report.intents.accuracy, report.intents.examples) == (2 / 4, 4)
    assert report.intents.labels["a"].precision == 1
    assert report.intents.labels["a"].recall == 2 / 3
    assert report.intents.macro_f1 == pytest.approx((0.8 + 0) / 2)
    assert (report.abstention.answered, report.abstention.abstained) == (2 / 4, 1 / 3)
    assert report.frames is report.slots is report.items is None


def test_a_frame_needs_the_intent_and_every_exact_span():
    text = "from Oslo to Oslo"
    example = Example(text, intent="go", slots=(Slot("from", 5, 9), Slot("to", 13, 17)))
    start, end = ("from", "Oslo", 5, 9), ("to", "Oslo", 13, 17)
    report = score(
        (example, answer)
        for answer in [
            result(text, intent="go", slots=[start, end]),
            result(text, intent="stay", slots=[start, end]),
            result(text, intent="go", slots=[start]),
            result(text, intent="go", slots=[("to", "Oslo", 5, 9), ("from", "Oslo", 13, 17)]),
        ]
    )
    assert report.frames.accuracy == 1 / 4
    assert report.slots.accuracy == 2 / 4
    assert (report.slots.precision, report.slots.recall) == (5 / 7, 5 / 8)
    assert report.slots.f1 == 10 / 15


@pytest.mark.parametrize(
    ("label", "nbest", "heard", "found", "right"),
    [
        (Slot("food", 0, 5), None, "thai food", [("food", "thai", 0, 4)], True),
        (Slot("food", 0, 4), None, "thai food", [("food", "thai", 0, 9)], False),
        (Slot("food", value="Thai"), None, "thai food", [("food", "thai", 0, 4)], True),
        (Slot("food", value="thai"), None, "thai food", [("food", "thai", 0, 4)] * 2, False),
        (Slot("food", 0, 4), "uh thai", "uh thai", [("food", "thai", 3, 7)], True),
        (Slot("food", 0, 4), "tie food", "tie food", [("food", "thai", 0, 3)], True),
        (Slot("food", 0, 4), "fish food", "fish food", [("food", "fish", 0, 4)], False),
    ],
)
def test_slots_match_by_value_where_spans_cannot_be_compared(label, nbest, heard, found, right):
    example = Example("thai food", nbest and (Hypothesis(nbest),), slots=(label,))
    assert is_right(example, result(heard, slots=found)) is right


def test_items_count_from_one_half_and_calibration_takes_in_the_rest():
    acts = [("bye()", 0.5), ("hello()", 0.75), ("thankyou()", 0.25)]
    example = Example("", acts=("bye()", "thankyou()", "negate()"))
    items = score([(example, result(acts=acts))]).items
    assert (items.precision, items.recall, items.accuracy) == (1 / 2, 1 / 3, 0)
    assert items.macro_f1 == 1 / 3
    assert items.calibration_error == pytest.approx((0.5 + 0.75 + 0.75) / 3)


def test_a_missing_label_is_not_scored_but_an_empty_one_is():
    answer = result("x", slots=[("food", "x", 0, 1)], acts=[("bye()", 0.9)])
    headlines = score([(Example("x", intent="a"), answer)]).headlines()
    assert headlines == {"intent accuracy": 0, "decided intent accuracy": 0}
    report = score([(Example("x", slots=(), acts=()), answer)])
    assert report.slots.labels["food"].predicted == report.items.labels["bye()"].predicted == 1


def test_calibration_errors_cancel_within_a_bin_only():
    def error(*guesses):
        tally = Tally()
        tally.add(Comparison(["a"], [Guess("a", *guess) for guess in guesses]))
        return tally.section().calibration_error

    even = [(0.75, right) for right in (True, True, True, False)]
    assert (error(), error(*even)) == (None, 0)
    assert error(*even, (1.0, False), (0.0, True)) == pytest.approx(2 / 6)


def test_an_abstention_is_a_mistake_though_its_top_intent_counts():
    answer = Example("hi", intent="greet"), result(intent="greet", abstains=True)
    assert (is_right(*answer), score([answer]).intents.accuracy) == (False, 1)
    assert is_right(Example("hi", out_of_scope=True), answer[1])
    assert not is_right(Example("hi", out_of_scope=True), result(intent="greet"))


def test_decided_accuracy_counts_an_abstention_as_the_user_meets_it():
    framed, off_topic = Example("x", intent="a", slots=()), Example("x", out_of_scope=True)
    report = score(
        [
            (framed, result(intent="a")),
            (framed, result(intent="a", abstains=True)),
            (framed, result(intent="a", abstains=True)),
            (framed, result("x", intent="a", slots=[("food", "x", 0, 1)])),
            (Example("x", intent="a"), result(intent="a")),
            (off_topic, result(intent="a", abstains=True)),
            (off_topic, result(intent="a")),
        ]
    )
    assert report.headlines() == {
        "intent accuracy": 5 / 5,
        "slot F1": 0,
        "frame accuracy": 3 / 4,
        "decided intent accuracy": 4 / 7,
        "decided frame accuracy": 2 / 6,
    }


def test_nothing_is_decided_without_the_labels_for_it():
    assert score([(Example("x", slots=()), result())]).decided is None
    off_topic = score([(Example("x", out_of_scope=True), result())])
    assert off_topic.headlines() == {"decided intent accuracy": 1}
