"""The fixed weights that join the models' opinions. `python -m benchmarks.weights` fits them.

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
    slots: Array  # of `marginals.slot_signs`


# For each kind of evidence, its weight with a CRF and before there is one.
EVIDENCE = {
    "CRF": (0.308, 0.000),
    "CONTENT_HDPSM": (0.072, 0.094),
    "FILLER_HDPSM": (0.025, 0.055),
    "FILLER_WORDS": (0.293, 0.350),
    "VALUE": (0.455, 0.757),
    "SPELT_OUT": (-0.285, -0.477),
    "SPANS": (0.817, 0.877),
    "LEAD_IN": (0.052, 0.266),
    "SHAPE": (0.314, 0.371),
    "ASKED": (0.658, 1.273),
    "SLOT_SET": (0.526, 0.789),
    "REPEATS": (0.352, 0.143),
    "BARRED": (-1000.0, -1000.0),  # a rule, not fitted
}


def _by_kind(named: dict[str, tuple[float, float]]) -> Array:
    weights = np.zeros((2, evidence.KINDS))
    for kind, pair in named.items():
        weights[:, getattr(evidence, kind)] = pair
    return weights


DEFAULT = Weights(
    ranker=Ranker(_by_kind(EVIDENCE), paths=12, beam=14.0, edits=16),
    intents=np.array([0.95, 0.11, 0.86]),
    scope=np.array([0.67, 4.16, 0.23, 1.62, 0.11]),
    slots=np.array([-0.06, 0.61, 0.87, -1.2, -0.6]),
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
