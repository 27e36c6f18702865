import pytest

from tests.helpers import Pupil, household, marked


@pytest.mark.parametrize("intents", [["lights", "timer"], ["lights"], []])
@pytest.mark.parametrize("text", ["qwv plorx", "???", ""])
def test_nonsense_is_abstained_on(intents, text, settle):
    result = settle(Pupil(*household(60, intents))).parse(text)
    assert result.intent is None
    assert {intent.name for intent in result.intents} == set(intents)
    assert (result.slots, result.acts) == ([], [])


def test_another_topic_is_abstained_on_without_examples_of_it(settle):
    pupil = settle(Pupil(*household(200, ["lights", "timer"])))
    for text in ("what is the capital of peru", "order a pizza for my sister", "who won the match"):
        assert pupil.intent(text) is None
    for text in ("turn the kitchen lights on", "a timer for three minutes", "dim the cellar"):
        assert pupil.intent(text) is not None


def test_a_first_example_already_answers_for_its_like(settle):
    pupil = settle(Pupil({"text": "play jazz", "intent": "play"}))
    assert [pupil.intent(text) for text in ("play jazz", "play blues")] == ["play", "play"]


def test_out_of_scope_examples_are_learnt(settle):
    pupil = Pupil(*household(100, ["lights", "timer"]))
    assert pupil.intent("how long is an egg") == "timer"
    for thing in ("a marathon", "an egg boiled", "an hourglass"):
        pupil.learn({"text": f"how long is {thing}", "out_of_scope": True})
    settle(pupil)
    assert pupil.intent("how long is an egg") is None
    assert pupil.intent("how long is left on the timer") == "timer"


def test_silence_can_be_given_a_meaning():
    pupil = Pupil(*household(50), marked("", "silence", acts=["silence()"]))
    assert (pupil.intent(""), pupil.acts("")) == ("silence", {"silence()"})


@pytest.mark.parametrize("text", ["the the the the", "to to to", "of the and", "is", "für die"])
def test_function_words_alone_are_no_request(kernels, text):
    assert Pupil(*household(100), marked("licht für die küche", "lights")).intent(text) is None


def test_any_bare_number_is_answered_once_examples_have_some(kernels):
    pupil = Pupil(*household(100))
    assert pupil.intent("5170") is None
    pupil.learn(*({"text": str(number), "intent": "inform"} for number in range(3, 400, 17)))
    assert {pupil.rebuild().intent(text) for text in ("8", "5170", "sixty one", "2.5")} == {
        "inform"
    }


def test_a_new_word_is_answered_only_where_the_system_asked_for_one(kernels):
    asked = {"context": ["request(surname)"]}
    names = (marked(f"[{name}](surname)", "inform", **asked) for name in ("Okafor", "Lund", "Ito"))
    pupil = Pupil(*household(100), *names).rebuild()
    result = pupil.parse({"text": "Vasquez.", **asked})
    assert (result.intent.name, result.slots[0].value) == ("inform", "Vasquez")
    assert pupil.intent("Vasquez") is None
