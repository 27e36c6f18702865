"""Finding where dictated text begins, when its words have outvoted the request that holds it."""

import numpy as np

from sluice.engine.abstention.features import is_example, word_uses
from sluice.engine.numeric.jit import no_alloc, routine
from sluice.engine.numeric.ops import top
from sluice.engine.numeric.tables import Array, row
from sluice.engine.pipeline.model import Tables
from sluice.engine.slots.candidates import is_free_text
from sluice.engine.slots.language_models import slot_share
from sluice.engine.text.flags import IDLE
from sluice.engine.text.tokenizer import Words, hypothesis_tokens, wording_key

_INTENTS_TRIED = 4
_OWN_WORD = 0.9  # of its uses are in one intent


@no_alloc
def _start(tables: Tables, intent: int, tokens: Array, share: float) -> int:
    """After a word of the intent's own, the first place where it mostly has free text, or zero."""
    (inventory, _, _, words), has_own_word = tables.slots, False
    for start in range(1, len(tokens)):
        word = tokens[start - 1]
        own, anywhere = word_uses(tables.word_counts, intent, word["key"])
        if not word["flags"] & IDLE:
            if anywhere and not own:
                break
            has_own_word |= own > 1 and own >= _OWN_WORD * anywhere
        for at in row(inventory.by_intent, intent):
            slot = inventory.slots[inventory.by_intent.entries[at]["column"]]["key"]
            if has_own_word and slot_share(words, intent, word["key"], slot) >= share:
                return start if is_free_text(words, slot) else 0
    return 0


@routine
def find_dictation(tables: Tables, share: float, words: Words, logits: Array) -> tuple[int, int]:
    """One of the runner-up intents, and the token at which its free text would start, or zero."""
    tokens, order = hypothesis_tokens(words, 0), np.empty(_INTENTS_TRIED, np.int64)
    if share and not is_example(tables.word_counts, wording_key(tokens)):
        for intent in order[1 : top(logits, -np.inf, order)]:
            start = _start(tables, tables.intents.labels[intent]["key"], tokens, share)
            if start:
                return intent, start
    return 0, 0
