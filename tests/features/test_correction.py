"""The second, looser try at words and values."""

import random
import string

import pytest

from tests.helpers import Pupil, marked

PLACES = [
    *["Besançon", "Łódź", "Diyarbakır", "İznik", "King's Lynn", "McAllen", "New Haven", "Wrocław"],
    *["Stockholm", "Philadelphia", "library", "beach", "Москва", "الإسكندرية", "Oslo", "Lima"],
    "Mœurs",
]
ROWS = [
    *(marked(f"take me to [{place}](place)", "go") for place in ("Oslo", "Lima", "Graz", "Bern")),
    marked("drive to [Lima](place) now", "go"),
    *(marked(text, "cancel") for text in ("cancel", "cancel the trip", "abort")),
    *(marked(text, "invoice") for text in ("invoice", "send my invoice", "receipt")),
]


@pytest.fixture(scope="module")
def pupil(kernels):
    return Pupil({"values": {"place": PLACES}}, *ROWS).rebuild()


@pytest.mark.parametrize(
    ("said", "value"),
    [
        ("besancon", "Besançon"),
        ("lodz", "Łódź"),
        ("DIYARBAKIR", "Diyarbakır"),
        ("moeurs", "Mœurs"),
        ("iznik", "İznik"),
        ("Óslo", "Oslo"),
        ("الاسكندرية", "الإسكندرية"),
        ("kings lynn", "King's Lynn"),
        ("Mc Allen", "McAllen"),
        ("newhaven", "New Haven"),
        ("libraries", "library"),
        ("beaches", "beach"),
        ("Москву", "Москва"),
        ("Stokcholm", "Stockholm"),
        ("Stockhollm", "Stockholm"),
        ("Stokholm", "Stockholm"),
        ("Stockhilm", "Stockholm"),
        ("Filadelfia", "Philadelphia"),
    ],
)
def test_a_near_miss_gives_the_canonical_value_at_a_lower_probability(pupil, said, value):
    [loose], [exact] = (pupil.parse(f"take me to {words}").slots for words in (said, value))
    assert (loose.value, loose.start, loose.end) == (value, 11, 11 + len(said))
    assert 0.4 < loose.p < exact.p
    assert said in [other.value for other in loose.alternatives]


@pytest.mark.parametrize("said", ["Lama", "Lira", "Osla", "Rima", "Limo", "Oslia"])
def test_a_short_word_is_not_taken_for_another(pupil, said):
    assert pupil.slots(f"take me to {said}") == [("place", said)]


@pytest.mark.parametrize("text", ["cancell", "cnacel", "CANCÉL", "invoicee", "invoce", "reciept"])
def test_a_misspelt_word_is_enough_for_an_intent(pupil, text):
    assert pupil.intent(text) == ("cancel" if text[0] in "cC" else "invoice")


def test_values_that_the_list_tells_apart_are_never_joined(kernels):
    places = ["Granada", "Grenada", "Malé", "Male", "Holm", "Holms"]
    pupil = Pupil({"values": {"place": places}}, *ROWS).rebuild()
    assert [pupil.slots(f"take me to {place}") for place in places] == [
        [("place", p)] for p in places
    ]
    assert pupil.slots("take me to Grinada") == [("place", "Grinada")]


def test_a_new_name_is_not_corrected_to_an_earlier_one(kernels):
    names = ["Daniel", "Robert", "Martina", "Felix", "Ingrid", "Alexandro"]
    pupil = Pupil(*(marked(f"my name is [{name}](name)", "name") for name in names)).rebuild()
    for name in ("Daniela", "Roberts", "Marina", "Alexandra"):
        assert pupil.slots(f"my name is {name}") == [("name", name)]


def test_a_value_is_found_inside_a_compound(kernels):
    rooms = {"values": {"rum": ["kök", "hall", "garage", "källare", "vardagsrum"]}}
    rows = ["tänd [hall](rum)lampan", "tänd [garage](rum)lampan", "tänd i [kök](rum)", "släck allt"]
    pupil = Pupil(rooms, *map(marked, rows)).rebuild()
    for text, value in [
        ("tänd källarelampan", "källare"),
        ("tänd vardagsrumbelysning", "vardagsrum"),
    ]:
        [slot] = pupil.parse(text).slots
        assert (slot.value, text[slot.start : slot.end]) == (value, value)


@pytest.mark.parametrize("said", ["Stockholmia", "beachcombers", "sublibrary"])
def test_english_examples_show_that_a_longer_word_is_another_word(pupil, said):
    assert pupil.slots(f"take me to {said}") == [("place", said)]


def test_a_value_is_found_behind_an_attached_prefix(kernels):
    cities = {"values": {"city": ["חיפה", "אילת", "עכו", "נתניה"]}}
    rows = ["רכבת אל [חיפה](city)", "רכבת אל [עכו](city)", "רכבת ל[אילת](city)"]
    pupil = Pupil(cities, *map(marked, rows)).rebuild()
    assert pupil.slots("רכבת לנתניה") == pupil.slots("רכבת בנתניה") == [("city", "נתניה")]


def test_no_part_of_a_removed_value_is_a_value_and_no_neighbour_takes_its_place(kernels):
    venues = {"values": {"venue": ["the old forge", "casa luna", "Marcello", "Marcella"]}}
    rows = [marked(f"reserve [{venue}](venue)", "book") for venue in venues["values"]["venue"]]
    pupil = Pupil(venues, *rows).rebuild()
    pupil.learn({"remove_values": {"venue": ["the old forge", "Marcella"]}})
    assert pupil.slots("reserve the old forge") == pupil.slots("reserve Marcella") == []


def test_a_typo_is_found_among_very_many_values(kernels):
    chance = random.Random(0)
    many = ["".join(chance.choices(string.ascii_lowercase, k=8)) + "ton" for _ in range(50_000)]
    pupil = Pupil({"values": {"place": many}}, *ROWS)
    for value in many[::5000]:
        for at in range(1, 10):
            assert pupil.slots(f"take me to {value[:at]}{value[at + 1 :]}") == [("place", value)]
