"""The fixed weights that join the models' opinions. `python -m benchmarks.fit_weights` fits them.

One set serves every corpus and language. None was fitted on a test split.
"""

from typing import Literal, NamedTuple

import numpy as np

from sluice.engine.slots import evidence
from sluice.engine.slots.readings import Ranker
from sluice.engine.tables import Array

Ranking = Literal["full", "crf", "hdpsm"]


class Weights(NamedTuple):
    ranker: Ranker
    intents: Array  # of an intent's logit, then of each of `deliberation.slot_grounds`
    scope: Array  # of `understanding.scope_signs`, after the first
    lowest_bar: float  # the scope score that an intent with one example must reach
    bar_growth: float  # with the log of its examples, up to the bar that a rebuild fits
    slot_power: float  # a slot's probability is scale * mass ** power
    slot_scale: float


# For each kind of evidence, its weight with a CRF and before there is one.
EVIDENCE = {
    "CRF": (0.36, 0.0),
    "CONTENT_HDPSM": (0.047, 0.06),
    "FILLER_HDPSM": (0.001, 0.001),
    "FILLER_WORDS": (0.33, 0.5),
    "VALUE": (0.5, 0.66),
    "SPELT_OUT": (-0.3, -0.29),
    "SPANS": (1.0, 0.94),
    "LENGTH": (-0.08, -0.47),
    "KNOWN": (0.0, 0.0),
    "LEAD_IN": (0.0, 0.13),
    "SHAPE": (0.34, 0.58),
    "ASKED": (0.8, 0.95),
    "SLOT_SET": (0.7, 1.0),
    "REPEATS": (-1.7, -1.0),
    "BARRED": (-1000.0, -1000.0),  # a rule, not fitted
}


def _by_kind(named: dict[str, tuple[float, float]]) -> Array:
    weights = np.zeros((2, evidence.KINDS))
    for kind, pair in named.items():
        weights[:, getattr(evidence, kind)] = pair
    return weights


DEFAULT = Weights(
    ranker=Ranker(_by_kind(EVIDENCE), paths=12, beam=14.0, edits=16),
    intents=np.array([1.0, 0.1, 0.75]),
    scope=np.array([0.72, 3.1, 0.28, 1.0, 0.18]),
    lowest_bar=-2.0,
    bar_growth=1.1,
    slot_power=1.0,
    slot_scale=1.0,
)
_BASELINES = {
    "crf": {"CRF": (1.0, 1.0)},
    "hdpsm": {"CONTENT_HDPSM": (1.0, 1.0), "FILLER_HDPSM": (1.0, 1.0)},
}


def for_ranking(ranking: Ranking, candidates: int | None) -> Weights:
    """The baselines rank the CRF's N best paths alone, by its score or by the paper's equation 3."""
    ranker = DEFAULT.ranker
    if ranking != "full":
        ranker = Ranker(_by_kind(_BASELINES[ranking]), paths=5, beam=1e6, edits=0)
    return DEFAULT._replace(ranker=ranker._replace(paths=max(1, candidates or ranker.paths)))
