"""Punctuation, case, hesitations, courtesy and the spelling of numbers change no answer."""

import pytest

from tests.helpers import Pupil, household, marked

BARE = [
    marked(markup, intent)
    for intent, markups in {
        "ferry": [
            "book the ferry to [skye](port)",
            "two tickets to [mull](port)",
            "i need a crossing to [arran](port) for [4](party) people",
            "get us to [islay](port)",
            "sail to [port ellen](port) with [3](party) passengers",
            "ferry to [bute](port) for [12](party) people",
            "book a crossing for [2](party) people",
        ],
        "song": [
            "put on [blue horizon](title)",
            "i want to hear [paper moon rising](title)",
            "put on [hello](title)",
            "queue [please remember me](title)",
            "queue [winter road](title)",
            "i want to hear [glass town](title)",
        ],
        "thanks": ["thanks", "thank you", "many thanks", "thanks for that", "cheers"],
        "greet": ["hello", "hi", "good morning", "hey there"],
    }.items()
    for markup in markups
]
NOISES = [
    "{}.",
    "{}?!",
    "“{}”…",
    "({})",
    "Um, {}",
    "well, uh, {}, you know",
    "Hi! Could you please {}? Thanks a lot.",
    "{} thanks",
    "{} pls 🙏",
    "{}, if it's not too much trouble",
    "bitte {} danke",
]
REQUESTS = [
    ("book the ferry to jura", "ferry", [("port", "jura")]),
    ("ferry to mull for 7 people", "ferry", [("port", "mull"), ("party", "7")]),
    ("put on silver lake", "song", [("title", "silver lake")]),
]


def frame(pupil, text):
    result = pupil.parse(text)
    assert all(s.value.casefold() == text[s.start : s.end].casefold() for s in result.slots)
    return result.intent and result.intent.name, [(s.slot, s.value.lower()) for s in result.slots]


def dressed(row):
    """As a polite person's recogniser would write it."""
    slots = [slot | {"start": slot["start"] + 4, "end": slot["end"] + 4} for slot in row["slots"]]
    text = list(f"Um, {row['text']}, please.")
    for slot in slots:
        text[slot["start"]] = text[slot["start"]].upper()
    return row | {"text": "".join(text), "slots": slots}


@pytest.fixture(scope="module")
def pupil(kernels):
    return Pupil(*BARE).rebuild()


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("case", [str.lower, str.title, str.upper])
def test_noise_that_no_example_had_changes_nothing(pupil, noise, case):
    for text, *expected in REQUESTS:
        assert frame(pupil, noise.format(case(text))) == tuple(expected)


def test_a_full_stop_or_a_hesitation_does_not_even_change_a_probability(pupil):
    def scores(text):
        result = pupil.parse(text)
        return result.intents, [slot.p for slot in result.slots]

    assert scores("Uh... put on er SILVER lake, you know!") == scores("put on silver lake")


def test_requests_may_lack_what_every_example_had(kernels):
    pupil = Pupil(*map(dressed, BARE)).rebuild()
    assert [frame(pupil, text) for text, *_ in REQUESTS] == [tuple(r[1:]) for r in REQUESTS]


@pytest.mark.parametrize(
    ("text", "intent"),
    [("thanks", "thanks"), ("um, hello", "greet"), ("thanks a lot pal", "thanks")],
)
def test_courtesy_can_be_the_point(pupil, text, intent):
    assert pupil.intent(text) == intent


@pytest.mark.parametrize("title", ["hello", "please remember me"])
def test_a_known_value_is_not_taken_for_courtesy(pupil, title):
    assert pupil.slots(f"put on {title}, thanks") == [("title", title)]


def test_courtesy_is_still_an_act(kernels):
    rows = {"thank you": ["thankyou()"], "goodbye": ["bye()"], "hello": ["hello()"]}
    pupil = Pupil(*({"text": text, "acts": acts} for text, acts in [*rows.items()] * 3))
    assert pupil.acts("well, thank you, goodbye") == {"thankyou()", "bye()"}


@pytest.mark.parametrize(
    "said", ["four", "twenty-two", "one hundred and five", "two thousand", "38"]
)
def test_number_words_stand_for_digits_and_stay_as_they_were_said(pupil, said):
    assert pupil.slots(f"book a crossing for {said} people") == [("party", said)]


def test_digits_stand_for_number_words(kernels):
    pupil = Pupil(*household(100), {"values": {"room": ["studio four", "bay 21"]}}).rebuild()
    assert pupil.slots("set a timer for 45 minutes") == [("length", "45 minutes")]
    assert pupil.slots("dim the studio 4") == [("room", "studio four")]
    assert pupil.slots("dim the bay twenty one") == [("room", "bay 21")]


def test_a_list_can_tell_a_number_from_its_word(kernels):
    rows = [marked("watch [arte](channel)", acts=['watch(channel="arte")'])] * 3
    pupil = Pupil({"values": {"channel": ["arte", "Five", "5"]}}, *rows)
    for said in ("Five", "5"):
        assert pupil.slots(f"watch {said}") == [("channel", said)]
        assert pupil.acts(f"watch {said}") == {f'watch(channel="{said}")'}


