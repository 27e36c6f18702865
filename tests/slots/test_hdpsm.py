"""The HDPSM against sums worked by hand, and against the paper's equations in plain Python."""

import copy
import itertools
import math
from collections import Counter, defaultdict

import numpy as np
import pytest

from sluice.engine.numeric.hashing import name_key
from sluice.engine.numeric.jit import kernel
from sluice.engine.numeric.tables import Counts, union
from sluice.engine.schema.messages import Request
from sluice.engine.slots import hdpsm
from tests.helpers import Pupil, marked

PARAMETERS = hdpsm.HdpsmParameters()
CONCENTRATION, LONGEST, LENGTH_PRIOR, CHARACTER_PRIOR, ALPHABET = PARAMETERS
log_base, log_phrase, log_empty, log_observation, observe = map(
    kernel,
    [hdpsm.log_base, hdpsm.log_phrase, hdpsm.log_empty, hdpsm.log_observation, hdpsm.observe],
)


class Compiled:
    """The real model. A frame is a list of slots with their values."""

    def __init__(self, *frames, seed=0):
        counts = Counts(union(hdpsm.MODEL_CELL, hdpsm.RESTAURANT_CELL))
        counts.reserve(1000)
        self.cells, self.slots = counts.cells, set()
        for turn, frame in enumerate(frames):
            self.slots.update(slot for slot, _ in frame)
            observe(self._model(), *self._phrases(frame), 100 * seed + turn, 1)

    def _model(self):
        model = hdpsm.Hdpsm(self.cells, 1, 0.0, PARAMETERS)
        return model._replace(
            all_empty=math.fsum(log_empty(model, name_key(s)) for s in self.slots)
        )

    def _phrases(self, frame):
        phrases, text = np.zeros(len(frame), hdpsm.PHRASE), ""
        for at, (slot, value) in enumerate(frame):
            phrases[at] = (name_key(slot), name_key(value), len(text), len(text + value), at, 0)
            text += value
        characters = np.array(list(map(ord, text)), np.int32)
        model = self._model()
        for phrase in phrases:
            phrase["log_p"] = log_phrase(model, phrase, characters)
        return phrases, characters

    def log_base(self, slot, value):
        phrases, characters = self._phrases([(slot, value)])
        return log_base(self._model(), phrases[0], characters)

    def p(self, frame):
        phrases, _ = self._phrases(frame)
        return math.exp(log_observation(self._model(), phrases))


def trigrams(value):
    return [("  " + value)[at : at + 3] for at in range(len(value))]


class Plain:
    """The paper's model, which knows every slot from the start and seats each empty value."""

    def __init__(self, slots):
        self.frames = []
        self.customers = {slot: [] for slot in slots}
        self.tables = {slot: [] for slot in slots}

    def draws(self, frame):
        return [*frame, *((slot, "") for slot in self.tables if slot not in dict(frame))]

    def base(self, slot, value):
        tables = self.tables[slot]
        alike = sum(len(other) == len(value) for other in tables)
        p = (alike + LENGTH_PRIOR) / (len(tables) + LENGTH_PRIOR * (LONGEST + 1))
        seen = [trigram for other in tables for trigram in trigrams(other)]
        for trigram in trigrams(value):
            total = sum(other[:2] == trigram[:2] for other in seen)
            p *= (seen.count(trigram) + CHARACTER_PRIOR) / (total + CHARACTER_PRIOR * ALPHABET)
        return p

    def independent(self, frame):
        return math.prod(
            (self.customers[slot].count(value) + CONCENTRATION * self.base(slot, value))
            / (len(self.customers[slot]) + CONCENTRATION)
            for slot, value in self.draws(frame)
        )

    def p(self, frame):
        fresh = CONCENTRATION * self.independent(frame)
        return (self.frames.count(sorted(frame)) + fresh) / (len(self.frames) + CONCENTRATION)

    def seatings(self, frame):
        """Every outcome of one step of Algorithm 1, with its chance."""
        old, fresh = self.frames.count(sorted(frame)), CONCENTRATION * self.independent(frame)
        joined = copy.deepcopy(self)
        joined.frames.append(sorted(frame))
        if old:
            yield joined, old / (old + fresh)
        draws = self.draws(frame)
        for opened in itertools.product([False, True], repeat=len(draws)):
            after, chance = copy.deepcopy(joined), fresh / (old + fresh)
            for (slot, value), opens in zip(draws, opened, strict=True):
                seated = after.customers[slot].count(value)
                new = CONCENTRATION * after.base(slot, value) if value or not seated else 0
                chance *= (new if opens else seated) / (new + seated)
                after.customers[slot].append(value)
                after.tables[slot] += [value] * opens
            if chance:
                yield after, chance


def outcomes(slots, frames):
    states = [(Plain(slots), 1.0)]
    for frame in frames:
        states = [(new, p * q) for state, p in states for new, q in state.seatings(frame)]
    return states


