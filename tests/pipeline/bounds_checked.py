"""Tests that need numba's checks on. `test_bounds_checked.py` runs them in a process that has them.

Compiled code checks no bounds, so without that only a stray index that crashes would fail.
"""

import gc
import math
import random

import msgspec
import numpy as np
import pytest
from numba.core.runtime import rtsys

from sluice.engine import Snapshot, StateError
from sluice.engine.numeric import ops
from sluice.engine.numeric.jit import kernel
from sluice.engine.schema import limits
from sluice.state import container
from tests.formats.test_any_input import with_one_part_replaced
from tests.stored import RELEASES

PROBES = [
    "get me a taxi to the old mill at five on Monday",
    "Make it cosy!",
    "remind me about the parents' evening on Thursday at five",
    "",
    {"nbest": ["not the lounge the office", "in the attic"], "context": ["request(room)"]},
]
ODD_PARTS = [None, -1, 0, 100, 2**40, math.nan, "", b"", bytes(48), b"\xff" * 48, [], {}]
ODD_WORDS = [0, 1, 2, 9, 1000, -1, 2**31 - 1, -(2**31)]


@pytest.fixture(params=["released", "current"])
def stored(request):
    """A document and its format, so that migrations are tried on damage too."""
    data = (RELEASES[0] / "model.sluice").read_bytes()
    if request.param == "current":
        data = Snapshot.from_bytes(data).to_bytes()
    format, _, model = container.unpack("snapshot", data, "")
    return format, model


def is_refused_or_answers(format, model, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(container, "MODEL_FORMAT", format)
        data = b"".join(container.pack("snapshot", {}, model))
    try:
        loaded = Snapshot.from_bytes(data)
    except StateError:
        return "refused"
    msgspec.json.encode([loaded.labels(), loaded.parse_many(PROBES)])
    return "answers"


def changed_tables(part):
    """A table cut short, or with some words overwritten: one, or enough that a parse meets them."""
    if isinstance(part, bytes) and len(part) >= 4:
        chance = random.Random(0)
        for word in ODD_WORDS:
            for share in (0, 0, 0.02, 0.3):
                words = np.frombuffer(part, "<i4", len(part) // 4).copy()
                words[chance.sample(range(len(words)), 1 + int(share * (len(words) - 1)))] = word
                yield words.tobytes() + part[4 * len(words) :]
        yield part[: len(part) // 2]


def test_the_checks_are_on():
    with pytest.raises(IndexError):
        kernel(ops.dot)(np.ones(3), np.ones(2))


@pytest.mark.parametrize("others", [ODD_PARTS, changed_tables], ids=["odd part", "changed table"])
def test_a_changed_model_with_a_right_checksum_is_refused_or_answers(stored, others, monkeypatch):
    format, model = stored
    changed = with_one_part_replaced(model, others)
    outcomes = {is_refused_or_answers(format, each, monkeypatch) for each in changed}
    assert outcomes == {"refused", "answers"}


def test_the_largest_and_densest_requests_stay_within_their_arrays():
    snapshot = Snapshot.load(RELEASES[0] / "model.sluice")
    words = ["kitchen", "the", "living", "room", "five", "Monday", "20.5", "-", "한", "zz"]
    chance = random.Random(0)
    for size in (1, 2, 7, 60, limits.MAX_TOKENS):
        nbest = [" ".join(chance.choices(words, k=size)) for _ in range(limits.MAX_HYPOTHESES)]
        context = [f'confirm(room="{number}")' for number in range(limits.MAX_LABELS)]
        assert snapshot.parse({"nbest": nbest, "context": context}).text in nbest


def test_a_parse_frees_every_array_that_it_makes():
    """A `no_alloc` function that took an array from a `routine` would leak it."""

    def held():
        counts = rtsys.get_allocation_stats()
        return counts.mi_alloc, counts.mi_alloc - counts.mi_free

    gc.collect()
    made, before = held()
    Snapshot.load(RELEASES[0] / "model.sluice").parse_many(PROBES)
    gc.collect()  # A snapshot holds its boxed model for as long as it lives.
    assert held()[0] > made
    assert held()[1] == before
