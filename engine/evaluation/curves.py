"""Learning curves: the headline scores against the number of examples learnt."""

from collections.abc import Sequence

from sluice.engine.evaluation import protocols
from sluice.engine.evaluation.protocols import Answer, Split, Variant
from sluice.engine.evaluation.report import CurvePoint
from sluice.engine.evaluation.scorecard import score


def of_splits(
    splits: Sequence[Split], answers: Sequence[Answer], variant: Variant, seed: int
) -> list[CurvePoint]:
    """A new model for each size. `answers`, from the whole splits, give the last point."""
    *sizes, whole = protocols.curve_sizes(min(len(protocols.examples_of(s[0])) for s in splits))
    points = []
    for size in sizes:
        samples = [(protocols.sample(changes, size, seed), test) for changes, test in splits]
        points.append(CurvePoint(size, score(protocols.held_out(samples, variant)).headlines()))
    return [*points, CurvePoint(whole, score(answers).headlines())]


def of_stream(answers: Sequence[Answer]) -> list[CurvePoint]:
    """Each point scores the parse-then-learn answers since the point before it."""
    sizes = protocols.curve_sizes(len(answers))
    return [
        CurvePoint(end, score(answers[start:end]).headlines())
        for start, end in zip([0, *sizes], sizes, strict=False)
    ]