def test_equations_1_and_2_by_hand():
    model = Compiled([("food", "ab")])
    # One table of length 2. `a` once opened a value, and `b` once followed it.
    seen, unseen, length = 1.05 / 2.6, 0.05 / 2.6, 1.1 / 9.1
    assert math.exp(model.log_base("food", "ab")) == pytest.approx(length * seen * seen)
    assert math.exp(model.log_base("food", "ac")) == pytest.approx(length * seen * unseen)
    assert math.exp(model.log_base("food", "x")) == pytest.approx(0.1 / 9.1 * unseen)
    assert model.p([("food", "ab")]) == pytest.approx((1 + (1 + length * seen * seen) / 2) / 2)
    assert model.p([("food", "ac")]) == pytest.approx(length * seen * unseen / 4)
    assert model.p([]) == pytest.approx(0.1 / 9.1 / 4)


def test_a_phrase_too_unlikely_for_a_float_keeps_its_logarithm():
    expected = math.log(1 / (LONGEST + 1)) - 1000 * math.log(ALPHABET)
    assert Compiled().log_base("food", "x" * 1000) == pytest.approx(expected)


@pytest.mark.parametrize(
    "frames",
    [
        [[("food", "thai"), ("area", "north")], [("food", "thin")], [("area", "south")], []],
        [[("food", "thai")], [("food", "greek")], [], [("area", "north")]],
        [[("food", "thai"), ("food", "greek"), ("area", "north")], [("area", "south")]],
    ],
    ids=["two slots", "a late slot", "a repeated slot"],
)
def test_equation_2_for_frames_that_can_be_seated_only_one_way(frames):
    [(plain, _)] = outcomes(["food", "area"], frames)
    model = Compiled(*frames)
    new = [[], [("area", "thai")], [("food", "than"), ("area", "north")], [("food", "thai")] * 2]
    for frame in [*frames, *new, frames[0][::-1]]:
        assert math.log(model.p(frame)) == pytest.approx(math.log(plain.p(frame)))


def test_algorithm_1_reaches_each_seating_as_often_as_it_should():
    """Both slots come first, since the paper's chances count a slot before it has appeared."""
    both = [("x", "a"), ("y", "b")]
    frames = [both, [("x", "a")], both, [("x", "a")]]
    probes, runs = [[("x", "c")], [("x", "a"), ("y", "c")]], 2000

    def fingerprint(model):
        return tuple(round(math.log(model.p(probe)), 6) for probe in probes)

    chances = defaultdict(float)
    for plain, chance in outcomes("xy", frames):
        chances[fingerprint(plain)] += chance
    reached = Counter(fingerprint(Compiled(*frames, seed=seed)) for seed in range(runs))
    assert len(reached) > 3
    assert reached.keys() <= chances.keys()
    for seating, chance in chances.items():
        assert abs(reached[seating] - runs * chance) <= 4 * math.sqrt(runs * chance) + 1


def taggings(words):
    """Every way to mark spans of one slot in the words."""
    yield []
    for start, end in itertools.combinations(range(len(words) + 1), 2):
        for rest in taggings(words[end:]):
            yield [(start, end), *((end + first, end + last) for first, last in rest)]


def content_and_fillers(words, spans):
    edges = [0, *itertools.chain(*spans), len(words)]
    pieces = [" ".join(words[start:end]) for start, end in itertools.pairwise(edges)]
    places = ["beginning", *["middle"] * (len(spans) - 1), "ending"]
    fillers = [pair for pair in zip(places, pieces[::2], strict=False) if pair[1]]
    return [("food", value) for value in pieces[1::2]], fillers


def test_the_papers_ranking_picks_the_tagging_that_equation_3_does():
    markups = ["a [b](food) c", "[c a](food) b", "b b [d](food) a [e](food)", "d"]
    spans = [[(1, 2)], [(0, 2)], [(2, 3), (4, 5)], []]
    examples = [marked(markup) for markup in markups]
    contents, fillers = zip(
        *map(content_and_fillers, [example["text"].split() for example in examples], spans),
        strict=True,
    )
    [(content, _)] = outcomes(["food"], contents)
    [(filler, _)] = outcomes(["beginning", "middle", "ending"], fillers)
    parser = Pupil(*examples).rebuild().learner.parser.ranked_by("hdpsm", candidates=100)
    for words in itertools.product("abcde", repeat=3):
        posterior = {}
        for tagging in taggings(words):
            values, rest = content_and_fillers(words, tagging)
            posterior[tuple(tagging)] = content.p(values) * filler.p(rest)
        slots = parser.parse(Request(" ".join(words))).slots
        answer = tuple((slot.start // 2, (slot.end + 1) // 2) for slot in slots)
        assert posterior[answer] / max(posterior.values()) == pytest.approx(1)
