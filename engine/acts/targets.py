"""Which classifier learns each labelled item: a delexicalised or a specialised one (3.1)."""

import struct
from typing import NamedTuple

from sluice.engine.features.encoding import read_texts
from sluice.engine.features.gazetteer import Gazetteer, Mention
from sluice.engine.numeric.hashing import name_key
from sluice.engine.numeric.vocabulary import Vocabulary
from sluice.engine.schema.dialogue_acts import read_item
from sluice.engine.schema.messages import Example, heard_texts

# A value that was said and not heard gets a specialised classifier once that has happened this
# often. One that no words spell out gets it at once, since nothing else could learn it.
MISSES = 8


class Targets(NamedTuple):
    packed: bytes  # for `Instance.items`
    items: list[int]  # the classifiers that the example supports
    categories: list[tuple[int, int]]  # a category, and an item that took a value from it
    missed: list[str]  # items whose value was not heard


def read_targets(
    example: Example,
    labels: Vocabulary,
    gazetteer: Gazetteer,
    said: set[tuple[str, str | None]],
    misses: dict[str, int],
) -> Targets:
    """`said` has the slots and values found in the transcript. `misses` counts earlier misses."""
    keys, items, categories, missed = [], [], [], []
    heard: list[Mention] | None = None
    for act in dict.fromkeys(example.acts or ()):
        kind, slot, value = read_item(act)
        keys.append((name_key(act), 0))
        if value is None:
            items.append(labels.number(act))
            continue
        if heard is None:
            heard = read_texts(gazetteer, *heard_texts(example)).matches
        delexicalized, own, key = f"{kind}({slot}=)", name_key(slot), name_key(value)
        keys.append((name_key(delexicalized), key))
        holders = {
            match.category
            for match in heard
            if match.value_key == key and (match.is_supplied or match.category == own)
        }
        if holders or (slot, value) in said:
            items.append(labels.number(delexicalized, is_delexicalized=True))
            categories += [(category, items[-1]) for category in sorted(holders | {own})]
        if not holders:
            missed.append(act)
            if (slot, value) not in said or misses.get(act, 0) + 1 >= MISSES:
                items.append(labels.number(act, value_key=key))
    packed = b"".join([struct.pack("=qq", *pair) for pair in sorted(keys)])
    return Targets(packed, items, categories, missed)
