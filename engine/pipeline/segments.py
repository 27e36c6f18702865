"""Several requests in one utterance, found with no example that holds two.

The text is cut at every boundary and each piece is parsed. Neighbours are then joined again, the
weakest cut first, until each cut that is left is likelier than not.
"""

import math
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import regex
from msgspec.structs import replace

from sluice.engine.pipeline.output import Boundary, Evidence
from sluice.engine.pipeline.parameters import CutFeatures
from sluice.engine.schema.results import Result, Segment
from sluice.engine.slots.marks import marks_end

_LONG_ENOUGH, _ENOUGH_FILLERS = 4, 2  # words, past which a piece is no likelier to be a request
_SENTENCE_END = regex.compile(r"\p{Sentence_Terminal}")
_SURE_SCOPE = 10.0  # an example's own words have an infinite one
_LONG = (_LONG_ENOUGH, _ENOUGH_FILLERS)


class Piece(NamedTuple):
    start: int
    result: Result
    evidence: Evidence


def cut_features(left: Piece, right: Piece, both: Piece, boundary: Boundary) -> CutFeatures | None:
    """None where there can be no cut: two requests of one intent must each stand alone."""
    (one, other), (end, start, is_word, opens, seen) = (left.result, right.result), boundary
    if one.intent is None or other.intent is None:
        return None
    if one.intent.name == other.intent.name and not (one.slots and other.slots and opens):
        return None
    scopes, logits, words, fillers, (_, refers_back) = zip(
        left.evidence, right.evidence, strict=True
    )
    if is_word:  # An example's own words are a request however few they are.
        pairs = zip(scopes, words, fillers, strict=True)
        words, fillers = zip(
            *(_LONG if scope == math.inf else rest for scope, *rest in pairs), strict=True
        )
    across = [
        s.p for s in both.result.slots if s.start < end - both.start < start - both.start < s.end
    ]
    return CutFeatures(
        bias=1.0,
        weaker_logit=min(logits),
        stronger_logit=max(logits),
        joined_logit=both.evidence[1],
        probability=min(one.intent.p, other.intent.p),
        length=math.log(min(*words, _LONG_ENOUGH) or 1),
        fillers=min(*fillers, _ENOUGH_FILLERS),
        value_across=max(across, default=0.0),
        joining_word=is_word,
        new_sentence=bool(
            _SENTENCE_END.search(both.result.text, end - both.start, start - both.start)
        ),
        opens=opens,
        refers_back=refers_back,
        scope=min(max(min(scopes), 0.0), _SURE_SCOPE),
        has_slots=bool(one.slots) + bool(other.slots),
        seen_inside=math.log1p(seen),
    )


def with_segments(
    whole: Piece,
    boundaries: list[Boundary],
    parse: Callable[[str], tuple[Result, Evidence]],
    weights: CutFeatures,
) -> Result:
    text = whole.result.text

    @cache
    def piece(before: Boundary | None, after: Boundary | None) -> Piece:
        if before is None and after is None:
            return whole
        start, end = before[1] if before else 0, marks_end(text, after[0]) if after else len(text)
        return Piece(start, *parse(text[start:end]))

    def log_odds(at: int) -> float:
        before, boundary, after = cuts[at - 1 : at + 2]
        assert boundary is not None
        pieces = piece(before, boundary), piece(boundary, after), piece(before, after)
        features = cut_features(*pieces, boundary)
        return (
            -math.inf
            if features is None
            else math.fsum(map(float.__mul__, weights, map(float, features)))
        )

    def weakness(at: int) -> tuple[float, float]:
        """Among cuts that are ruled out, the boundary itself decides."""
        boundary = cuts[at]
        assert boundary is not None
        return log_odds(at), weights.joining_word * boundary[2] + weights.opens * boundary[3]

    cuts: list[Boundary | None] = [None, *boundaries, None]
    while len(cuts) > 2 and log_odds(weakest := min(range(1, len(cuts) - 1), key=weakness)) <= 0:
        del cuts[weakest]
    if len(cuts) == 2:
        return whole.result
    segments = [_segment(piece(before, after), after) for before, after in pairwise(cuts)]
    first = piece(None, cuts[1]).result
    return replace(
        whole.result,
        intent=first.intent,
        intents=first.intents,
        slots=first.slots,
        segments=segments,
    )


def _segment(piece: Piece, after: Boundary | None) -> Segment:
    start, result, _ = piece
    assert result.intent is not None
    slots = [replace(slot, start=slot.start + start, end=slot.end + start) for slot in result.slots]
    end = after[0] if after else start + len(result.text.rstrip())
    return Segment(start, max([end, *(slot.end for slot in slots)]), result.intent, slots)
