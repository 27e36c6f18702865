"""One wrong label is outvoted, and one that is taken back stops at once."""

from itertools import pairwise

import pytest

from tests.helpers import Pupil, household, marked

RIGHT = marked("put the [radio](device) on", "radio", acts=["listen()"])
WRONG = marked("put the radio [on](city)", "travel", acts=["travel()"])
NEARBY = [
    "put the radio on",
    "Put the radio on, please.",
    "put the radio on now",
    "put my radio on",
]


def decisions(pupil, texts=NEARBY):
    return [(pupil.intent(text), pupil.slots(text), pupil.acts(text)) for text in texts]


@pytest.fixture
def pupil(kernels):
    return Pupil(*household(60), *[RIGHT] * 200)


@pytest.mark.parametrize("wrong", [WRONG, WRONG | {"intent": "radio"}, WRONG | {"intent": "new"}])
def test_a_few_wrong_labels_are_outvoted(pupil, wrong):
    before = decisions(pupil.rebuild())
    assert before[0] == ("radio", [("device", "radio")], {"listen()"})
    assert decisions(pupil.learn(wrong, wrong, wrong)) == before
    assert decisions(pupil.rebuild()) == before


def test_a_pin_overrules_the_majority_only_for_its_own_words(pupil):
    before = decisions(pupil)
    pinned = ("travel", [("city", "on")], {"travel()"})
    assert decisions(pupil.learn(WRONG | {"pin": True})) == [pinned, pinned, *before[2:]]


def test_a_lasting_change_wins(pupil):
    changed = marked("put the [radio](source) on", "music", acts=["play()"])
    pupil.learn(*[changed] * 11)
    for _ in range(2):
        assert decisions(pupil)[0] == ("music", [("source", "radio")], {"play()"})
        pupil.learn(*household(40, seed=1)).rebuild()


def test_a_new_wording_holds_at_once_and_leaves_its_neighbour_alone(pupil):
    pupil.learn({"text": "put the radio on later", "intent": "timer"})
    assert [pupil.intent(f"put the radio on{end}") for end in (" later", "")] == ["timer", "radio"]


def test_a_tie_goes_to_the_later_label_and_back_when_it_is_retracted(kernels):
    pupil = Pupil(*household(60), RIGHT, WRONG | {"id": "w"})
    assert decisions(pupil)[0] == ("travel", [("city", "on")], {"travel()"})
    pupil.learner.forget("w", 99)
    assert decisions(pupil)[0] == ("radio", [("device", "radio")], {"listen()"})


@pytest.mark.parametrize(
    "wrong",
    [
        marked("switch off the [cellar](city) lamp", "travel"),
        marked("switch off the cellar [lamp](room)", "lights"),
        marked("what a [lovely](genre) cellar", "music"),
    ],
)
def test_a_retracted_example_decides_nothing_even_before_a_rebuild(kernels, wrong):
    texts = [wrong["text"], f"{wrong['text']} now", "switch off the pantry lamp"]
    rows = household(100)
    never = decisions(Pupil(*rows).rebuild(), texts)
    pupil = Pupil(*rows[:70], wrong | {"id": "w"}, *rows[70:]).rebuild()
    assert decisions(pupil, texts)[0] != never[0]
    pupil.learner.forget("w", 999)
    assert decisions(pupil, texts) == never


def test_retracting_a_right_example_leaves_those_that_relied_on_it(kernels):
    texts = ["feed the hens", "feed the hens now", "feed all the hens"]
    pupil = Pupil(*household(60), *({"id": text, "text": text, "intent": "feed"} for text in texts))
    pupil.learner.forget(texts[0], 99)
    assert [pupil.intent(text) for text in texts] == ["feed"] * 3


def test_a_small_crf_does_not_repeat_a_retracted_lesson(kernels):
    stops = ["mill", "dock", "farm", "barn"]
    rows = [marked(f"cart from [{a}](source) to [{b}](target)", "cart") for a, b in pairwise(stops)]
    wrong = marked("cart from [barn](target) to [mill](source)", "cart", id="w")
    pupil = Pupil(*rows, wrong).rebuild()
    pupil.learner.forget("w", 99)
    assert pupil.slots(wrong["text"]) == [("source", "barn"), ("target", "mill")]
