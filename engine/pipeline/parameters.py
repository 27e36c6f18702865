"""The fixed weights that join the models' opinions. `python -m benchmarks.weights` fits them.

One set serves every corpus and language. None was fitted on a test split.
"""

from typing import Literal, NamedTuple

import numpy as np

from sluice.engine.numeric.tables import Array
from sluice.engine.slots import rerank_features
from sluice.engine.slots.reranker import Ranker

Ranking = Literal["full", "crf", "hdpsm"]


class Weights(NamedTuple):
    ranker: Ranker
    intents: Array  # of an intent's logit, then of each of `deliberation.slot_grounds`
    scope: Array  # of `understanding.scope_signs`, after the first
    slots: Array  # of `marginals.slot_signs`


# For each kind of evidence, its weight with no CRF, an immature one and a mature one.
EVIDENCE = {
    "CRF": (0.000, 0.277, 0.245),
    "CONTENT_HDPSM": (0.094, 0.090, 0.040),
    "FILLER_HDPSM": (0.055, 0.029, 0.019),
    "FILLER_WORDS": (0.350, 0.381, 0.207),
    "VALUE": (0.755, 0.774, 0.394),
    "SPELT_OUT": (-0.475, -0.555, -0.236),
    "SPANS": (0.868, 1.145, 0.474),
    "LEAD_IN": (0.265, 0.026, 0.096),
    "SHAPE": (0.376, 0.558, -0.183),
    "ASKED": (1.264, 0.422, 1.326),
    "SLOT_SET": (0.790, 0.678, 0.378),
    "REPEATS": (0.148, 0.463, 0.167),
    "BARRED": (-1000.0, -1000.0, -1000.0),  # a rule, not fitted
}


def _by_kind(named: dict[str, tuple[float, float, float]]) -> Array:
    weights = np.zeros((3, rerank_features.KINDS))
    for kind, its_weights in named.items():
        weights[:, getattr(rerank_features, kind)] = its_weights
    return weights


DEFAULT = Weights(
    ranker=Ranker(_by_kind(EVIDENCE), paths=16, beam=16.0, edits=16),
    # The fit gives the logit 0.83 among the few intents read; among all, this calibrates better.
    intents=np.array([0.95, 0.11, 0.86]),
    scope=np.array([0.68, 4.18, 0.22, 1.67, 0.09]),
    slots=np.array([-0.01, 0.44, 1.2, -2.22, 1.04]),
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
