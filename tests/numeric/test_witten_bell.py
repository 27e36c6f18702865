"""Witten-Bell's rule against its formula, and counts that are taken back exactly."""

import random

import numpy as np
import pytest

from sluice.engine.numeric import witten_bell
from sluice.engine.numeric.hashing import name_key
from sluice.engine.numeric.jit import kernel
from sluice.engine.numeric.tables import Counts
from sluice.engine.slots import language_models
from sluice.engine.slots.bio import SPAN
from sluice.engine.slots.inventory import Inventory
from sluice.engine.text.tokenizer import tokens_of

tally, smoothed, count_frame = map(
    kernel, [witten_bell.tally, witten_bell.smoothed, language_models.count_frame]
)
HISTORY, A, B, C = map(name_key, "habc")


def new_cells():
    counts = Counts()
    counts.reserve(2000)
    return counts.cells


def nonzero(cells):
    return {key: tallies for key, *tallies in cells[:-1].tolist() if any(tallies)}


def test_witten_bell_by_hand():
    cells = new_cells()
    assert smoothed(cells, HISTORY, A, 0.2) == 0.2
    assert [tally(cells, HISTORY, outcome, 1) for outcome in (A, A, B, A)] == [1, 0, 1, 0]
    # Four events of two kinds, so the coarser estimate counts as two more.
    found = [smoothed(cells, HISTORY, *pair) for pair in [(A, 0.2), (B, 0.3), (C, 0.5)]]
    assert found == pytest.approx([3.4 / 6, 1.6 / 6, 1.0 / 6])
    assert [tally(cells, HISTORY, outcome, -1) for outcome in (A, B, A, A)] == [0, -1, 0, -1]
    assert smoothed(cells, HISTORY, A, 0.2) == 0.2
    assert not nonzero(cells)


@pytest.mark.parametrize(
    "vocabulary", [["to", "leeds", "york", "5"], ["to", "leeds", "Leeds", "LEEDS"]], ids=str
)
def test_texts_unlearnt_in_any_order_leave_the_counts_of_the_rest(vocabulary):
    draw, slots = random.Random(0), Inventory(0.3, removed_reach=0).slots
    numbers = [slots.number(name) for name in ("from", "to")]

    def frame():
        tokens = tokens_of(" ".join(draw.choices(vocabulary, k=5))).tokens
        places = draw.sample([(0, 1), (2, 4), (4, 5)], draw.randrange(4))
        spans = np.array([(*place, draw.choice(numbers)) for place in sorted(places)], SPAN)
        context = np.array(draw.choice([[], [C, 0]]), np.int64)
        return draw.choice([A, B]), slots.table, tokens, spans, context

    def counted(frames):
        cells = new_cells()
        for held in frames:
            count_frame(cells, *held, 1)
        return cells

    frames = [frame() for _ in range(30)]
    cells = counted(frames)
    assert nonzero(cells)
    while frames:
        count_frame(cells, *frames.pop(draw.randrange(len(frames))), -1)
        assert nonzero(cells) == nonzero(counted(frames))
