"""Sibling slots, such as `from` and `to`: the words around a value tell them apart, not the value.

A rebuild finds them. Each then lends its values to the other, and the CRF trains on swapped ones.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations

from sluice.engine.numeric.hashing import mix3
from sluice.engine.numeric.jit import inline
from sluice.engine.numeric.namespaces import EDGE, SIBLINGS
from sluice.engine.numeric.tables import Array, find

Span = tuple[int, int, int]  # its start, end and slot
Tagged = tuple[Sequence[int], Sequence[bool], Sequence[Span]]  # word keys, which are numbers, spans

_PLACES = (-1, -2, 0, 1)  # of a cue: before a span's start, or from its end
_MOST_CUES = 3  # of one slot, such as `to` and `into`
_CUED_SHARE = 0.75  # of a slot's spans have one of its cues
_EXCLUSIVE = 0.9  # of a cue's uses beside either slot are beside its own


@inline
def sibling_key(one: int, other: int) -> int:
    return mix3(SIBLINGS, one, other)


@inline
def are_siblings(cells: Array, one: int, other: int) -> bool:
    return bool(cells[find(cells, sibling_key(one, other))]["key"] != 0)


def find_siblings(texts: Iterable[Tagged]) -> list[tuple[int, int]]:
    """Slots that come in one text, hold values of one kind, and each have cues of their own."""
    cues = defaultdict[tuple[int, int], Counter[int]](Counter)
    spans, numeric, together = Counter[int](), Counter[int](), set()
    for words, are_numbers, tagged in texts:
        together.update(combinations(sorted({slot for _, _, slot in tagged}), 2))
        fillers = dict(enumerate(words))
        for start, end, _ in tagged:
            fillers.update(dict.fromkeys(range(start, end), EDGE))
        for start, end, slot in tagged:
            spans[slot] += 1
            numeric[slot] += any(are_numbers[start:end])
            for place in _PLACES:
                cues[slot, place][fillers.get(place + (start if place < 0 else end), EDGE)] += 1

    def is_cued(slot: int, rival: int, place: int) -> bool:
        own, others = cues[slot, place], cues[rival, place]
        exclusive = [
            times
            for word, times in own.most_common(_MOST_CUES + 1)
            if word != EDGE and times > 1 and times >= _EXCLUSIVE * (times + others[word])
        ]
        return sum(exclusive[:_MOST_CUES]) >= _CUED_SHARE * spans[slot]

    return [
        (one, other)
        for one, other in sorted(together)
        if abs(numeric[one] / spans[one] - numeric[other] / spans[other]) < 0.5
        and any(is_cued(one, other, place) and is_cued(other, one, place) for place in _PLACES)
    ]
