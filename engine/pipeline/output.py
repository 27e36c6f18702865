"""The numbers that a compiled parse hands to Python, and the result that they stand for."""

from itertools import starmap
from operator import attrgetter

import msgspec

from sluice.engine.features.gazetteer import UNLISTED
from sluice.engine.numeric.hashing import name_key
from sluice.engine.numeric.jit import inline
from sluice.engine.numeric.tables import Struct
from sluice.engine.pipeline.model import Model, json_key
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
# The hypothesis that the slots are in, whether to abstain, the intents, the slots and the items.
Answer = tuple[int, bool, list[tuple[int, float]], list[FoundSlot], list[FoundItem]]
# The first hypothesis's wordings, and if one is pinned, the offsets of its words.
Wording = tuple[tuple[int, int], list[tuple[int, int]]]
# Where one request may end and the next start, whether a word joins them, whether examples start
# as the next does, and how many have these two words side by side.
Boundary = tuple[int, int, bool, bool, int]
# The scope score, the logit, the words, the fillers, and whether a pronoun may refer back.
Evidence = tuple[float, float, int, int, bool]
Parse = tuple[Wording, Evidence, list[Boundary], Answer]
_NOWHERE = -1  # the hypothesis of no value

_BY_P = attrgetter("p")
_quote = msgspec.json.Encoder().encode


@inline
def found_value(words: Words, mention: Struct, p: float) -> FoundValue:
    tokens = words.tokens[words.bounds[mention["hypothesis"]] :]
    start, end = tokens[mention["start"]]["start"], tokens[mention["end"] - 1]["end"]
    return mention["value_number"], mention["hypothesis"], start + 0, end + 0, p  # as int64


@inline
def no_value(p: float) -> FoundValue:
    return UNLISTED, _NOWHERE, 0, 0, p


def result_of(answer: Answer, request: Request, model: Model, version: int) -> Result:
    chosen, abstains, found_intents, found_slots, found_items = answer
    texts, values = heard_texts(request), model.gazetteer.values.names
    intents, slots = [], []
    acts: dict[str, float] = {}
    for intent, p in found_intents:
        intents.append(IntentScore(model.intents.labels.names[intent], p))
    for slot, (number, _, start, end, p), rivals in found_slots:
        start, end = model.widen(texts[chosen], start, end)
        value = texts[chosen][start:end] if number == UNLISTED else values[number]
        slots.append(SlotValue(model.slots.inventory.slots.names[slot], value, start, end, p, []))
        for rival in rivals:
            slots[-1].alternatives.append(Alternative(_spelt(rival, texts, model), rival[-1]))
    for item, found in found_items:
        act, said, p = model.items.labels.names[item], _spelt(found, texts, model), found[-1]
        if said is not None:  # put the value back into a delexicalised item
            act = f"{act[:-1]}{_quote(said).decode()})"
        elif model.gazetteer.removed and _slot_and_value(act) in model.gazetteer.removed:
            continue
        acts[act] = max(p, acts.get(act, 0.0))
    ranked = sorted(starmap(ActScore, acts.items()), key=_BY_P, reverse=True) if acts else []
    best = None if abstains or intents[0].p < (model.settings.min_confidence or 0) else intents[0]
    return Result(request.id, version, texts[chosen], best, intents, slots, ranked, request.meta)


def typed(result: Result, model: Model) -> Result:
    """With each value marked that the examples gave as a number or a boolean."""
    for at, slot in enumerate(result.slots if model.json_values else ()):
        if json_key(slot.slot, slot.value) in model.json_values:
            result.slots[at] = msgspec.structs.replace(slot, json=True)
    return result


def _spelt(found: FoundValue, texts: list[str], model: Model) -> str | None:
    number, hypothesis, start, end, _ = found
    if hypothesis == _NOWHERE:
        return None
    if number != UNLISTED:
        return model.gazetteer.values.names[number]
    return texts[hypothesis][slice(*model.widen(texts[hypothesis], start, end))]


def _slot_and_value(act: str) -> tuple[int, str | None]:
    _, slot, value = read_item(act)
    return name_key(slot), value
