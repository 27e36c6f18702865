"""What a compiled parse hands to Python: a flat list of findings, with no strings in it.

A finding is (kind, label, meaning, hypothesis, start, end, p). Its value is the meaning's, or if
that is -1, the hypothesis's code points `start:end`. An item with no value has hypothesis -1.
ALTERNATIVE and ABSENT belong to the SLOT before them. END closes a parse: its label is the key of
the first hypothesis's wording, and in place of `p` it has the margin over abstaining.
"""

import numpy as np

from sluice.engine.numeric.jit import step
from sluice.engine.numeric.tables import Struct
from sluice.engine.text.tokenizer import Words

Finding = tuple[int, int, int, int, int, int, float]
INTENT, SLOT, ALTERNATIVE, ABSENT, ITEM, END = range(6)

FAINTEST = 0.01  # of an item or an alternative that is listed


@step
def of_mention(kind: int, label: int, words: Words, mention: Struct, p: float) -> Finding:
    hypothesis = int(np.int64(mention["hypothesis"]))
    first = words.bounds[hypothesis]
    start = int(np.int64(words.tokens[first + mention["start"]]["start"]))
    end = int(np.int64(words.tokens[first + mention["end"] - 1]["end"]))
    meaning = int(np.int64(mention["meaning"]))
    return kind, int(np.int64(label)), meaning, hypothesis, start, end, p
