"""Variants of the training texts, which show the CRF what the examples leave out."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from sluice.engine.features.encoding import split_tokens, with_tokens
from sluice.engine.slots.candidates import FREE_LENGTH, FREE_NOVELTY
from sluice.engine.slots.crf.texts import Text

# The share of a slot's spans that should look new in training: more for a slot with more values.
NOVEL_SHARE, NOVEL_PER_VALUE = 0.3, 0.005
MOST_VARIANTS = 40  # of one kind for one slot; a slot with many examples needs none
OPEN_NOVELTY, CONJOINED = 0.4, 3  # a slot with this share of new values gets so many with `and`
LONGEST_INSERTION = 4  # tokens
# So many texts come again without capitals and punctuation, so that a request can do without them.
UNCUED_TEXTS, UNCUED_SHARE = 300, 0.25


def augment(
    texts: list[Text], siblings: Mapping[int, set[int]], everyday: list[Text], joiner: bytes
) -> list[Text]:
    """`everyday` has the texts of every intent, and `joiner` is the token of a joining word."""
    places = defaultdict[int, list[tuple[Text, int]]](list)
    for text in texts:
        for at, (_, _, slot) in enumerate(text.spans):
            places[slot].append((text, at))
    chance, variants = random.Random(0), list[Text]()
    for slot, own in places.items():
        values = Counter(text.value(*text.spans[at][:2]) for text, at in own)
        once = sum(times == 1 for times in values.values()) / len(own)
        variants += _disguised(own, min(NOVEL_SHARE, len(values) * NOVEL_PER_VALUE) - once, chance)
        some = chance.sample(own, min(len(own), MOST_VARIANTS))
        if lent := [
            place for sibling in sorted(siblings.get(slot, ())) for place in places.get(sibling, ())
        ]:
            variants += (_replaced(*place, _value(*chance.choice(lent))) for place in some)
        length = sum(map(len, values)) / 8 / len(values)
        if once >= FREE_NOVELTY and length >= FREE_LENGTH:
            variants += _lengthened(some, everyday, chance)
        if once >= OPEN_NOVELTY and len({id(text) for text, _ in own}) == len(own) <= MOST_VARIANTS:
            variants += _conjoined(some[:CONJOINED], joiner, chance)
    cued = [text for text in texts if text.has_cues()]
    plain = chance.sample(cued, min(len(cued), max(UNCUED_TEXTS, int(UNCUED_SHARE * len(cued)))))
    return variants + [text._replace(shows_cues=False) for text in plain]


def _disguised(
    places: list[tuple[Text, int]], share: float, chance: random.Random
) -> Iterator[Text]:
    """With the value made unknown, or a slot whose values all recur would take no new one."""
    return (
        text._replace(hidden=text.spans[at][:2]) for text, at in places if chance.random() < share
    )


def _lengthened(
    places: list[tuple[Text, int]], everyday: list[Text], chance: random.Random
) -> Iterator[Text]:
    """With familiar words in the value, or free text would be cut at the first of them."""
    for text, at in places:
        donor, value = chance.choice(everyday), _value(text, at)
        taken = {token for start, end, _ in donor.spans for token in range(start, end)}
        fillers = [token for at, token in enumerate(split_tokens(donor.encoded)) if at not in taken]
        start, into = chance.randrange(len(fillers) or 1), chance.randint(1, len(value))
        value[into:into] = fillers[start : start + chance.randint(1, LONGEST_INSERTION)]
        yield _replaced(text, at, value)


def _conjoined(
    places: list[tuple[Text, int]], joiner: bytes, chance: random.Random
) -> Iterator[Text]:
    """With two values as one, as in `salt and pepper`, for a slot that no text has twice."""
    for place in places:
        yield _replaced(*place, [*_value(*place), joiner, *_value(*chance.choice(places))])


def _value(text: Text, at: int) -> list[bytes]:
    start, end, _ = text.spans[at]
    return split_tokens(text.encoded)[start:end]


def _replaced(text: Text, at: int, value: list[bytes]) -> Text:
    """The text with other tokens in one of its spans."""
    tokens, (start, end, slot) = split_tokens(text.encoded), text.spans[at]
    tokens[start:end], growth = value, len(value) - (end - start)
    later = [(first + growth, last + growth, its) for first, last, its in text.spans[at + 1 :]]
    spans = [*text.spans[:at], (start, end + growth, slot), *later]
    return text._replace(encoded=with_tokens(text.encoded, tokens), length=len(tokens), spans=spans)
