"""The fixed weights that join the models' opinions."""

from typing import Literal

import numpy as np

from sluice.engine import familiarity
from sluice.engine.slots import evidence
from sluice.engine.slots.readings import Ranker
from sluice.engine.understanding import JOINT, Weights

Ranking = Literal["full", "crf", "hdpsm"]


def _vector(size, **named):
    v = np.zeros(size)
    for k, x in named.items():
        v[getattr(evidence, k)] = x
    return v


_base = dict(
    CONTENT_HDPSM=0.06,
    FILLER_WORDS=0.24,
    VALUE=0.15,
    SPANS=0.85,
    SLOT_SET=0.35,
    REPEATS=-1.8,
    REMOVED=-1000,
    SEEN=2,
)
DEFAULT = Weights(
    Ranker(
        np.array(
            [_vector(evidence.EVIDENCE, CRF=0.45, **_base), _vector(evidence.EVIDENCE, **_base) * 2]
        ),
        10,
        10.0,
        16,
    ),
    np.array([1.0] + [0.0] * (JOINT - 1)),
    np.array([1.0] + [0.0] * (familiarity.SIGNS - 1)),
    np.array([1.0, 0.0, 1.0]),
)


def for_ranking(ranking: Ranking, candidates: int | None) -> Weights:
    ranker = DEFAULT.ranker
    if ranking != "full":
        used = (
            [evidence.CRF] if ranking == "crf" else [evidence.CONTENT_HDPSM, evidence.FILLER_HDPSM]
        )
        weights = np.zeros_like(ranker.weights)
        weights[:, used] = 1.0
        ranker = Ranker(weights, 5, 1e6, 0)
    return DEFAULT._replace(ranker=ranker._replace(paths=max(1, candidates or ranker.paths)))
