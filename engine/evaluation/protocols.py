"""Held-out, k-fold and parse-then-learn evaluation, in this process and with nothing on disk."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec

from sluice.engine.evaluation.report import CurvePoint
from sluice.engine.evaluation.scorecard import as_heard, score
from sluice.engine.pipeline.parameters import Ranking
from sluice.engine.pipeline.parser import Parser
from sluice.engine.schema.messages import Change, Example, language_of, said_text
from sluice.engine.schema.results import Result
from sluice.engine.text.normalize import fold
from sluice.engine.training.batch import fit
from sluice.engine.training.online import Learner

Answer = tuple[Example, Result]
Split = tuple[Sequence[Change], Sequence[Example]]  # what to learn, and what to score
Trial = tuple[Parser, Sequence[Example]]  # a model, and the examples that it is to answer

SMALLEST_CURVE_SIZE = 25  # where the HDPSM paper's tables start; later sizes double


@dataclass(frozen=True)
class Variant:
    """Which slot model to evaluate. The defaults are what Sluice serves."""

    ranking: Ranking = "full"
    candidates: int | None = None
    features: Literal["full", "paper"] = "full"

    def rank(self, parser: Parser) -> Parser:
        if self.ranking == "full" and self.candidates is None:
            return parser
        return parser.ranked_by(self.ranking, self.candidates)


SERVED = Variant()


def train(changes: Sequence[Change], variant: Variant = SERVED) -> Parser:
    """The model that `sluice learn` makes of these changes."""
    learner = Learner.in_language(language_of(changes))
    changes = _numbered(changes)
    for version, change in enumerate(changes, 1):
        learner.apply(change, version)
    learner.install(fit(changes, features=variant.features))
    return variant.rank(learner.parser)


def answer(parser: Parser, examples: Sequence[Example]) -> list[Answer]:
    results = parser.parse_many([as_heard(example) for example in examples])
    return list(zip(examples, results, strict=True))


def held_out(splits: Iterable[Split], variant: Variant = SERVED) -> Iterator[Answer]:
    """Each split's test examples, answered by a model that learnt only that split's changes."""
    for trial in trials_of_splits(splits, variant):
        yield from answer(*trial)


def trials_of_splits(splits: Iterable[Split], variant: Variant = SERVED) -> Iterator[Trial]:
    return ((train(changes, variant), examples) for changes, examples in splits)


def trials_of_stream(changes: Sequence[Change], variant: Variant = SERVED) -> Iterator[Trial]:
    """Use each trial before taking the next, which teaches its example to the same model.

    The CRF is refitted at each curve size.
    """
    learner = Learner.in_language(language_of(changes))
    originals, changes = changes, _numbered(changes)
    refits = set(curve_sizes(len(examples_of(changes)))[:-1])
    learnt = 0
    for version, (original, change) in enumerate(zip(originals, changes, strict=True), 1):
        if isinstance(original, Example):
            if learnt in refits:
                learner.install(fit(changes[: version - 1], features=variant.features))
            yield variant.rank(learner.parser), [original]
            learnt += 1
        learner.apply(change, version)


def folds(changes: Sequence[Change], count: int, seed: int = 0) -> list[Split]:
    """Every example is scored in one fold and learnt, in its order, in all the others."""
    places = _shuffled_places(changes, seed)
    tests = [set(places[fold::count]) for fold in range(count)]
    return [
        (_without(changes, test), examples_of(changes[place] for place in sorted(test)))
        for test in tests
    ]


def sample(changes: Sequence[Change], size: int, seed: int = 0) -> list[Change]:
    """The gazetteer and `size` random examples, in their order. Larger samples hold smaller."""
    return _without(changes, set(_shuffled_places(changes, seed)[size:]))


def unseen(changes: Iterable[Change], examples: Iterable[Example]) -> list[Example]:
    """The examples whose transcript, or first hypothesis if they have none, was not learnt."""
    learnt = {fold(said_text(example)) for example in examples_of(changes)}
    return [example for example in examples if fold(said_text(example)) not in learnt]


def curve_of_splits(
    splits: Sequence[Split], answers: Sequence[Answer], variant: Variant, seed: int
) -> list[CurvePoint]:
    """A new model for each size. `answers`, from the whole splits, give the last point."""
    *sizes, whole = curve_sizes(min(len(examples_of(s[0])) for s in splits))
    points = []
    for size in sizes:
        samples = [(sample(changes, size, seed), test) for changes, test in splits]
        points.append(CurvePoint(size, score(held_out(samples, variant)).headlines()))
    return [*points, CurvePoint(whole, score(answers).headlines())]


def curve_of_stream(answers: Sequence[Answer]) -> list[CurvePoint]:
    """Each point scores the parse-then-learn answers since the point before it."""
    sizes = curve_sizes(len(answers))
    return [
        CurvePoint(end, score(answers[start:end]).headlines())
        for start, end in zip([0, *sizes], sizes, strict=False)
    ]


def curve_sizes(total: int) -> list[int]:
    """Doubling sizes and then the total. A size just short of the total would add nothing."""
    doubled = (SMALLEST_CURVE_SIZE << step for step in range(total.bit_length()))
    return [*(size for size in doubled if size * 1.4 <= total), total]


def examples_of(changes: Iterable[Change]) -> list[Example]:
    return [change for change in changes if isinstance(change, Example)]


def _numbered(changes: Sequence[Change]) -> list[Change]:
    """A learner needs a distinct id on each example, and its answers do not depend on which."""
    return [
        msgspec.structs.replace(change, id=str(place)) if isinstance(change, Example) else change
        for place, change in enumerate(changes)
    ]


def _shuffled_places(changes: Sequence[Change], seed: int) -> list[int]:
    places = [place for place, change in enumerate(changes) if isinstance(change, Example)]
    random.Random(seed).shuffle(places)
    return places


def _without(changes: Sequence[Change], places: set[int]) -> list[Change]:
    return [change for place, change in enumerate(changes) if place not in places]
