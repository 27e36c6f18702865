"""Several requests in one sentence, with no example that holds two."""

import pytest

from tests.helpers import Pupil, household, marked

SHOPPING = [
    "buy [milk](item)",
    "buy some [brown rice](item)",
    "i need to buy [tea](item)",
    "buy [soap](item) for me",
]


@pytest.fixture(scope="module")
def pupil(kernels):
    values = {"values": {"genre": ["rhythm and play time", "drum and bass"]}}
    return Pupil(values, *household(150), *(marked(row, "buy") for row in SHOPPING)).rebuild()


def segments(pupil, message):
    result = pupil.parse(message)
    return [
        (
            result.text[s.start : s.end],
            s.intent.name,
            [result.text[v.start : v.end] for v in s.slots],
        )
        for s in result.segments or ()
    ]


@pytest.mark.parametrize("joint", [" and ", " and then ", ", and also ", ". ", ", please "])
def test_two_requests_are_two_segments(pupil, joint):
    text = f"turn on the lights in the attic{joint}set an alarm for noon"
    assert segments(pupil, text) == [
        ("turn on the lights in the attic", "lights", ["attic"]),
        ("set an alarm for noon", "alarm", ["noon"]),
    ]
    result = pupil.parse(text)
    assert (result.intent, result.slots) == (result.segments[0].intent, result.segments[0].slots)
    assert result.intents[0] == result.intent


def test_three_requests_in_a_recognisers_list(pupil):
    text = "dim the hall, play some drum and bass and book a trip to Lyon"
    found = segments(pupil, {"nbest": [{"text": text, "p": 0.9}, {"text": "dim the", "p": 0.1}]})
    assert [each[1:] for each in found] == [
        ("lights", ["hall"]),
        ("music", ["drum and bass"]),
        ("travel", ["Lyon"]),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "buy oil and vinegar",
        "play some Hall and Oates",
        "play some rhythm and play time",
        "dim the hall and the porch",
        "set a timer for an hour and ten minutes",
        "hello, dim the hall, thank you",
    ],
)
def test_one_request_stays_whole(pupil, text):
    assert "segments" not in pupil.parse(text).to_dict()


def test_a_value_with_a_joining_word_stays_whole(pupil):
    assert pupil.slots("buy some oil and vinegar") == [("item", "oil and vinegar")]


@pytest.mark.parametrize("pin", [False, True])
def test_an_example_says_that_its_words_are_one_request(kernels, pin):
    text, pupil = "dim the hall and play some jazz", Pupil(*household(100))
    assert len(segments(pupil, text)) == 2
    pupil.learn({"text": text, "intent": "evening", "pin": pin})
    assert (pupil.intent(text), segments(pupil, text)) == ("evening", [])


def test_a_request_may_end_in_one_letter(pupil):
    found = segments(pupil, "buy some vitamin D. Set an alarm for noon")
    assert [intent for _, intent, _ in found] == ["buy", "alarm"]
