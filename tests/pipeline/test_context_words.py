"""The words around a value decide its role, and negation and order outweigh shared words."""

import pytest

from tests.helpers import Pupil, household, marked

SHIPPING = [
    "ship [3](boxes) boxes from the [depot](source) to the [market](target)",
    "ship [8](boxes) boxes from the [mill](source) to the [harbour](target)",
    "carry [5](boxes) boxes to the [market](target) from the [mill](source)",
    "haul it from the [depot](source) to the [school](target)",
    "deliver to the [harbour](target)",
    "collect from the [quarry](source)",
    "bring [2](boxes) boxes from the [quarry](source) to the [school](target)",
]
TRAINS = [
    "[東京](from)から[大阪](to)まで",
    "[東京](from)から[京都](to)までの切符",
    "[仙台](from)から[大阪](to)まで行きたい",
    "[京都](to)までの電車",
    "[仙台](from)から乗ります",
]


def test_a_value_that_was_seen_in_one_role_takes_the_other(kernels, settle):
    pupil = settle(Pupil(*household(50), *(marked(row, "ship") for row in SHIPPING)))
    found = pupil.slots("ship 6 boxes from the harbour to the depot")
    assert found == [("boxes", "6"), ("source", "harbour"), ("target", "depot")]
    assert pupil.slots("deliver to the quarry") == [("target", "quarry")]


def test_the_word_after_a_value_can_decide_its_role(kernels):
    pupil = Pupil(*(marked(row, "train") for row in TRAINS)).rebuild()
    assert pupil.slots("大阪から東京まで") == [("from", "大阪"), ("to", "東京")]


def test_free_text_is_not_cut_at_a_familiar_word(kernels):
    notes = [
        "fix gutter",
        "order more seed trays",
        "ring Anna back",
        "renew insurance",
        "oil bike chain",
    ]
    rows = [
        marked(f"{lead} [{note}](note)", "note")
        for lead, note in zip(["note down", "jot down"] * 3, notes, strict=False)
    ]
    pupil = Pupil(*household(50), *rows).rebuild()
    for note in ("take the ladder to the neighbours", "ask how long a train is"):
        assert pupil.slots(f"note down {note}") == [("note", note)]


@pytest.mark.parametrize("negation", ["don't", "do not", "never"])
def test_one_negated_example_does_not_take_over_the_plain_request(kernels, negation):
    pupil = Pupil(*household(100), marked(f"{negation} start a timer this evening", "cancel"))
    for _ in range(2):
        assert pupil.intent("start a timer this evening") == "timer"
        assert pupil.intent(f"{negation} start a timer this evening") == "cancel"
        assert pupil.intent(f"{negation} start a timer") == "cancel"
        pupil.rebuild()


def test_the_same_holds_for_acts(kernels):
    rows = {"water the lawn": "water()", "water the beds": "water()", "open the gate": "open()"}
    pupil = Pupil(*({"text": text, "acts": [act]} for text, act in [*rows.items()] * 2))
    pupil.learn({"text": "don't water the lawn today", "acts": ["skip()"]})
    assert pupil.acts("water the lawn today") == {"water()"}


def test_a_negation_outweighs_the_words_that_it_shares(kernels):
    good = ["die Suppe ist lecker", "es war sehr gut", "der Kaffee ist heiß", "ich bin zufrieden"]
    bad = ["die Suppe ist nicht lecker", "es war nicht gut", "ich bin nicht zufrieden", "schlimm"]
    rows = [
        row
        for one, other in zip(good, bad, strict=True)
        for row in (marked(one, "good"), marked(other, "bad"))
    ]
    assert Pupil(*rows).intent("der Kaffee ist nicht heiß") == "bad"


def test_word_order_tells_two_intents_apart(kernels):
    forms = ["convert {} to {}", "turn {} into {}", "go from {} to {}", "change my {} to {}"]
    orders = {"to_km": ("miles", "kilometres"), "to_miles": ("kilometres", "miles")}
    pupil = Pupil(*(marked(f.format(*o), name) for f in forms for name, o in orders.items()))
    for name, order in orders.items():
        assert pupil.intent("how do i get from {} to {}".format(*order)) == name


def test_a_list_that_serves_two_roles_leaves_the_role_to_the_words(kernels, settle):
    sites = {"values": {"site": ["depot", "market", "mill", "harbour", "school", "quarry"]}}
    pupil = settle(Pupil(sites, *(marked(row, "ship") for row in SHIPPING)))
    found = pupil.slots("ship 6 boxes leaving the market to the depot")
    assert found == [("boxes", "6"), ("source", "market"), ("target", "depot")]


def test_roles_need_not_have_come_in_one_sentence(kernels, settle):
    rows = [f"un tè con [{each}](extra)" for each in ("latte", "miele", "menta")]
    rows += [f"un tè senza [{each}](omit)" for each in ("zucchero", "limone", "ghiaccio")]
    pupil = settle(Pupil(*(marked(row, "order") for row in rows)))
    assert pupil.slots("un tè senza latte") == [("omit", "latte")]
    assert pupil.slots("un tè con limone") == [("extra", "limone")]


def test_dictated_words_do_not_decide_the_intent(kernels, settle):
    notes = ["fix the gutter", "order more seed trays", "ring Anna back", "oil bike chain"]
    pupil = settle(Pupil(*(marked(f"jot down [{n}](note)", "note") for n in notes), *household(80)))
    assert pupil.intent("jot down turn on the lights in the attic") == "note"
    assert pupil.intent("turn on the lights in the attic") == "lights"


@pytest.mark.parametrize("text", ["don't start a timer", "never dim the hall", "do not play jazz"])
def test_a_refusal_that_no_example_taught_is_not_carried_out(kernels, text):
    assert Pupil(*household(100)).intent(text) is None


def test_a_negation_may_follow_its_verb(kernels):
    pupil = Pupil(*(marked(f"schalte {it} ein", "ein") for it in ("das Radio", "den Ofen")))
    assert pupil.intent("schalte den Ofen bitte ein") == "ein"
    assert pupil.intent("schalte den Ofen nicht ein") is None
