"""Stored models of every released format, as documents of the current one.

Step n is a pure function from a document of format n to one of format n + 1, so only current
kernels ever run. A step reads no constant from the rest of the code, which is free to change. If
it cannot carry a checkpoint's "learner" over, it leaves that out, and the learner is relearnt.
"""

import math
from typing import Any

import numpy as np

from sluice.engine.pipeline.model import refusing_damage
from sluice.state import container
from sluice.state.container import Kind
from sluice.state.errors import StateError
from sluice.state.migrations import Document, Migration, migrate


def read_model(kind: Kind, data: bytes, name: str) -> tuple[Document, Document]:
    """The summary and the model of a snapshot or a checkpoint."""
    format, summary, model = container.unpack(kind, data, name)
    try:
        with refusing_damage():
            return summary, migrate(model, format, MODEL)
    except StateError as error:
        raise StateError(f"{name}: {error}") from None


# Format 1 to 2. The parameters of release 0.1.0 were in its code, and some fields had two meanings.

_LABEL_1 = np.dtype([("key", "<i8"), ("support", "<i8"), ("group", "<i8"), ("detail", "<i8")])
_ENTRY_1 = np.dtype([("column", "<i4"), ("weight", "<f4"), ("extra", "<f4")])


def _from_1(stored: Document) -> Document:
    """A learner now keeps its examples normalised, so a checkpoint's is left out."""
    parser = stored.get("parser", stored)
    model = _model_from_1(parser["models"])
    return {"version": parser["version"], "examples": parser["examples"], "model": model}


def _model_from_1(old: Document) -> Document:
    glossary, crf = old["slots"]["glossary"], old["fitted"]["crf"]
    by_word, by_intent, by_category = map(_rows_from_1, glossary["tables"])
    highest, growth = old["fitted"]["bar"]
    return {
        "parameters": _parameters_of_1(),
        "language": "en",
        "settings": {},
        "spellings": {"words": b"", "characters": ""},
        "gazetteer": _gazetteer_from_1(old["lexicon"]),
        "intents": {
            "labels": _labels_from_1(old["intents"]["labels"], "key", "support", "detail"),
            "weights": old["intents"]["weights"],
        },
        "items": {
            "labels": old["items"]["labels"],
            "weights": old["items"]["weights"],
            "by_category": _rows_from_1(old["served"]),
        },
        "slots": {
            "inventory": {
                "slots": _labels_from_1(glossary["slots"], "key", "support"),
                "word": by_word,
                "intent": by_intent,
                "category": by_category,
                "sibling": {"index": b"", "entries": b""},
            },
            "counts": old["slots"]["counts"],
            "all_empty": old["slots"]["all_empty"],
            "marks": {},
        },
        "word_counts": old["familiar"],
        "pins": old["pins"],
        "json_values": {},
        "fitted": {
            "crf": {
                "weights": crf["weights"],
                "tags": crf["labels"],
                "maturity": min(1.0, math.log(max(crf["texts"], 30) / 30, 10_000 / 30)),
            },
            "threshold": {"lowest": -2.0, "growth": growth, "highest": highest},
        },
    }


def _gazetteer_from_1(old: Document) -> Document:
    """`detail` counted removals and renewals. `extra` was a supply's mark, or minus a count."""
    values = np.frombuffer(old["meanings"]["table"], _LABEL_1)
    removals, is_removed = (values["detail"] + 1) // 2, values["detail"] & 1
    forms = np.frombuffer(old["forms"]["entries"], _ENTRY_1)
    if not (np.abs(forms["extra"]) < 2**30).all():
        raise ValueError("form out of range")
    inferred, supplied_in = np.maximum(-forms["extra"], 0), (np.maximum(forms["extra"], 0) + 1) // 2
    entries = _records("<i4,<f4,<f4,<i4", forms["column"], forms["weight"], inferred, supplied_in)
    table = _records("<i8,<i8,<i4,<i4", values["key"], values["group"], removals, is_removed)
    return {
        "forms": {"index": old["forms"]["index"], "entries": entries},
        "values": {"names": old["meanings"]["names"], "table": table},
        "lexicon": b"",
    }


def _labels_from_1(old: Document, *fields: str) -> Document:
    labels = np.frombuffer(old["table"], _LABEL_1)
    table = np.stack([labels[field] for field in fields], axis=1).tobytes()
    return {"names": old["names"], "table": table}


