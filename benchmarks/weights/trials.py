"""Trains models of many sizes, and records the raw evidence of their parses of held-out rows."""

from typing import NamedTuple

import msgspec
import numpy as np

from benchmarks import corpora
from sluice.engine.features.gazetteer import find_matches
from sluice.engine.features.utterance import decode, encode
from sluice.engine.numeric.hashing import name_key
from sluice.engine.numeric.jit import kernel
from sluice.engine.pipeline.joint import deliberate, slot_grounds
from sluice.engine.pipeline.kernel import scope_signs
from sluice.engine.pipeline.marginals import slot_signs
from sluice.engine.pipeline.parameters import DEFAULT
from sluice.engine.slots.alignment import align
from sluice.engine.text.characters import to_glyphs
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
    """The evidence for each option, and which are right."""

    evidence: np.ndarray
    right: np.ndarray


class Trial(NamedTuple):
    name: str
    maturity: float
    readings: list[Choice]  # under the true intent
    intents: list[Choice]
    slots: list[tuple[float, ...]]  # for each found span: whether it is right, its mass, its signs
    on_topic: np.ndarray  # the signs of scope
    off_topic: np.ndarray


@kernel
def _weigh(tables, packed, given):
    speech = decode(packed, np.int64(0))
    weighed = deliberate(tables, speech, find_matches(tables.lexicon, speech.words), given)
    return weighed, scope_signs(tables, speech.words, weighed)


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
    before = _record(name, learner.parser, held[:700], [])
    learner.install(fit(train[:size]))
    return before, _record(name, learner.parser, held, strangers)


def _record(name, parser, held, strangers):
    models = parser.models
    weights = DEFAULT.ranker.weights + 1e-9  # evidence of weight zero is not worked out
    tables = models.tables(DEFAULT._replace(ranker=DEFAULT.ranker._replace(weights=weights)))
    parser._tables = models.tables(DEFAULT._replace(slots=np.array([50.0, 0, 0, 0, 0])))
    readings, intents, slots, on_topic = [], [], [], []
    for row in held:
        intent = 0 if row.intent is None else models.intents.labels.get(row.intent)
        if intent is None:
            continue
        weighed, signs = _weigh(tables, encode(row), -1)
        on_topic.append(signs)
        if row.intent is not None:
            branches, evidence = weighed.branches, weighed.readings.evidence
            grounds = [(b["logit"], *slot_grounds(evidence[b["best"]])) for b in branches]
            intents.append(Choice(np.array(grounds), branches["intent"] == intent))
        truth, spans = _true_labels(models, row)
        weighed, _ = _weigh(tables, encode(row), intent)
        labels, evidence, _ = (part[: weighed.branches[0]["last"]] for part in weighed.readings)
        readings.append(Choice(evidence.copy(), (labels == truth).all(axis=1)))
        result = parser.parse(row.as_request())
        doubt = 1 - result.intents[0].p if result.intents else 0.0
        for slot in result.slots:
            is_known = models.lexicon.meanings.get(slot.value, name_key(slot.slot)) is not None
            is_right = (slot.slot, slot.start, slot.end) in spans
            slots.append(
                (
                    is_right,
                    slot.p,
                    *slot_signs(slot.p, is_known, doubt, tables.slots.crf.maturity),
                )
            )
    off_topic = [_weigh(tables, encode(row), -1)[1] for row in strangers]
    parser.refresh()
    return Trial(
        name,
        models.fitted.crf.tables.maturity,
        readings,
        intents,
        slots,
        np.array(on_topic),
        np.array(off_topic),
    )


def _true_labels(models, row):
    tokens, matches = models.lexicon.read(to_glyphs(row.text))
    labels, spans = np.zeros(len(tokens), np.int32), set()
    for span in align(row, row.text, tokens, matches, lambda word: True).spans:
        slot = models.slots.glossary.slots.get(span.slot) or -1
        labels[span.start : span.end] = 2 * slot
        labels[span.start] -= 1
        spans.add((span.slot, tokens["start"][span.start], tokens["end"][span.end - 1]))
    return labels, spans
