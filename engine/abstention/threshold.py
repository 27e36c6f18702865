"""When to abstain: the bar that an utterance's likeness to the examples must reach."""

from typing import NamedTuple

import numpy as np

from sluice.engine.numeric.jit import inline

LOWEST = -2.0  # the bar for an intent with one example
ABSTAINED_SHARE = 0.04  # of held-out examples; the full model knows more, and abstains on fewer
# Held-out examples that all score above the peak were made from templates. Real speech would never
# reach their scores, so past it the bar falls again.
PEAK, TEMPLATED = 4.5, 1.0


class Bar(NamedTuple):
    """Little can be like an intent with few examples, so its bar starts low and grows."""

    highest: float
    growth: float  # with the log of the intent's examples


UNFITTED = Bar(highest=0.5, growth=0.55)


@inline
def height(bar: Bar, examples: int) -> float:
    return float(min(bar.highest, LOWEST + bar.growth * np.log(max(examples, 1))))


def fit_bar(held_out_scores: list[float]) -> Bar:
    """How alike one assistant's speech is varies too much between assistants for a fixed bar."""
    score = sorted(held_out_scores)[int(ABSTAINED_SHARE * len(held_out_scores))]
    return Bar(max(LOWEST - 1, min(score, max(TEMPLATED, 2 * PEAK - score))), growth=1.1)
