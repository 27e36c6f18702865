"""Data at sizes that no public corpus has, made from real rows and made-up words."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from sluice.engine.schema.messages import Example, Slot

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
NEW_VALUE_SHARE = 0.2  # so that the vocabulary goes on growing, as it does in a real stream


def word(rng: random.Random) -> str:
    return "".join(rng.choices(_SYLLABLES, k=4))


def recombined(rows: Sequence[Example], count: int) -> list[Example]:
    """`count` distinct texts: the rows' sentences, with other values in their slots."""
    rng = random.Random(0)
    values = defaultdict(list)
    for row in rows:
        for slot in row.slots:
            values[slot.slot].append(row.text[slot.start : slot.end])
    made: dict[str, Example] = {}
    while len(made) < count:
        row = rng.choice(rows)
        text, slots, copied = "", [], 0
        for slot in sorted(row.slots, key=lambda slot: slot.start):
            value = word(rng) if rng.random() < NEW_VALUE_SHARE else rng.choice(values[slot.slot])
            text += row.text[copied : slot.start] + value
            slots.append(Slot(slot.slot, len(text) - len(value), len(text)))
            copied = slot.end
        text += row.text[copied:]
        made[text] = Example(text, intent=row.intent, slots=tuple(slots))
    return list(made.values())


def split_intents(rows: Sequence[Example], count: int) -> list[Example]:
    """The rows under `count` intents, each a share of a real one that ends in a word of its own.

    The same intents come out for any rows that hold the same real ones.
    """
    real = sorted({row.intent for row in rows})
    names = random.Random(0)
    shares = defaultdict(list)
    for number in range(count):
        shares[real[number % len(real)]].append(word(names))
    rng = random.Random(1)
    keywords = (rng.choice(shares[row.intent]) for row in rows)
    return [
        replace(row, text=f"{row.text} {keyword}", intent=f"{row.intent}_{keyword}")
        for row, keyword in zip(rows, keywords, strict=True)
    ]


def place_names(count: int) -> list[str]:
    """Distinct names. Some open with a common word, so that parsing has near misses to reject."""
    rng = random.Random(0)
    names: dict[str, None] = {}
    while len(names) < count:
        opening = rng.choice(["", "", "", "the ", "new ", "north "])
        names[f"{opening}{word(rng)} {rng.choice(['park', 'hill', 'city', 'falls'])}"] = None
    return list(names)


def novel_texts(rows: Sequence[Example], count: int) -> Iterator[str]:
    """The rows' texts, each with a made-up word, which would fill any cache or vocabulary."""
    rng = random.Random(0)
    return (f"{rng.choice(rows).text} {word(rng)}" for _ in range(count))
