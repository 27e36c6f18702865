"""Supplied values, canonical forms and mishearings."""

import pytest

from tests.helpers import Pupil, household, marked

TEA = [
    marked(template.format(f"[{tea}](tea)"), "tea")
    for tea in ("mint", "jasmine")
    for template in ("a cup of {}", "i would like a pot of {}", "can i have some {} tea")
]


def test_supplied_values_are_found_at_once_but_not_everywhere(settle):
    pupil = settle(Pupil(*TEA)).learn({"values": {"tea": {"rooibos": [], "may": []}}})
    assert pupil.slots("a cup of rooibos") == [("tea", "rooibos")]
    assert pupil.slots("may I have a cup of mint") == [("tea", "mint")]
    assert pupil.slots("a cup of may") == [("tea", "may")]


def test_a_removed_value_stays_out_until_it_is_supplied_again(settle):
    pupil = settle(Pupil(*TEA)).learn({"remove_values": {"tea": ["mint"]}})
    assert pupil.slots("a cup of mint") == []
    settle(pupil.learn(marked("some [mint](tea) please", "tea")))
    assert pupil.slots("some mint please") == []
    pupil.learn({"values": {"tea": {"mint": ["peppermint"]}}})
    assert pupil.slots("a cup of peppermint") == [("tea", "mint")]


def test_a_value_supplied_again_has_lost_its_old_forms():
    pupil = Pupil(*TEA, {"values": {"tea": {"sencha": ["green"]}}})
    pupil.learn({"remove_values": {"tea": ["sencha"]}}, {"values": {"tea": {"sencha": []}}})
    assert pupil.slots("a cup of sencha") == [("tea", "sencha")]
    assert pupil.slots("a cup of green") != [("tea", "sencha")]


def test_a_form_resolves_by_its_own_slot(settle):
    pupil = Pupil(
        {"values": {"size": {"medium": ["m"], "large": ["l"]}, "unit": {"metre": ["m"]}}},
        marked("a shirt in size [large](size)", "buy"),
        marked("a coat in size [medium](size)", "buy"),
        marked("[3](amount) [metre](unit) of rope", "buy"),
        marked("[5](amount) [foot](unit) of cable", "buy"),
    )
    settle(pupil)
    assert pupil.slots("a shirt in size m") == [("size", "medium")]
    assert pupil.slots("2 m of rope") == [("amount", "2"), ("unit", "metre")]


def test_one_value_can_fill_two_slots(settle):
    trips = [("Oslo", "Graz"), ("Lyon", "Oslo"), ("Graz", "Lyon")]
    pupil = settle(Pupil(*(marked(f"from [{a}](from) to [{b}](to)", "go") for a, b in trips)))
    assert pupil.slots("from Oslo to Oslo") == [("from", "Oslo"), ("to", "Oslo")]


def test_a_known_value_is_found_however_it_is_punctuated(settle):
    pupil = Pupil({"values": {"device": {"Studio 4 Desk Lamp": []}}})
    pupil.learn(marked("turn on the [fan](device)", "on"), marked("[heater](device)", "on"))
    result = settle(pupil).parse("Studio-4 desk lamp.")
    assert [(s.value, s.start, s.end) for s in result.slots] == [("Studio 4 Desk Lamp", 0, 18)]


def test_rival_hypotheses_give_rival_values(settle):
    pupil = settle(Pupil(*(marked(f"call [{n}](name)", "call") for n in ("Jon", "Joan", "Ada"))))
    result = pupil.parse(
        {"nbest": [{"text": "call Jon", "p": 0.5}, {"text": "call Joan", "p": 0.45}]}
    )
    (slot,) = result.slots
    assert (result.text, slot.value, slot.alternatives[0].value) == ("call Jon", "Jon", "Joan")
    assert slot.p == pytest.approx(slot.alternatives[0].p, abs=0.1)


def test_a_hypothesis_with_a_known_value_can_win(settle):
    pupil = settle(Pupil(*household(100, ["music"])))
    heard = [{"text": "play some chess", "p": 0.55}, {"text": "play some jazz", "p": 0.45}]
    result = pupil.parse({"nbest": heard})
    assert (result.text, result.slots[0].value) == ("play some jazz", "jazz")


def test_a_repeated_mishearing_resolves_only_where_the_slot_fits(settle):
    pupil = Pupil(*household(60, ["lights", "timer"]))
    slip = {
        "text": "dim the steady",
        "intent": "lights",
        "slots": [{"slot": "room", "value": "study"}],
    }
    settle(pupil.learn(slip, slip, slip))
    assert pupil.slots("light up the steady") == [("room", "study")]
    assert pupil.slots("keep it steady") == []


def test_a_mishearing_is_learnt_from_the_list_beside_a_transcript():
    slip = marked("dim the [study](room)", "lights", nbest=[{"text": "dim the steady"}])
    pupil = Pupil(*household(60, ["lights"]), slip)
    assert pupil.slots("light up the steady") != [("room", "study")]
    assert pupil.learn(slip).slots("light up the steady") == [("room", "study")]


def test_a_value_that_sounds_nothing_like_its_words_is_found_by_elimination():
    nickname = {"text": "get me to gotham", "intent": "travel"}
    nickname["slots"] = [{"slot": "city", "value": "New York"}]
    pupil = Pupil(*household(30, ["travel"]), nickname, nickname)
    assert pupil.slots("book a trip to gotham") == [("city", "New York")]


def test_a_large_list_takes_additions_and_its_blank_never_matches():
    streets = {f"{number} elm street": [] for number in range(200_000)}
    pupil = Pupil({"values": {"street": {**streets, "nowhere": ["", " ", "..."]}}})
    pupil.learn(marked("drive to [7 elm street](street)", "drive"), marked("drive on", "drive"))
    pupil.learn({"values": {"street": {"Mill Lane": []}}})
    assert pupil.slots("drive to 199999 elm street") == [("street", "199999 elm street")]
    assert pupil.slots("drive to mill lane") == [("street", "Mill Lane")]
    assert pupil.slots("drive on ...") == []
