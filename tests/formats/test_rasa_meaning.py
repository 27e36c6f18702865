"""Rasa's data means to Sluice what it means to Rasa."""

import json
from collections import Counter

import pytest

from sluice.connectors.formats import read_dataset
from sluice.connectors.formats.rasa.project import read_rasa
from tests.formats.reading import examples, faults, messages, write

TRIPS = "nlu:\n- intent: fly\n  examples: |\n" + "".join(
    f"    - fly to [{city}](city)\n    - fly to [{city}](city) on [{day}](day)\n"
    for city, day in [
        ("Oslo", "Monday"),
        ("Rome", "Friday"),
        ("Lima", "Sunday"),
        ("Bern", "Friday"),
    ]
)


def test_a_synonym_that_no_example_annotates_still_gives_the_value(open_engine, tmp_path):
    synonyms = "- synonym: New York\n  examples: |\n    - NYC\n"
    synonyms += "- synonym: Saturday\n  examples: |\n    - sat\n"
    engine = open_engine()
    engine.learn_many(messages(write(tmp_path / "nlu.yml", TRIPS + synonyms)))
    engine.rebuild()
    for text, expected in [
        ("fly to NYC", [("city", "New York")]),
        ("fly to NYC on sat", [("city", "New York"), ("day", "Saturday")]),
    ]:
        assert [(slot.slot, slot.value) for slot in engine.parse(text).slots] == expected


@pytest.mark.parametrize("value", [2, 0, 1.5, True, False])
def test_a_value_keeps_its_type_on_every_span_that_takes_it(value, tmp_path):
    label = json.dumps({"entity": "n", "value": value})
    inline = f"nlu:\n- intent: a\n  examples: |\n    - [some]{label}\n    - for [Some](n)\n"
    data = {
        "common_examples": [{"text": "some", "entities": [{"entity": "n", "start": 0, "end": 4}]}],
        "entity_synonyms": [{"value": value, "synonyms": ["some"]}],
    }
    for name, content, spans in [
        ("nlu.yml", inline, 2),
        ("nlu.json", json.dumps({"rasa_nlu_data": data}), 1),
    ]:
        rows = read_rasa(write(tmp_path / name, content), Counter())
        values = [slot["value"] for row in rows for slot in row.data.get("slots", ())]
        assert list(map(repr, values)) == [repr(value)] * spans


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("stories.yml", "version: '3.1'\nstories:\n- story: [a\n\tsteps:"),
        ("rules.yml", "rules:\n- rule: café\n".encode("latin-1")),
        ("responses.yml", "responses:\n  utter_hi: []\n".encode("utf-16")),
        ("menu.json", '{"dishes": ["soup",]}'),
    ],
)
def test_a_broken_file_that_sluice_does_not_use_is_only_mentioned(name, content, tmp_path):
    write(tmp_path / "data/nlu.yml", TRIPS)
    write(tmp_path / "data" / name, content)
    assert (len(examples(tmp_path)), faults(tmp_path)) == (8, {})
    assert name in "".join(read_dataset(tmp_path).notes)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("both.yml", "stories: [\nnlu:\n- intent: a"),
        ("unknown.yml", "nul: ["),
        ("more.json", '{"rasa_nlu_data": {'),
    ],
)
def test_a_broken_file_that_may_hold_examples_is_a_fault(name, content, tmp_path):
    write(tmp_path / "data/nlu.yml", TRIPS)
    write(tmp_path / "data" / name, content)
    assert name in faults(tmp_path)["data"]
