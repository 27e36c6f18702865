"""DAICLR, and what the slot model adds to it."""

from tests.helpers import Pupil

FOODS = ["thai", "greek", "indian", "french", "korean", "polish"]


def restaurant():
    for food in FOODS:
        yield {"text": f"i want {food} food", "acts": [f'inform(food="{food}")']}
        yield {"text": f"not {food} food", "acts": [f'deny(food="{food}")']}
        yield {"text": f"is it {food}", "acts": [f'confirm(food="{food}")']}
        yield {"text": "the phone number", "acts": ["request(phone)"]}


def test_acts_learnt_apart_come_out_together():
    pupil = Pupil(
        {"text": "lock the door", "acts": ["lock(door)"]},
        {"text": "stop the music", "acts": ["stop(music)"]},
    )
    assert pupil.acts("lock the door and stop the music") == {"lock(door)", "stop(music)"}
    assert pupil.acts("stop the music") == {"stop(music)"}


def test_abstraction_carries_an_item_to_every_listed_value():
    pupil = Pupil({"values": {"food": {"welsh": ["cymru"]}}}, *restaurant())
    assert pupil.acts("i want cymru food") == {'inform(food="welsh")'}
    assert pupil.acts("is it welsh") == {'confirm(food="welsh")'}


def test_acts_come_out_for_a_value_in_no_list(settle):
    pupil = settle(Pupil(*restaurant()))
    assert pupil.acts("not eritrean food") == {'deny(food="eritrean")'}
    assert pupil.slots("not eritrean food") == [("food", "eritrean")]


def test_one_category_serves_two_slots_and_a_removal_reaches_both(settle):
    stops = ["Anděl", "Florenc", "Muzeum", "Smíchov", "Zličín"]
    pupil = Pupil({"values": {"stop": {stop: [] for stop in stops}}})
    for a in stops[:3]:
        for b in set(stops[:3]) - {a}:
            acts = [f'inform(from_stop="{a}")', f'inform(to_stop="{b}")']
            pupil.learn({"text": f"z {a} na {b}", "acts": acts})
    settle(pupil)
    expected = {'inform(from_stop="Zličín")', 'inform(to_stop="Smíchov")'}
    assert pupil.acts("z Zličín na Smíchov") == expected
    pupil.learn({"remove_values": {"stop": ["Muzeum"]}})
    assert pupil.acts("z Anděl na Muzeum") == {'inform(from_stop="Anděl")'}


def test_a_value_that_no_words_spell_gets_a_specialised_classifier():
    pupil = Pupil(*restaurant(), {"text": "anything will do", "acts": ['inform(="dontcare")']})
    assert pupil.acts("anything will do") == {'inform(="dontcare")'}


def test_the_systems_last_act_decides_what_a_word_means():
    turns = [
        {"text": "any", "context": [f"request({slot})"], "acts": [f'inform({slot}="dontcare")']}
        for slot in ("food", "area")
    ]
    pupil = Pupil(*turns * 3)
    for turn in turns:
        assert pupil.acts({"text": "any", "context": turn["context"]}) == set(turn["acts"])


def test_a_parse_reads_the_list_and_never_the_transcript():
    pupil = Pupil(*restaurant())
    heard = [{"text": "the phone number", "p": 0.9}, {"text": "the bone number", "p": 0.1}]
    assert pupil.parse({"text": "i want thai food", "nbest": heard}) == pupil.parse(
        {"nbest": heard}
    )
    assert pupil.acts({"nbest": heard}) == {"request(phone)"}


def test_one_short_example_teaches_a_new_item_to_a_seasoned_model():
    pupil = Pupil(*list(restaurant()) * 40, {"text": "yes", "acts": ["affirm()"]})
    assert pupil.acts("yes") == {"affirm()"}
    pupil.learn({"text": "the phone number there", "acts": ["request(addr)"]})
    assert pupil.acts("the phone number there") == {"request(addr)"}


def test_a_value_with_quotes_is_written_as_a_json_string():
    acts = ['inform(name="the \\"Ox\\"")']
    assert Pupil({"text": 'find the "Ox"', "acts": acts}).acts('find the "Ox"') == set(acts)
