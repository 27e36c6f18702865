"""A recogniser's list: the shares of its hypotheses, and long lists of ambiguous words."""

import math
import random

import pytest

from sluice.engine.features.utterance import NbestParameters, hypothesis_shares
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.limits import MAX_HYPOTHESES
from sluice.engine.schema.messages import Hypothesis
from tests.helpers import Pupil, household, marked


def shares(kind, scores):
    nbest = [Hypothesis("words", **{kind: score}) for score in scores]
    return hypothesis_shares(nbest, NbestParameters())


@pytest.mark.parametrize(
    ("kind", "scores", "odds"),
    [
        ("logp", [812.4, 810.7], [1, math.exp(-1.7)]),
        ("logp", [-9000.0, -9001.0], [1, math.exp(-1)]),
        ("p", [0.95, 0.91, 0.93], [95, 91, 93]),
        ("p", [0.88, 0.0, 0.0], [88, 6, 3]),
        ("p", [0.01, None], [1, 1]),
        ("p", [None, None, None], [4, 2, 1]),
        ("p", [0.0], [1]),
    ],
)
def test_shares_by_hand(kind, scores, odds):
    assert shares(kind, scores) == pytest.approx([odd / sum(odds) for odd in odds])


@pytest.mark.parametrize(
    ("kind", "scores"),
    [("logp", [1e308, -1e308]), ("p", [1.0, 5e-324, 0.0]), ("p", [0.0] * MAX_HYPOTHESES)],
)
def test_no_hypothesis_is_impossible(kind, scores):
    found = shares(kind, scores)
    assert min(found) > 0
    assert found == sorted(found, reverse=True)
    assert sum(found) == pytest.approx(1)


@pytest.mark.parametrize("kind", ["p", "logp"])
def test_a_score_that_is_not_a_number_is_rejected(kind):
    with pytest.raises(MessageError):
        Pupil().parse({"nbest": [{"text": "words", kind: math.nan}]})


@pytest.mark.parametrize("nbest", [[], [{"text": "", "p": 1.0}]])
def test_silence_parses_to_nothing(nbest):
    result = Pupil(*household(30)).parse({"nbest": nbest})
    assert (result.intent, result.slots, result.acts) == (None, [], [])


def test_a_list_counts_as_one_example():
    pupil = Pupil({"nbest": ["lights off", "light of", "lie soft"], "intent": "lights"})
    assert pupil.learner.parser.examples == 1


def test_forty_digits_that_each_fit_three_slots_go_to_the_one_that_was_named(settle):
    digits = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
    draw, names = random.Random(0), ("pin", "seat", "room")
    pupil = Pupil({"values": dict.fromkeys(names, digits)})
    for _ in range(20):
        number = draw.choices(digits, k=draw.randint(1, 6))
        for name in names:
            pupil.learn(
                marked(
                    " ".join([name, *(f"[{digit}]({name})" for digit in number)]), f"give_{name}"
                )
            )
    said = draw.choices(digits, k=40)
    slips = [[*said[:at], "oh", *said[at + 1 :]] for at in range(9)]
    nbest = [" ".join(["seat", *heard]) for heard in [said, *slips]]
    assert settle(pupil).slots({"nbest": nbest}) == [("seat", digit) for digit in said]
