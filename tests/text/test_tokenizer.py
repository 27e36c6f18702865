"""Tokens and spans in any script."""

import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sluice.engine.text.tokenizer import tokens_of
from tests.helpers import Pupil, marked


def pieces(text):
    return [text[token["start"] : token["end"]] for token in tokens_of(text).tokens]


def keys(text):
    return tokens_of(text).tokens["key"].tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Mira's 5kg, -18.5 or 3-5 C++!", "Mira|'|s|5|kg|,|-18.5|or|3|-|5|C++|!"),
        ("我要去ATM", "我|要|去|ATM"),
        ("दिल्ली जाना है", "दिल्ली|जाना|है"),
        ("ที่นี่ 서울", "ที่|นี่|서|울"),
        ("👍🏽 ½ co\u00adop", "👍🏽|½|co\u00adop"),
    ],
)
def test_tokens(text, expected):
    assert pieces(text) == expected.split("|")


@pytest.mark.parametrize(
    "spellings",
    [
        ("Anděl", "ANDĚL", unicodedata.normalize("NFD", "anděl")),
        ("Straße", "STRASSE"),
        ("ｶﾞｽ ＡＢ１", "ガス ab1"),
        ("서울", unicodedata.normalize("NFD", "서울")),
        ("ệ", "ê\u0323", "ẹ\u0302"),
        ("it's", "it’s"),
    ],
)
def test_spellings_of_one_word_have_one_key(spellings):
    assert len({tuple(keys(spelling)) for spelling in spellings}) == 1


def test_accents_keep_words_apart():
    assert len({keys(word)[0] for word in ("byt", "být", "byť")}) == 3


@settings(derandomize=True, deadline=None)
@given(st.text())
def test_tokens_are_ordered_pieces_of_any_text(text):
    end = 0
    for token in tokens_of(text).tokens:
        assert end <= token["start"] < token["end"] <= len(text)
        end = token["end"]


@pytest.mark.parametrize(
    ("markup", "surface"),
    [
        ("open [Mira](person)'s list", "Mira"),
        ("add [5](amount)kg", "5"),
        ("go to [Leeds ](city)now", "Leeds"),
        ("🚕 to [Leeds](city)", "Leeds"),
        ("İİ to [Leeds](city)", "Leeds"),
        ("na [Ande\u030cl](stop) prosím", "Ande\u030cl"),
        ("我要去[成都](city)开会", "成都"),
        ("[दिल्ली](city) जाना है", "दिल्ली"),
        ("set the freezer to [-18.5](temperature)", "-18.5"),
        ("a course on [C++](topic)", "C++"),
    ],
)
def test_a_span_is_learnt_and_parses_back(markup, surface, settle):
    example = marked(markup, "any")
    pupil = settle(Pupil(example))
    for text in (example["text"], "ok " + example["text"]):
        found = [(text[slot.start : slot.end], slot.value) for slot in pupil.parse(text).slots]
        assert (surface, surface) in found
    assert len(pupil.slots(example["text"])) == 1


def test_sign_and_point_survive_in_a_new_number(settle):
    pupil = settle(Pupil(marked("set the freezer to [-18.5](temperature)", "set")))
    assert pupil.slots("set the freezer to -20.25") == [("temperature", "-20.25")]


def test_of_two_overlapping_spans_the_longer_is_learnt():
    spans = [{"slot": "city", "start": 7, "end": 11}, {"slot": "venue", "start": 3, "end": 16}]
    pupil = Pupil({"text": "to the York Hall", "intent": "go", "slots": spans})
    assert pupil.slots("to the York Hall") == [("venue", "the York Hall")]
