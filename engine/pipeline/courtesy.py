"""Courtesy that is not noise: it is a value, or it is what the speaker came to say."""

from sluice.engine.abstention.features import (
    courteous_examples,
    pair_count,
    word_uses,
)
from sluice.engine.features.gazetteer import find_matches
from sluice.engine.features.utterance import Utterance
from sluice.engine.numeric.jit import no_alloc, routine
from sluice.engine.numeric.namespaces import EDGE
from sluice.engine.numeric.tables import Array, Struct
from sluice.engine.pipeline.model import Tables
from sluice.engine.pipeline.parameters import ReadingParameters
from sluice.engine.slots.inventory import RESERVED_SLOTS, serves
from sluice.engine.slots.language_models import has_followed, leading_share
from sluice.engine.text import flags
from sluice.engine.text.tokenizer import Words, any_flagged

# No word before these changes what they are.
_SETTLED = flags.FILLER | flags.HOMOGRAPH | flags.IN_VALUE


@no_alloc
def _is_value(tables: Tables, tokens: Array, match: Struct) -> bool:
    """A value that looks like noise, such as the song `Hello`, needs a word that leads to it."""
    for token in tokens[match["start"] : match["end"]]:
        if not token["flags"] & flags.NOISE:
            return True
    if not match["start"] or tokens[match["start"] - 1]["flags"] & flags.NOISE:
        return False
    inventory = tables.slots.inventory
    for slot in range(RESERVED_SLOTS, len(inventory.slots)):
        key, before = inventory.slots[slot]["key"], tokens[match["start"] - 1]["key"]
        if serves(inventory, match["category"], slot) and has_followed(
            tables.slots.words, key, before
        ):
            return True
    return False


@no_alloc
def _keep_awaited_ends(tables: Tables, words: Words, share: float) -> None:
    """Courtesy is the value after a word that nearly always leads to one, as in `saying thanks`."""
    for hypothesis in range(len(words.bounds) - 1):
        tokens = words.tokens[words.bounds[hypothesis] : words.bounds[hypothesis + 1]]
        start = len(tokens)
        while start and tokens[start - 1]["flags"] & flags.NOISE:
            start -= 1
        if not 0 < start < len(tokens) or tokens[start]["flags"] & _SETTLED:
            continue
        word, slots = tokens[start - 1]["key"], tables.slots.inventory.slots
        if leading_share(tables.slots.words, slots, word) > share and not pair_count(
            tables.word_counts, word, EDGE
        ):
            for at in range(start, len(tokens)):
                if at > start and tokens[at]["flags"] & (flags.FILLER | flags.PAUSE):
                    break
                tokens[at]["flags"] |= flags.IN_VALUE


@routine
def keep_values(tables: Tables, parameters: ReadingParameters, words: Words) -> None:
    """Flag the noise that is in a value."""
    for match in find_matches(tables.gazetteer, words):
        tokens = words.tokens[words.bounds[match["hypothesis"]] :]
        said = tokens[match["start"] : match["end"]]
        if any_flagged(said, flags.NOISE) and _is_value(tables, tokens, match):
            for token in said:
                token["flags"] |= flags.IN_VALUE
    _keep_awaited_ends(tables, words, parameters.leading_share)


@no_alloc
def may_be_the_point(
    tables: Tables, parameters: ReadingParameters, intent: Struct, utterance: Utterance
) -> bool:
    """The courtesy's intent must be one of courtesy, and the other words must not be a request."""
    (words, asides, _, context, _), counts, new_words = utterance, tables.word_counts, 0
    if courteous_examples(counts, intent["key"]) < parameters.courteous_share * intent["support"]:
        return False
    tokens, first = words.tokens[: words.bounds[1]], asides.tokens[0]
    for token in tokens:
        own, anywhere = word_uses(counts, intent["key"], token["key"])
        if not (own or token["flags"] & flags.IDLE):
            if anywhere or len(context) or token["start"] < first["start"]:
                return False
            new_words += 1
    is_continued = (
        first["flags"] & flags.LEAD_IN and len(tokens) and tokens[0]["flags"] & flags.IDLE
    )
    return bool(not new_words or len(tokens) == 1 or is_continued)  # One may be a name.
