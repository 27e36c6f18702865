"""The numbers that a compiled parse hands to Python, and the result that they stand for."""

from itertools import starmap
from operator import attrgetter
from typing import NamedTuple

import msgspec

from sluice.engine.features.gazetteer import UNLISTED
from sluice.engine.numeric.hashing import name_key
from sluice.engine.numeric.jit import inline
from sluice.engine.numeric.tables import Struct
from sluice.engine.pipeline.model import Model
from sluice.engine.schema.dialogue_acts import read_item
from sluice.engine.schema.messages import Request, heard_texts
from sluice.engine.schema.results import ActScore, Alternative, IntentScore, Result, SlotValue
from sluice.engine.text.tokenizer import Words

LEAST_LISTED = 0.01  # the probability of an item or an alternative

# These are plain tuples, as numba hands them to Python several times faster than named ones.
# A value is its number, its hypothesis, its start and end in code points, and its probability.
FoundValue = tuple[int, int, int, int, float]
FoundSlot = tuple[int, FoundValue, list[FoundValue]]  # a slot, its value, and the alternatives
FoundItem = tuple[int, FoundValue]
_NOWHERE = -1  # the hypothesis of no value

_BY_P = attrgetter("p")
_quote = msgspec.json.Encoder().encode


class Parse(NamedTuple):
    intents: list[tuple[int, float]]  # the likeliest real ones, with their probabilities
    slots: list[FoundSlot]
    items: list[FoundItem]
    hypothesis: int  # that the slots are in
    wording: int  # of the first hypothesis, for pins
    scope_score: float
    abstains: bool


@inline
def found_value(words: Words, mention: Struct, p: float) -> FoundValue:
    tokens = words.tokens[words.bounds[mention["hypothesis"]] :]
    start, end = tokens[mention["start"]]["start"], tokens[mention["end"] - 1]["end"]
    return mention["value_number"], mention["hypothesis"], start + 0, end + 0, p  # as int64


@inline
def no_value(p: float) -> FoundValue:
    return UNLISTED, _NOWHERE, 0, 0, p


def result_of(parse: Parse, request: Request, model: Model, version: int) -> Result:
    texts, values = heard_texts(request), model.gazetteer.values.names
    names, slot_names = model.intents.labels.names, model.slots.inventory.slots.names

    def spelt(value: FoundValue) -> str:
        number, hypothesis, start, end, _ = value
        return texts[hypothesis][start:end] if number == UNLISTED else values[number]

    slots = []
    acts: dict[str, float] = {}
    for slot, value, rivals in parse.slots:
        others = [Alternative(None if r[1] == _NOWHERE else spelt(r), r[4]) for r in rivals]
        slots.append(SlotValue(slot_names[slot], spelt(value), *value[2:], others))
    for item, value in parse.items:
        act, (_, hypothesis, _, _, p) = model.items.labels.names[item], value
        if hypothesis != _NOWHERE:  # put the value back into a delexicalised item
            act = f"{act[:-1]}{_quote(spelt(value)).decode()})"
        elif model.gazetteer.removed and _slot_and_value(act) in model.gazetteer.removed:
            continue
        acts[act] = max(p, acts.get(act, 0.0))
    ranked = sorted(starmap(ActScore, acts.items()), key=_BY_P, reverse=True) if acts else []
    intents = [IntentScore(names[intent], p) for intent, p in parse.intents]
    intent, text = None if parse.abstains else intents[0], texts[parse.hypothesis]
    return Result(request.id, version, text, intent, intents, slots, ranked, request.meta)


def _slot_and_value(act: str) -> tuple[int, str | None]:
    _, slot, value = read_item(act)
    return name_key(slot), value
