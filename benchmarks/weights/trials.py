"""Trains models of many sizes, and records the raw features of their parses of held-out rows."""

import copy
from typing import NamedTuple

import msgspec
import numpy as np

from benchmarks import corpora
from sluice.engine.features.encoding import read_texts
from sluice.engine.features.utterance import pack
from sluice.engine.numeric.hashing import name_key
from sluice.engine.numeric.jit import kernel
from sluice.engine.pipeline.joint import ANY_INTENT, decode_jointly, slot_features
from sluice.engine.pipeline.kernel import score_scope
from sluice.engine.pipeline.marginals import calibration_features
from sluice.engine.pipeline.parameters import DEFAULTS, CalibrationFeatures
from sluice.engine.pipeline.parser import Parser
from sluice.engine.pipeline.reading import read
from sluice.engine.schema.messages import Slot
from sluice.engine.slots import bio
from sluice.engine.slots.alignment import align
from sluice.engine.training.batch import fit
from sluice.engine.training.online import Learner

# dstc3-first and alex-pti-cs have no split to spare, so they stay out and check the result.
SIZES = {
    "snips": [20, 100, 800, None],
    "hwu64": [200, 800, None],
    "restaurants8k": [30, 128, 1024, None],
    "dstc2": [40, 200, 2000],
    "xsid-ja": [None],
    "xsid-zh": [None],
}
HELD_OUT = 2000
OFF_TOPIC = {"snips": ("hwu64", ("alarm", "email", "transport", "iot", "qa", "social", "news"))}
OFF_TOPIC["hwu64"] = ("snips", ("RateBook",))


class Choice(NamedTuple):
    """The features of each option, and which are right."""

    features: np.ndarray
    right: np.ndarray


class Trial(NamedTuple):
    name: str
    maturity: float
    candidates: list[Choice]  # under the true intent
    intents: list[Choice]
    slots: list[
        tuple[float, ...]
    ]  # for each found span: whether it is right, its mass, its features
    on_topic: np.ndarray  # the features of scope
    off_topic: np.ndarray


@kernel
def _decode(tables, parameters, packed, given):
    reading = read(tables, parameters.reading, packed, np.int64(0))
    joint = decode_jointly(tables, parameters, reading, given)
    scope = score_scope(tables, parameters.abstention, reading.utterance, joint)[1]
    return joint, scope, reading.utterance.words.tokens


def _split(corpus):
    rows = corpora.first(corpora.examples(corpus, "dev" if corpus.startswith("xsid") else "train"))
    rows = [msgspec.structs.replace(row, nbest=None) for row in rows]
    held = min(HELD_OUT, len(rows) // 3)
    return rows[:-held], rows[-held:]


def run(corpus, size):
    """The trials before and after a rebuild."""
    train, held = _split(corpus)
    other, topics = OFF_TOPIC.get(corpus, (corpus, ()))
    strangers = [row for row in _split(other)[1] if (row.intent or "").startswith(topics)]
    learner = Learner()
    for version, row in enumerate(train[:size]):
        learner.apply(row, version)
    name = f"{corpus} {len(train[:size])}"
    before = _record(name, learner.model, held[:700], [])
    learner.install(fit(train[:size]))
    return before, _record(name, learner.model, held, strangers)


def _record(name, model, held, strangers):
    tables, maturity = model.tables, model.fitted.crf.tables.maturity

    def decode(row, intent=ANY_INTENT):
        return _decode(tables, DEFAULTS, pack(row, DEFAULTS.nbest), intent)

    # A calibration that is always sure leaves each slot's `p` at its mass.
    parser = Parser(copy.copy(model))
    sure = DEFAULTS.marginals._replace(weights=CalibrationFeatures(50.0, 0.0, 0.0, 0.0, 0.0))
    parser.model.parameters = DEFAULTS._replace(marginals=sure)
    candidates, intents, slots, on_topic = [], [], [], []
    for row in held:
        intent = 0 if row.intent is None else model.intents.labels.get(row.intent)
        if intent is None:
            continue
        joint, scope, tokens = decode(row)
        on_topic.append(scope)
        if row.intent is not None:
            branches, features = joint.branches, joint.candidates.features
            grounds = [(b["logit"], *slot_features(features[b["best"]])) for b in branches]
            intents.append(Choice(np.array(grounds), branches["intent"] == intent))
        truth, spans = _true_tags(model, row, tokens)
        joint, _, _ = decode(row, intent)
        tags, features, _ = (part[: joint.branches[0]["last"]] for part in joint.candidates)
        candidates.append(Choice(features.copy(), (tags == truth).all(axis=1)))
        result = parser.parse(row.as_request())
        doubt = 1 - result.intents[0].p if result.intents else 0.0
        for slot in result.slots:
            is_known = model.gazetteer.values.get(slot.value, name_key(slot.slot)) is not None
            features = calibration_features(slot.p, is_known, doubt, maturity, sure.smoothing)
            slots.append(((slot.slot, slot.start, slot.end) in spans, slot.p, *features))
    off_topic = [decode(row)[1] for row in strangers]
    return Trial(
        name, maturity, candidates, intents, slots, np.array(on_topic), np.array(off_topic)
    )


def _true_tags(model, row, tokens):
    """Over the tokens as the parse read them."""
    tags, labels = np.zeros(len(tokens), np.int32), row.slots
    if labels is None:
        read = read_texts(model.gazetteer, row.text)
        found = align(row, row.text, read, model.gazetteer, lambda word: True).spans
        starts, ends = read.tokens["start"], read.tokens["end"]
        labels = [Slot(span.slot, starts[span.start], ends[span.end - 1]) for span in found]
    for label in labels:
        slot = model.slots.inventory.slots.get(label.slot) or -1
        inside = np.flatnonzero((tokens["end"] > label.start) & (tokens["start"] < label.end))
        tags[inside] = bio.inside_tag(slot)
        tags[inside[:1]] = bio.begin_tag(slot)
    return tags, {(label.slot, label.start, label.end) for label in labels}
