"""Fits the weights of a cut, on held-out requests alone and joined in pairs."""

import random

import numpy as np
from scipy.optimize import minimize

from benchmarks import corpora
from sluice.engine.evaluation import noise, protocols
from sluice.engine.pipeline.parameters import CutFeatures
from sluice.engine.pipeline.segments import Piece, cut_features
from sluice.engine.schema.messages import Request
from sluice.engine.schema.validation import decode_record, read_message

SIZES = {"snips": [100, 800, None], "hwu64": [800, None], "clinc150": [1500], "home": [70, 140]}
JOINTS = [" and ", " and ", " and then ", " and also ", " then ", ", and ", ", ", ". "]
HELD_OUT, PAIRS = 2500, 700
WRONG_CUT = 8.0  # costs this many missed ones, as most utterances hold one request


def trial(corpus, size):
    """A row for each boundary: whether it should be cut, and its features."""
    if corpus == "home":  # Its requests are short, as a small assistant's are.
        lines = (corpora.CHECKOUT / "examples" / "home.jsonl").read_bytes().splitlines()
        changes = corpora.first(read_message(decode_record(line)) for line in lines)
        train, held = changes[:size], protocols.examples_of(changes[size:])
    else:
        rows = corpora.first(corpora.examples(corpus, "train"))
        train, held = rows[:-HELD_OUT][:size], rows[-HELD_OUT:]
    parser, chance = protocols.train(train), random.Random(0)
    held = [row for row in held if row.intent]
    written = [noise.KINDS["as Whisper writes"](row, 0) for row in held]
    texts = [(row.text, None) for row in held + written]
    for one, other in (chance.sample(held, 2) for _ in range(PAIRS)):
        first = one.text.rstrip(".?! ")
        texts.append((first + chance.choice(JOINTS) + other.text, len(first)))
    return [row for text, end in texts for row in _boundaries(parser, text, end)]


def _boundaries(parser, text, true_end):
    def piece(start, end):
        result, evidence, boundaries = parser.parse_whole(Request(text[start:end]))
        return Piece(start, result, evidence), boundaries

    whole, boundaries = piece(0, None)
    for boundary in boundaries:
        if true_end in (None, boundary[0]):
            features = cut_features(
                piece(0, boundary[0])[0], piece(boundary[1], None)[0], whole, boundary
            )
            if features is not None:
                yield true_end is not None, *features


def fit(trials):
    table = np.array([row for rows in trials for row in rows], float)
    is_cut, features = table[:, 0], table[:, 1:]
    costs = np.where(is_cut, 1.0, WRONG_CUT) / 1000

    def loss(weights):
        return costs @ np.logaddexp(0, (1 - 2 * is_cut) * (features @ weights))

    return CutFeatures(*minimize(loss, np.zeros(features.shape[1])).x.round(2).tolist())
