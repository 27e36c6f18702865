"""Each slot of the answer, with its probability and alternatives, summed over all candidates."""

import numpy as np

from sluice.engine.features.gazetteer import MENTION, UNLISTED
from sluice.engine.numeric.jit import inline, no_alloc, routine
from sluice.engine.numeric.ops import dot, sigmoid, top
from sluice.engine.numeric.tables import Array, Struct
from sluice.engine.numeric.vocabulary import NO_INTENT
from sluice.engine.pipeline.joint import Joint
from sluice.engine.pipeline.model import Tables
from sluice.engine.pipeline.output import LEAST_LISTED, FoundSlot, found_value, no_value
from sluice.engine.pipeline.parameters import CalibrationFeatures, MarginalParameters
from sluice.engine.slots.bio import SPAN, has_span, spans_of
from sluice.engine.slots.inventory import resolve
from sluice.engine.slots.language_models import novelty
from sluice.engine.text.flags import CORRECTED, DOUBTFUL
from sluice.engine.text.tokenizer import Words, any_flagged, token_count, wording_key

ALTERNATIVES_LISTED = 4
# The options for a slot of the answer: its own value, no value, and then each other value.
_OWN, _ABSENT, _OTHERS = range(3)


@inline
def _distance(one: Struct, other: Struct) -> int:
    return int(abs(one["start"] - other["start"]) + abs(one["end"] - other["end"]))


@no_alloc
def _counterpart(spans: Array, span: Struct, answer: Array) -> int:
    """Which of another candidate's spans stands for this span of the answer; -1 if none does."""
    found, nearest = -1, np.inf
    for at in range(len(spans)):
        if spans[at]["slot"] == span["slot"] and _distance(spans[at], span) < nearest:
            found, nearest = at, _distance(spans[at], span)
    if found >= 0:
        for rival in answer:
            if rival["slot"] == span["slot"] and _distance(spans[found], rival) < nearest:
                return -1
    return found


@no_alloc
def _mention(
    tables: Tables,
    words: Words,
    hypothesis: int,
    span: Struct,
    parameters: MarginalParameters,
    out: Struct,
) -> None:
    inventory, gazetteer = tables.slots.inventory, tables.gazetteer
    tokens = words.tokens[words.bounds[hypothesis] :][span["start"] : span["end"]]
    slot = inventory.slots[span["slot"]]["key"]
    value = resolve(inventory, gazetteer, span["slot"], tokens)
    number = value.value_number
    if value.is_loose and not value.is_supplied:
        # With no list, `six` stays as it was said, and `Daniela` is no slip for `Daniel`.
        may_be_new = (
            any_flagged(tokens, DOUBTFUL)
            and novelty(tables.slots.words, slot) > parameters.open_slot
        )
        number = UNLISTED if may_be_new or not any_flagged(tokens, CORRECTED) else number
    out["category"], out["value_number"] = slot, number
    out["value_key"] = (
        wording_key(tokens) if number == UNLISTED else gazetteer.values[number]["key"]
    )
    out["hypothesis"], out["start"], out["end"] = hypothesis, span["start"], span["end"]
    out["uses"], out["is_supplied"] = value.uses, value.is_supplied
    out["p"] = 1.0
    if value.is_loose and number != UNLISTED:
        out["p"] = gazetteer.loose * (parameters.doubtful if any_flagged(tokens, DOUBTFUL) else 1)


@routine
def _marginalize(
    tables: Tables,
    words: Words,
    joint: Joint,
    answer: Array,
    span: Struct,
    parameters: MarginalParameters,
) -> tuple[Array, Array]:
    """The options for one span of the answer, and the mass of the candidates that take each."""
    tags, probabilities, size = joint.candidates.tags, joint.probabilities, _OTHERS
    options, masses = np.empty(len(tags) + _OTHERS + 1, MENTION), np.zeros(len(tags) + _OTHERS + 1)
    spans, hypothesis = np.empty(tags.shape[1], SPAN), joint.branches[joint.answer]["hypothesis"]
    _mention(tables, words, hypothesis, span, parameters, options[_OWN])
    for branch in joint.branches:
        for row in range(branch["first"], branch["last"]):
            if probabilities[row] < parameters.negligible:
                continue
            tagging, option = tags[row, : token_count(words, branch["hypothesis"])], _OWN
            if branch["hypothesis"] != hypothesis or not has_span(tagging, span):
                at, option = _counterpart(spans[: spans_of(tagging, spans)], span, answer), _ABSENT
                if at >= 0:
                    _mention(
                        tables,
                        words,
                        branch["hypothesis"],
                        spans[at],
                        parameters,
                        options[size],
                    )
                    option = _first_alike(options, size)
                    size += option == size
            masses[option] += probabilities[row]
    options[size] = options[_OWN]  # The last option is the words as they were said.
    options[size]["value_number"] = UNLISTED
    return options[: size + 1], masses[: size + 1]


@no_alloc
def _first_alike(options: Array, last: int) -> int:
    for at in range(last):
        if at != _ABSENT and options[at]["value_key"] == options[last]["value_key"]:
            return at
    return last


@inline
def calibration_features(
    mass: float, is_known: bool, doubt: float, maturity: float, smoothing: float
) -> CalibrationFeatures:
    log_odds = np.log((mass + smoothing) / (1 + smoothing - mass))
    return CalibrationFeatures(1.0, log_odds, 1.0 * is_known, doubt, maturity)


@no_alloc
def _discount(masses: Array, mass: float, p: float) -> None:
    """The answer's mass fell to `p`. Its rivals are doubted alike, and the rest is no value."""
    kept = p / mass if mass else 0.0
    masses[_ABSENT] += mass - p
    for at in range(_OTHERS, len(masses)):
        masses[_ABSENT] += (1 - kept) * masses[at]
        masses[at] *= kept


@routine
def find_slots(
    tables: Tables, parameters: MarginalParameters, words: Words, joint: Joint
) -> tuple[list[FoundSlot], Array]:
    """Also returns the slots as mentions, for the act model."""
    branch, (weights, smoothing, _, _, _) = joint.branches[joint.answer], parameters
    tags = joint.candidates.tags[branch["best"], : token_count(words, branch["hypothesis"])]
    answer, order = np.empty(len(tags), SPAN), np.empty(ALTERNATIVES_LISTED, np.int64)
    answer = answer[: spans_of(tags, answer)]
    doubt = 0.0 if branch["intent"] == NO_INTENT else 1.0 - joint.intents[branch["intent"]]
    slots, mentions = [], np.empty(len(answer), MENTION)
    for place, span in enumerate(answer):
        options, masses = _marginalize(tables, words, joint, answer, span, parameters)
        mass, is_known = (
            min(masses[_OWN], 1.0),
            options[_OWN]["uses"] > 0 or options[_OWN]["is_supplied"],
        )
        features = calibration_features(mass, is_known, doubt, tables.crf.maturity, smoothing)
        calibrated = min(mass, sigmoid(dot(weights, features)))
        options[_OWN]["p"] = p = options[_OWN]["p"] * calibrated
        mentions[place], alternatives = options[_OWN], []
        _discount(masses, mass, calibrated)
        masses[-1] = calibrated - p
        for at in order[: top(masses[_ABSENT:], LEAST_LISTED, order)]:
            option, its_p = options[_ABSENT + at], masses[_ABSENT + at]
            alternatives.append(found_value(words, option, its_p) if at else no_value(its_p))
        slots.append((span["slot"], found_value(words, options[_OWN], p), alternatives))
    return slots, mentions
