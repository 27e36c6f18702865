"""Training one CRF with crfsuite, and reading its weights back as arrays."""

import struct
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sluice.engine.numeric.tables import Array, record

# Training is by L-BFGS, as crfsuite's SGD shuffles with the C library's unseeded state.
Settings = dict[str, float]
_COMMON: Settings = {"period": 5, "feature.possible_transitions": True}
# The paper used CRF++, which by default pairs every attribute with every label, at this penalty.
PAPER = _COMMON | {"c2": 0.5, "delta": 1e-4, "max_iterations": 100, "feature.possible_states": True}
TOKEN_VISITS = 5_000_000  # what a rebuild may spend, within these bounds on its iterations
FEWEST_ITERATIONS, MOST_ITERATIONS = 40, 100
PENALTY = 0.01  # L2; light, since the reranker tempers the CRF's confidence

_FEATURE = record(is_transition="<u4", source="<u4", target="<u4", weight="<f8")


class Links(NamedTuple):
    """Weights from attributes, or from labels, to labels."""

    sources: Array
    targets: Array
    weights: Array


def settings(tokens: int) -> Settings:
    """Stop once five iterations gain under 5%, past which accuracy no longer moves."""
    iterations = min(max(TOKEN_VISITS // max(tokens, 1), FEWEST_ITERATIONS), MOST_ITERATIONS)
    return _COMMON | {"c2": PENALTY, "delta": 0.05, "max_iterations": iterations}


def train(
    sequences: Iterable[tuple[list[list[bytes]], list[str]]], model_file: Path, settings: Settings
) -> tuple[Links, Links]:
    """State and transition weights. Attributes and labels are numbers, spelt in decimal."""
    import pycrfsuite  # A process that only parses never loads it.

    trainer = pycrfsuite.Trainer("lbfgs", settings, verbose=False)
    for attributes, labels in sequences:
        trainer.append(attributes, labels)
    trainer.train(str(model_file))
    return _read(model_file.read_bytes())


def _read(model: bytes) -> tuple[Links, Links]:
    """`Tagger.info()` gives the same, rounded to six decimals and a hundred times slower."""
    size, features_at, labels_at, attributes_at = struct.unpack_from("<4xI20x3I", model)
    if size != len(model):
        raise OSError("crfsuite could not write its whole model; is the disk full?")
    (count,) = struct.unpack_from("<8xI", model, features_at)
    features = np.frombuffer(model, _FEATURE, count, features_at + 12)
    labels = _numbers(model, labels_at)
    state, moves = (features[features["is_transition"] == kind] for kind in (0, 1))
    return (
        Links(
            _numbers(model, attributes_at)[state["source"]],
            labels[state["target"]],
            state["weight"],
        ),
        Links(labels[moves["source"]], labels[moves["target"]], moves["weight"]),
    )


def _numbers(model: bytes, start: int) -> Array:
    """The names in one of the model's string tables (a CQDB), in order of their ids."""
    count, backward = struct.unpack_from("<16x2I", model, start)
    records = (
        np.frombuffer(model, "<u4", count, start + backward).astype(np.int64) + start + 8
    ).tolist()
    return np.array([int(model[at : model.index(0, at)]) for at in records], np.int64)
