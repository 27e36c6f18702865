"""The spans that an example gave to these very words, so that a correction never waits for a CRF.

The latest labelling is kept. It is recalled while no fewer examples agree with it than disagree.
"""

from sluice.engine.numeric.hashing import mix, mix3
from sluice.engine.numeric.jit import step
from sluice.engine.numeric.tables import Array, add, claim, count, find
from sluice.engine.text.tokenizer import phrase_key

_TEXT, _FRAME, _SPAN = range(71, 74)


@step
def text_key(intent: int, tokens: Array, context: Array) -> int:
    key = mix3(_TEXT, intent, phrase_key(tokens, 0, len(tokens)))
    for at in range(0, len(context), 2):
        key = mix(key, context[at])
    return key


@step
def _frame_key(text: int, spans: Array) -> int:
    key = mix(text, _FRAME)
    for span in spans:
        key = mix3(key, span["slot"], span["start"] << 16 | span["end"])
    return key


@step
def remember(cells: Array, text: int, spans: Array, amount: int) -> None:
    """A text's cell counts its examples and holds its number of spans; each span has a cell."""
    add(cells, text, amount)
    add(cells, _frame_key(text, spans), amount)
    if amount > 0:
        cells[claim(cells, text)]["second"] = len(spans)
        for at in range(len(spans)):
            cell = cells[claim(cells, mix3(text, _SPAN, at))]
            cell["first"] = spans[at]["start"] << 16 | spans[at]["end"]
            cell["second"] = spans[at]["slot"]


@step
def recall(cells: Array, text: int, slots: int, spans: Array) -> int:
    """Fill `spans`, which has a place for each token. Returns how many, or -1 for no memory."""
    held = cells[find(cells, text)]
    size, end = held["second"], 0
    if held["first"] == 0 or size > len(spans):
        return -1
    for at in range(size):
        cell, span = cells[find(cells, mix3(text, _SPAN, at))], spans[at]
        span["start"], span["end"] = cell["first"] >> 16, cell["first"] & 0xFFFF
        span["slot"] = cell["second"]
        if not (end <= span["start"] < span["end"] <= len(spans) and 0 < span["slot"] < slots):
            return -1  # only a damaged file can hold such a span
        end = span["end"]
    return int(size) if 2 * count(cells, _frame_key(text, spans[:size])) >= held["first"] else -1
