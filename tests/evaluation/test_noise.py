"""Noise must change the words and leave the labels right, or the scores under it mean nothing."""

import pytest

from sluice.engine.evaluation.noise import KINDS
from sluice.engine.schema.limits import MAX_TOKENS
from sluice.engine.schema.messages import Example, Hypothesis, Slot, to_wire
from sluice.engine.schema.validation import read_message
from tests.helpers import marked

SEEDS = range(200)


def outcomes(kind, markup):
    """Every text that the noise makes of this one, with brackets around the labelled spans."""
    texts = set()
    for seed in SEEDS:
        noisy = KINDS[kind](read_message(marked(markup, "any")), seed)
        text = noisy.text
        for slot in reversed(noisy.slots):
            text = f"{text[: slot.start]}[{text[slot.start : slot.end]}]{text[slot.end :]}"
        texts.add(text)
    return texts


@pytest.mark.parametrize(
    ("kind", "markup", "expected"),
    [
        ("final punctuation", "to [oslo](x)", {"to [oslo].", "to [oslo]?", "to [oslo]!"}),
        ("final punctuation", "[oslo ](x)?! ", {"[oslo].", "[oslo]?", "[oslo]!"}),
        ("final punctuation", "at [5 p.m.](x)", {"at [5 p.m.]"}),
        ("final punctuation", "?", {"?"}),
        ("as Whisper writes", "to [isle of man](x)", {"To [Isle of Man].", "To, [Isle of Man]."}),
        (
            "as Whisper writes",
            "what's [tomorrow](x)",
            {"What's [tomorrow]?", "What's, [tomorrow]?"},
        ),
        ("as Whisper writes", "no, i'm!", {"No, I'm!"}),
        ("as Whisper writes", "[7th](x)", {"[7th]."}),
        ("all capitals", "große [straße](x) ﬁx [a](y)", {"GROSSE [STRASSE] FIX [A]"}),
        ("bare lower case", "Hi, it's [St. John's](x)!", {"hi it's [st. john's]"}),
        ("bare lower case", "İyi...So (C++) 5:30, -1.5?", {"i̇yi so c++ 5:30 -1.5"}),
        ("bare lower case", "明日、[東京](x)へ。", {"明日[東京]へ"}),
        ("letters swapped", "go to [Oslo](x)", {"go to [Olso]", "go to [Osol]"}),
        ("letters swapped", "[bath](x)tub", {"[btah]tub", "[baht]tub", "[bath]utb", "[bath]tbu"}),
        ("letters swapped", "a zoo", {"a zoo"}),
        ("numbers respelt", "[21](x) at [Forty two](y).", {"[twenty one] at [42]."}),
        ("numbers respelt", "that one for [one](x), sixteen", {"that one for [1], 16"}),
        ("numbers respelt", "5:30 -3 1.5 07 100 two hundred", {"5:30 -3 1.5 07 100 two hundred"}),
        ("numbers respelt", "[twenty](x) [five](y)", {"[twenty] [five]"}),
    ],
)
def test_each_kind_makes_just_these_texts(kind, markup, expected):
    assert outcomes(kind, markup) == expected


@pytest.mark.parametrize(
    ("kind", "some"),
    [
        ("courtesy at start", {"please [oslo]?", "hi there, [oslo]?"}),
        ("courtesy at end", {"[oslo] thanks?", "[oslo], if you can?"}),
        ("hesitation at start", {"um [oslo]?", "well, [oslo]?"}),
        ("hesitation at end", {"[oslo] uh?", "[oslo], you know?"}),
    ],
)
def test_added_phrases_vary_and_fall_outside_the_spans(kind, some):
    texts = outcomes(kind, "[oslo](city)?")
    assert some <= texts and len(texts) >= 20
    assert all("[oslo]" in text for text in texts)


@pytest.mark.parametrize("kind", KINDS)
def test_noise_is_repeatable_and_keeps_a_valid_example_with_its_labels(kind):
    slots = (Slot("when", 9, 19), Slot("hour", 9, 10, "5"), Slot("who", value="Ana"))
    example = Example("Ring Ana 5 past ten.", None, ("hello()",), "a", "call", None, slots, ())
    for seed in range(20):
        noisy = KINDS[kind](example, seed)
        assert noisy == KINDS[kind](example, seed) == read_message(to_wire(noisy))
        assert (noisy.id, noisy.context, noisy.intent) == ("a", ("hello()",), "call")
        when, hour, who = noisy.slots
        assert (when.start, hour.value, who) == (hour.start, "5", slots[2])
        assert noisy.text[hour.start : hour.end] in ("5", "five")


def test_every_hypothesis_gets_the_same_phrase_and_silence_none():
    nbest = (Hypothesis("thai food", 0.6), Hypothesis("tie food", 0.3), Hypothesis("", 0.1))
    noisy = KINDS["hesitation at start"](Example("thai food", nbest, slots=(Slot("f", 0, 4),)), 0)
    phrase = noisy.text.removesuffix("thai food")
    heard = [(f"{phrase}thai food", 0.6), (f"{phrase}tie food", 0.3), ("", 0.1)]
    assert phrase and [(entry.text, entry.p) for entry in noisy.nbest] == heard
    assert noisy.slots == (Slot("f", len(phrase), len(phrase) + 4, "thai"),)


@pytest.mark.parametrize(
    "labels", [{"slots": (Slot("band", value="take 6!"),)}, {"acts": ('inform(band="take 6!")',)}]
)
def test_a_value_with_no_span_is_found_and_kept_whole(labels):
    example = Example(nbest=(Hypothesis("2, by Take 6!"),), **labels)

    def heard(kind):
        return {KINDS[kind](example, seed).nbest[0].text for seed in SEEDS}

    assert heard("final punctuation") == {"2, by Take 6!"}
    assert heard("bare lower case") == {"2 by take 6!"}
    assert heard("numbers respelt") == {"two, by Take 6!"}
    assert heard("as Whisper writes") == {"2, by Take 6!", "2, by, Take 6!"}


@pytest.mark.parametrize(
    ("kind", "act"), [("courtesy at start", "hello"), ("courtesy at end", "thank")]
)
def test_courtesy_adds_no_act_to_an_example_that_lists_its_acts(kind, act):
    def is_added(example):
        return any(act in KINDS[kind](example, seed).text for seed in SEEDS)

    assert is_added(Example("yes", intent="agree"))
    assert not is_added(Example("yes", acts=("affirm()",)))


def test_a_text_is_never_taken_over_the_limits():
    longest = Example("a " * MAX_TOKENS, intent="any")
    assert KINDS["courtesy at end"](longest, 0) == longest
