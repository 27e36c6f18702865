"""The spans that an example gave to these very words, so that a correction never waits for a CRF.

The learner keeps the tagging that wins the vote. A model of release 0.1.0 holds the latest one with
counts, and recalls it while no fewer examples agree with it than disagree.
"""

from sluice.engine.numeric.hashing import mix, mix3
from sluice.engine.numeric.jit import no_alloc
from sluice.engine.numeric.namespaces import RECALLED_SPAN, RECALLED_TAGGING, RECALLED_TEXT
from sluice.engine.numeric.tables import Array, claim, count, find, record
from sluice.engine.text.tokenizer import phrase_key

TEXT_CELL = record(key="<i8", count="<i4", spans="<i4")  # its examples, and the latest one's spans
SPAN_CELL = record(key="<i8", end="<u2", start="<u2", slot="<i4")
KEYS_PER_SPAN = 1  # that `remember` may add, and two for the text


@no_alloc
def text_key(intent: int, tokens: Array, context: Array) -> int:
    key = mix3(RECALLED_TEXT, intent, phrase_key(tokens, 0, len(tokens)))
    for at in range(0, len(context), 2):
        key = mix(key, context[at])
    return key


@no_alloc
def _tagging_key(text: int, spans: Array) -> int:
    key = mix(text, RECALLED_TAGGING)
    for span in spans:
        key = mix3(key, span["slot"], span["start"] << 16 | span["end"])
    return key


@no_alloc
def remember(cells: Array, text: int, spans: Array, is_held: bool) -> None:
    held = cells[claim(cells, text)]
    held["count"], held["spans"] = is_held, len(spans)
    cells[claim(cells, _tagging_key(text, spans))]["count"] = is_held
    for at, span in enumerate(spans):
        cell = cells[claim(cells, mix3(text, RECALLED_SPAN, at))]
        cell["start"], cell["end"], cell["slot"] = span["start"], span["end"], span["slot"]


@no_alloc
def recall(cells: Array, text: int, slots: int, spans: Array) -> int:
    """Fill `spans`, which has a place for each token. Returns how many, or -1 for no memory."""
    held = cells[find(cells, text)]
    size, end = held["spans"], 0
    if held["count"] == 0 or size > len(spans):
        return -1
    for at in range(size):
        cell, span = cells[find(cells, mix3(text, RECALLED_SPAN, at))], spans[at]
        span["start"], span["end"], span["slot"] = cell["start"], cell["end"], cell["slot"]
        if not (end <= span["start"] < span["end"] <= len(spans) and 0 < span["slot"] < slots):
            return -1  # only a damaged file can hold such a span
        end = span["end"]
    return int(size) if 2 * count(cells, _tagging_key(text, spans[:size])) >= held["count"] else -1
