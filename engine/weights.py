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


# For each kind of evidence, its weight with no CRF, an immature one and a mature one.
EVIDENCE = {
    "CRF": (0.000, 0.286, 0.235),
    "CONTENT_HDPSM": (0.094, 0.091, 0.041),
    "FILLER_HDPSM": (0.055, 0.028, 0.019),
    "FILLER_WORDS": (0.350, 0.378, 0.219),
    "VALUE": (0.758, 0.741, 0.433),
    "SPELT_OUT": (-0.478, -0.529, -0.271),
    "SPANS": (0.875, 1.207, 0.452),
    "LEAD_IN": (0.266, 0.006, 0.104),
    "SHAPE": (0.372, 0.541, -0.166),
    "ASKED": (1.273, 0.350, 1.407),
    "SLOT_SET": (0.792, 0.691, 0.375),
    "REPEATS": (0.146, 0.453, 0.192),
    "BARRED": (-1000.0, -1000.0, -1000.0),  # a rule, not fitted
}


def _by_kind(named: dict[str, tuple[float, float, float]]) -> Array:
    weights = np.zeros((3, evidence.KINDS))
    for kind, its_weights in named.items():
        weights[:, getattr(evidence, kind)] = its_weights
    return weights


DEFAULT = Weights(
    ranker=Ranker(_by_kind(EVIDENCE), paths=16, beam=16.0, edits=16),
    intents=np.array([0.95, 0.11, 0.86]),
    scope=np.array([0.65, 4.09, 0.23, 1.63, 0.12]),
    slots=np.array([-0.27, 0.62, 0.83, -0.72, -0.61]),
)
_BASELINES = {
    "crf": {"CRF": (1.0, 1.0, 1.0)},
    "hdpsm": {"CONTENT_HDPSM": (1.0, 1.0, 1.0), "FILLER_HDPSM": (1.0, 1.0, 1.0)},
}


def for_ranking(ranking: Ranking, candidates: int | None) -> Weights:
    """The baselines rank only the CRF's N best paths, by its score or the paper's equation 3."""
    ranker = DEFAULT.ranker
    if ranking != "full":
        ranker = Ranker(_by_kind(_BASELINES[ranking]), paths=5, beam=1e6, edits=0)
    return DEFAULT._replace(ranker=ranker._replace(paths=max(1, candidates or ranker.paths)))