def _rows_from_1(old: Document) -> Document:
    """These tables never used `extra`."""
    entries = np.frombuffer(old["entries"], "<i4").reshape(-1, 3)
    return {"index": old["index"], "entries": entries[:, :2].tobytes()}


def _records(layout: str, *columns: Any) -> bytes:
    return np.rec.fromarrays(list(columns), np.dtype(layout)).tobytes()


def _parameters_of_1() -> Document:
    items = {
        **{"word": 1.0, "bigram": 1.0, "longer": 0.5, "skip": 0.5, "supplied": 1.0},
        **{"context": 1.0, "crossed": 0.5, "whole": 1.0, "bias": 1.0, "silence": 6.0},
        **{"flattening": 0.4, "least_weight": 0.01, "longest_ngram": 4, "longest_skip": 3},
        **{"character_ngram": 4, "long_sentence": 10},
    }
    intents = {"bigram": 0.6, "longer": 0.2, "skip": 0.25, "characters": 0.7, "whole": 0.0}
    reranker = {
        "spans": (0.868, 1.145, 0.474),
        "value": (0.755, 0.774, 0.394),
        "value_words": (-0.475, -0.555, -0.236),
        "previous_word": (0.265, 0.026, 0.096),
        "shape": (0.376, 0.558, -0.183),
        "context": (1.264, 0.422, 1.326),
        "barred": (-1000.0, -1000.0, -1000.0),
        "crf": (0.0, 0.277, 0.245),
        "content_hdpsm": (0.094, 0.090, 0.040),
        "filler_hdpsm": (0.055, 0.029, 0.019),
        "filler_words": (0.350, 0.381, 0.207),
        "slot_set": (0.790, 0.678, 0.378),
        "repeats": (0.148, 0.463, 0.167),
    }
    stages = ("none", "immature", "mature")
    return {
        "nbest": {"rank_decay": 0.5, "least_spare": 0.01},
        "intents": {"features": items | intents | {"norm": 3.0}, "intercept": -4.0},
        "items": {"features": items, "intercept": -4.0},
        "item_values": {
            **{"form": 1.0, "share": 1.0, "best": 1.0, "nested": 2.0, "confidence": 1.0},
            **{"bias": 1.0, "mass": 2.0, "mass_band": 1.0, "value": 1.0, "rival": 2.0},
            "context": 1.0,
        },
        "slots": {
            "serving_share": 0.3,
            "hdpsm": {
                **{"concentration": 1.0, "longest": 80, "length_prior": 0.1},
                **{"character_prior": 0.05, "alphabet": 32.0},
            },
            "priors": {
                **{"character_cost": 1.6, "word_edges": 2, "longest_word": 20, "slot": 0.01},
                **{"end": 0.2, "shape": 0.01, "repeat": 0.02, "slot_set": 0.5, "supplied": 10.0},
            },
            "crf": {
                **{"minor_role": 0.1, "sure_role": 0.85, "many_uses": 4},
                **{"longest_chunk": 6, "far": 8},
            },
        },
        "reranker": {
            "weights": {
                name: dict(zip(stages, row, strict=True)) for name, row in reranker.items()
            },
            "search": {
                **{"paths": 16, "beam": 16.0, "edits": 16, "edit_beam": 32.0, "bases": 3},
                **{"few_proposals": 16, "longest_guess": 4, "recall_margin": 2.0},
            },
        },
        "joint": {
            **{"logit": 0.95, "likelihood": 0.11, "known_values": 0.86, "intents": 3},
            **{"intent_margin": 4.0, "hypotheses": 3, "hypothesis_margin": 0.2},
            **{"known_value_odds": 3.0, "most_gained_values": 2},
        },
        "marginals": {
            "weights": {
                **{"bias": -0.01, "log_odds": 0.44, "is_known": 1.2},
                **{"intent_doubt": -2.22, "crf_maturity": 1.04},
            },
            **{"smoothing": 1e-3, "negligible": 1e-4},
        },
        "abstention": {
            "weights": {
                **{"logit": 0.68, "pairs": 4.18, "keyword": 0.22},
                **{"known_values": 1.67, "fillers": 0.09},
            },
            **{"unknown_word": 1e-5, "most_known_values": 3.0, "usual_fillers": -4.0},
        },
    }


MODEL: list[Migration] = [_from_1]
