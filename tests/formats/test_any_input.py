"""Seeded property tests: whatever comes in, a sound result or one of Sluice's errors comes out."""

import json
import random
import shutil
from contextlib import suppress
from unicodedata import normalize

import msgpack
import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sluice.connectors.formats import decode
from sluice.connectors.formats.markup import read_markup, split_acts
from sluice.engine.schema.dialogue_acts import Item, read_item
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.messages import Amendment, Example, Request, Skipped, to_wire
from sluice.engine.schema.validation import merge, read_message
from sluice.state.errors import SluiceError
from tests.formats.reading import FIXTURES, messages, spans, write
from tests.formats.test_recognisers import HEARD, USER
from tests.formats.test_untidy_files import FILES

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)

ODD_VALUES = [
    *[None, True, 0, -1, 3, 2**63, 1.5, 1e308, float("nan"), [], {}, [[]], [None], [{}], {"": {}}],
    *["", " ", "a", "a()", "\0", "\ud800", "user", "example"],
]
MESSAGES = [
    {"id": "u1", "text": "thai", "intent": "x", "pin": True, "kind": "example", "meta": {"a": 1}},
    {"text": "thai", "slots": [{"slot": "a", "start": 0, "end": 4, "value": "b"}], "acts": ["a()"]},
    {"id": 1, "nbest": [{"text": "a", "p": 0.5}, {"text": "b"}], "context": ["a()"], "meta": [1]},
    {"id": 1, "amend": True, "text": "a", "out_of_scope": True, "nbest": [{"text": "", "logp": 1}]},
    {"values": {"food": {"thai": ["siamese"]}}, "remove_values": {"food": ["greek"]}},
    {"retract": "u1"},
    USER,
    *[data for data, _ in HEARD.values()],
]


def with_one_part_replaced(data, others):
    """Every copy of `data` in which one part is one of `others`, or of `others(part)`."""
    yield from others(data) if callable(others) else others
    if isinstance(data, dict | list):
        for key in data if isinstance(data, dict) else range(len(data)):
            for part in with_one_part_replaced(data[key], others):
                copy = data.copy()
                copy[key] = part
                yield copy


def damaged(data, chance):
    at, insert = chance.randrange(len(data)), chance.choice([*b'"\n\t ,:-[]{}()#&*|\\0\0\xff'])
    return data[:at] + bytes([insert]) * chance.randrange(3) + data[at + chance.randrange(4) :]


def check_record(record):
    """Whatever is accepted can be written out and read back, and so can any error."""
    for as_request in (False, True):
        try:
            message = decode(record, as_request=as_request)
            if isinstance(message, Amendment):
                message = merge(Request("thai"), message)
        except MessageError as error:
            msgspec.json.encode([str(error), error.id])
            continue
        if not isinstance(message, Skipped):
            assert decode(msgspec.json.encode(to_wire(message))) == message


@seeded
@given(st.binary())
def test_any_bytes_give_a_message_or_an_error(record):
    check_record(record)


def test_so_does_any_message_with_an_odd_part():
    for message in MESSAGES:
        for data in with_one_part_replaced(message, ODD_VALUES):
            check_record(json.dumps(data).encode())
        for data in with_one_part_replaced(message, [b"\xff", {1: 2}, msgpack.ExtType(1, b"")]):
            check_record(msgpack.packb(data))


def test_so_does_any_damaged_message():
    chance = random.Random(0)
    for message in MESSAGES * 100:
        check_record(damaged(json.dumps(message).encode(), chance))
        check_record(damaged(msgpack.packb(message), chance))


def check_file(path):
    with suppress(SluiceError):
        for message in messages(path):
            if isinstance(message, Example):
                assert read_message(to_wire(message)) == message


@pytest.mark.parametrize("name", [*FILES, "dstc/call-1/label.json"])
def test_any_damaged_file_gives_records_or_an_error(name, tmp_path):
    path = shutil.copytree(FIXTURES, tmp_path / "damaged") / name
    clean, chance = path.read_bytes(), random.Random(0)
    for _ in range(150):
        check_file(write(path, damaged(damaged(clean, chance), chance)))
    if path.suffix == ".json":
        for data in with_one_part_replaced(json.loads(clean), [None, 3, "\ud800", "", [], {}]):
            check_file(write(path, json.dumps(data)))


names = st.text(st.characters(categories=["L", "M", "N"], include_characters="-._"), min_size=1)


@seeded
@given(st.lists(st.builds(Item, names, st.just("") | names, st.none() | st.text()), unique=True))
def test_any_acts_survive_writing_and_reading(items):
    written = [str(item) for item in items]
    assert [read_item(text) for text in written] == items
    assert split_acts("&".join(written)) == written
    composed = [Item(normalize("NFC", a), normalize("NFC", s), v) for a, s, v in items]
    decoded = decode(json.dumps({"text": "", "acts": written}).encode()).acts
    assert list(map(read_item, decoded)) == list(dict.fromkeys(composed))


plain = st.text(st.characters(codec="utf-8", exclude_characters="[]"), max_size=12)


@seeded
@given(st.lists(st.tuples(plain, plain.filter(str.strip), names), max_size=5), plain)
def test_any_marked_text_keeps_its_spans(parts, last):
    text, entities = read_markup("".join("{}[{}]({})".format(*part) for part in parts) + last)
    assert text == "".join(before + words for before, words, _ in parts) + last
    slots = [entity | {"slot": entity["entity"]} for entity in entities]
    example = read_message({"text": text, "slots": slots})
    assert spans(example) == [(slot, words) for _, words, slot in parts]