@pytest.mark.parametrize(
    ("language", "said"),
    [
        ("de", "einundzwanzig"),
        ("fr", "vingt et un"),
        ("es", "veintiuno"),
        ("ru", "двадцать один"),
        ("zh", "二十一"),
    ],
)
def test_numbers_are_read_in_the_models_language(kernels, language, said):
    pupil = Pupil({"settings": {"language": language}}, {"values": {"line": ["7", "21"]}})
    assert pupil.learn(marked("bus [7](line)")).slots(f"bus {said}") == [("line", "21")]


def test_marks_that_belong_to_a_value_stay_in_its_span(kernels):
    rows = ["about [C++](x)", "about [Acme Inc.](x)", "about [Oslo](x).", "about [-3.5](x)"]
    values = {"values": {"x": ["Yahoo!", "St. John's", "'til dawn"]}}
    pupil = Pupil(values, *map(marked, rows)).rebuild()
    for value in ["C++", "-18.5", "St. John's", "Yahoo!", "'til dawn", "Zeta Inc.", "U.S."]:
        for text in (f"about {value}", f"about {value}, please"):
            assert [text[slot.start : slot.end] for slot in pupil.parse(text).slots] == [value]
    assert pupil.slots("about Bergen.") == [("x", "Bergen")]


def test_a_pin_holds_under_noise(kernels):
    pupil = Pupil(*BARE, marked("the usual to [coll](port)", "song", pin=True))
    result = pupil.parse(text := "Um, the usual to Coll, thanks!")
    assert (result.intent.name, result.intent.p) == ("song", 1)
    assert [(text[slot.start : slot.end], slot.p) for slot in result.slots] == [("Coll", 1)]


def test_courtesy_tells_short_wordings_and_their_pins_apart(kernels):
    pupil = Pupil(*[marked("yes please", "order"), marked("no thanks", "decline")] * 5)
    pupil.learn(marked("yes", "agree", pin=True), marked("no", "deny", pin=True))
    texts = ["Yes, please.", "yes", "no thanks", "um, no!"]
    assert list(map(pupil.intent, texts)) == ["order", "agree", "decline", "deny"]


def test_courtesy_is_the_value_where_a_request_cannot_end_without_one(kernels):
    bodies = ["running late", "see you soon", "call back", "on my way"]
    pupil = Pupil(*(marked(f"reply saying [{body}](body)", "reply") for body in bodies)).rebuild()
    assert pupil.slots("reply saying thank you") == [("body", "thank you")]
    assert pupil.slots("reply saying running late thank you") == [("body", "running late")]


def test_a_spoken_minus_stays_with_its_number(kernels):
    pupil = Pupil(*(marked(f"chill to [{n}](degrees) degrees") for n in (2, 4, 5))).rebuild()
    assert pupil.slots("chill to minus eight degrees") == [("degrees", "minus eight")]


@pytest.mark.parametrize(
    "ending",
    [
        " thanks for all your help",
        " if you've got a second",
        " when you get around to it",
        " that would be wonderful",
        " uhhhh maybe",
        ", right?",
    ],
)
def test_an_ending_that_no_list_has_whole_is_not_taken_into_a_value(pupil, ending):
    assert pupil.slots(f"put on silver lake{ending}") == [("title", "silver lake")]


@pytest.mark.parametrize("noise", ["{}, thanks", "{} thank you", "good morning, {}", "hi {}"])
def test_courtesy_does_not_take_over_a_short_request(pupil, noise):
    assert pupil.intent(noise.format("ferry")) == "ferry"
    assert pupil.intent(noise.format("lost luggage")) is None


@pytest.mark.parametrize(
    "port", ["ha long", "oh island", "ohm bay", "Port Er", "Umm Lajj", "UM Point", "sedan"]
)
def test_a_name_that_looks_like_noise_stays_whole(pupil, port):
    assert pupil.slots(f"book the ferry to {port}") == [("port", port)]


@pytest.mark.parametrize("said", ["1,500", "12,000,000", "2,499.99", "12,50", "minus 1,200"])
def test_a_comma_does_not_split_a_number(pupil, said):
    assert pupil.slots(f"book a crossing for {said} people") == [("party", said)]


def test_a_number_is_the_same_with_and_without_its_commas(kernels):
    pupil = Pupil({"values": {"plan": ["1500", "2.5", "15"]}}, marked("take plan [15](plan)"))
    for said, value in [("1,500", "1500"), ("fifteen hundred", "1500"), ("2,5", "2.5")]:
        assert pupil.slots(f"take plan {said}") == [("plan", value)]


def test_a_pinned_span_keeps_its_marks(kernels):
    pupil = Pupil(marked("about [Acme Inc.](x)", "about", pin=True))
    assert [(slot.start, slot.end) for slot in pupil.parse("About Acme Inc.").slots] == [(6, 15)]
