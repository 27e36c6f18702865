"""The places where one request may end and another begin."""

import numpy as np

from sluice.engine.abstention.features import pair_count
from sluice.engine.numeric.jit import inline, routine
from sluice.engine.numeric.namespaces import EDGE
from sluice.engine.numeric.tables import Array
from sluice.engine.numeric.vocabulary import RESERVED_INTENTS
from sluice.engine.pipeline.model import Tables
from sluice.engine.pipeline.output import Boundary
from sluice.engine.pipeline.parameters import SegmentParameters
from sluice.engine.pipeline.reading import Reading
from sluice.engine.text import flags
from sluice.engine.text.characters import LETTER
from sluice.engine.text.tokenizer import hypothesis_tokens

_LONGEST = 200  # tokens; a longer text is not cut, as each cut parses it again
_LONG_CLAUSE = 4  # tokens; a shorter one after a pause must start as some example does


@inline
def _is_inside_value(matches: Array, hypothesis: int, left: int, right: int) -> bool:
    for match in matches:
        if match["hypothesis"] == hypothesis and match["start"] < left and right < match["end"]:
            return True
    return False


@inline
def refers_back(tokens: Array) -> bool:
    """A pronoun after a word of content, as in `save it`, and not as in `will it rain`."""
    for at in range(1, len(tokens)):
        if (
            tokens[at]["flags"] & flags.PRONOUN
            and not tokens[at - 1]["flags"] & flags.FUNCTION_WORD
        ):
            return True
    return False


@routine
def find_boundaries(
    tables: Tables, parameters: SegmentParameters, reading: Reading, hypothesis: int, scope: float
) -> list[Boundary]:
    """Each run of joining words and each pause, unless these are an example's own words."""
    boundaries, at = [(0, 0, False, False, 0) for _ in range(0)], 1  # typed, though empty
    tokens = hypothesis_tokens(reading.utterance.words, hypothesis)
    if scope == np.inf or len(tokens) > _LONGEST or len(tables.intents.labels) == RESERVED_INTENTS:
        return boundaries
    while at < len(tokens) and len(boundaries) < parameters.boundaries:
        after = at
        while after < len(tokens) and tokens[after]["flags"] & flags.JOINER:
            after += 1
        if after < len(tokens) and (after > at or tokens[at]["flags"] & flags.PAUSE):
            last, first, counts = tokens[at - 1], tokens[after], tables.word_counts
            opens = first["flags"] & flags.OPENER or pair_count(counts, EDGE, first["key"]) > 0
            is_function_word = (
                last["flags"] & (flags.FUNCTION_WORD | flags.CAPITALIZED) == flags.FUNCTION_WORD
            )
            ends = not is_function_word or pair_count(counts, last["key"], EDGE) > 0
            is_inside = _is_inside_value(reading.matches, hypothesis, at, after)
            if (
                last["kind"] == LETTER and last["last"] - last["first"] == 1
            ):  # `plan B`, or an initial
                is_name = last["flags"] & (flags.CUES | flags.GLUED) == flags.CAPITALIZED
                ends &= opens != 0 and is_name
            is_apart = ends and (opens or min(at, len(tokens) - at) >= _LONG_CLAUSE)
            if (after > at or is_apart) and not is_inside:
                seen = pair_count(counts, tokens[after - 1]["key"], first["key"])
                boundaries.append(
                    (last["end"] + 0, first["start"] + 0, after > at, opens != 0, seen)
                )
        at = after + 1
    return boundaries
