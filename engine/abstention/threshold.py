"""When to abstain: the threshold that an utterance's scope score must reach."""

from typing import NamedTuple

import numpy as np

from sluice.engine.numeric.jit import inline
from sluice.engine.numeric.parameters import Weight

ABSTAINED_SHARE = 0.04  # of held-out examples; the full model knows more, and abstains on fewer
# Held-out examples that all score above the peak were made from templates. Real speech would never
# reach their scores, so past it the threshold falls again, though not below the second figure.
PEAK, TEMPLATED = 4.5, 1.0
LEAST_FITTED = -3.0  # below this, the examples are too unlike each other to say anything
FITTED_GROWTH = 1.1  # twice the unfitted one, as a fitted ceiling can be trusted sooner


class Threshold(NamedTuple):
    """Little can be like an intent with few examples, so its threshold starts low and grows."""

    lowest: Weight = -2.0  # for an intent with one example
    growth: Weight = 0.55  # with the log of the intent's examples
    highest: Weight = 0.5  # cautious, until a rebuild has enough texts to fit it


@inline
def threshold_for(threshold: Threshold, examples: int) -> float:
    grown = threshold.lowest + threshold.growth * np.log(max(examples, 1))
    return float(min(threshold.highest, grown))


def fit_threshold(held_out_scores: list[float]) -> Threshold:
    """How alike one assistant's speech is varies too much between assistants for a fixed one."""
    score = sorted(held_out_scores)[int(ABSTAINED_SHARE * len(held_out_scores))]
    highest = max(LEAST_FITTED, min(score, max(TEMPLATED, 2 * PEAK - score)))
    return Threshold(growth=FITTED_GROWTH, highest=highest)
