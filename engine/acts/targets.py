"""Which classifier learns each labelled item: an abstract one, or a specialised one (3.1)."""

import struct
from typing import NamedTuple

from sluice.engine.acts.classifier import ABSTRACT, SPECIALISED
from sluice.engine.features.gazetteer import Lexicon
from sluice.engine.features.utterance import heard_texts
from sluice.engine.numeric.hashing import name_key
from sluice.engine.numeric.vocabulary import Labels
from sluice.engine.schema.dialogue_acts import read_item
from sluice.engine.schema.messages import Example
from sluice.engine.text.characters import HYPOTHESIS_BREAK, to_glyphs

# A value that was said and not heard gets a specialised classifier once that has happened this
# often. One that no words spell out gets it at once, since nothing else could learn it.
MISSES = 8


class Targets(NamedTuple):
    packed: bytes  # for `Teacher.teach`
    items: list[int]  # the classifiers that the example supports
    served: list[tuple[int, int]]  # a category, and an abstract item that took a value from it
    missed: list[str]  # items whose value was not heard


def read_targets(
    labels: Labels,
    lexicon: Lexicon,
    example: Example,
    said: set[tuple[str, str | None]],
    misses: dict[str, int],
) -> Targets:
    """`said` has the slots and values found in the transcript. `misses` counts earlier misses."""
    keys, items, served, missed = [], [], [], []
    heard: list[tuple[int, ...]] | None = None
    for act in dict.fromkeys(example.acts or ()):
        kind, slot, value = read_item(act)
        keys += [name_key(act), 0]
        if value is None:
            items.append(labels.number(act, SPECIALISED))
            continue
        if heard is None:
            glyphs = HYPOTHESIS_BREAK.join(map(to_glyphs, heard_texts(example)))
            heard = lexicon.read(glyphs)[1].tolist()
        abstract, own, key = f"{kind}({slot}=)", name_key(slot), name_key(value)
        keys += [name_key(abstract), key]
        holders = {
            category
            for category, its_value, *_, supplied in heard
            if its_value == key and (supplied or category == own)
        }
        if holders or (slot, value) in said:
            items.append(labels.number(abstract, ABSTRACT))
            served += [(category, items[-1]) for category in sorted(holders | {own})]
        if not holders:
            missed.append(act)
            if (slot, value) not in said or misses.get(act, 0) + 1 >= MISSES:
                items.append(labels.number(act, SPECIALISED, key))
    return Targets(struct.pack(f"={len(keys)}q", *keys), items, served, missed)
