"""Keeping a trained CRF from repeating a lesson that was taken back, until the next rebuild."""

import copy

import numpy as np

from sluice.engine.features.encoding import spelt_out
from sluice.engine.features.utterance import assemble, parts_of
from sluice.engine.pipeline.model import Fitted, Model
from sluice.engine.pipeline.parser import Parser
from sluice.engine.slots.annotation import Annotation
from sluice.engine.slots.bio import SPAN
from sluice.engine.slots.crf.unlearn import unlearn_text
from sluice.engine.text.characters import to_glyphs

FEW_EXAMPLES = 30  # of an intent, among which one can shape the whole of its CRF


def forget_in_crf(model: Model, note: Annotation) -> None:
    """The example has already been taken out of the counts."""
    crf, intents = model.fitted.crf, model.intents.labels.table
    tables = model.gazetteer.tables, model.slots.inventory.tables, model.parameters.slots.crf
    if unlearn_text(crf, *tables, note):
        for intent in np.flatnonzero(intents["key"] == note.intent).tolist():
            if intents["support"][intent] <= FEW_EXAMPLES and _only_crf_agrees(model, note, intent):
                crf.leave(note.intent)


def _only_crf_agrees(model: Model, note: Annotation, intent: int) -> bool:
    """Whether the CRF still gives one of the example's spans, which the counts alone do not."""
    text, offsets = spelt_out(note.text)
    spans = np.frombuffer(note.spans or b"", SPAN).tolist()
    taught = {(offsets[start][0], offsets[end - 1][1], slot) for start, end, slot in spans}
    packed, without = assemble(to_glyphs(text), *parts_of(note.text)[1:]), copy.copy(model)
    without.fitted = Fitted()
    repeated = taught & Parser(model).spans(packed, intent)
    return bool(repeated and repeated - Parser(without).spans(packed, intent))
