"""Taking a retracted text out of a trained CRF, until the next rebuild does it exactly.

crfsuite gives a weight only to a pair of an attribute and a tag that some text has. The pairs that
this text alone had are where the CRF memorised it, and without the text they would not exist.
"""

import numpy as np

from sluice.engine.features.gazetteer import GazetteerTables
from sluice.engine.numeric.hashing import mix, mix3
from sluice.engine.numeric.jit import kernel
from sluice.engine.numeric.namespaces import TAG_OF_SLOT
from sluice.engine.numeric.tables import Array, row
from sluice.engine.slots import bio
from sluice.engine.slots.annotation import Annotation
from sluice.engine.slots.crf.features import CrfParameters
from sluice.engine.slots.crf.lattice import Crf, CrfTables, group_of
from sluice.engine.slots.crf.texts import Text, attributes_of, text_key
from sluice.engine.slots.inventory import InventoryTables


def unlearn_text(
    crf: Crf,
    gazetteer: GazetteerTables,
    inventory: InventoryTables,
    parameters: CrfParameters,
    note: Annotation,
) -> bool:
    """Tells if the CRF had the text. That is out of the counts, as it was in training."""
    attributes = attributes_of(Text.of(note, 1), gazetteer, inventory, parameters)
    was_last = crf.forget_copy(text_key(note))
    withdrawn = (
        attributes if was_last else attributes[:0]
    )  # A warm-up has no CRF, yet compiles this.
    _withdraw(crf.tables, note.intent, inventory.slots, note.spans or b"", withdrawn)
    return was_last


@kernel
def _withdraw(crf: CrfTables, intent: int, slots: Array, spans: bytes, attributes: Array) -> None:
    group, entries = group_of(crf, intent), crf.weights.entries
    tags = np.zeros(len(attributes), np.int64)
    for span in np.frombuffer(spans, bio.SPAN):
        for place in row(crf.weights, mix3(TAG_OF_SLOT, group, slots[span["slot"]]["key"])):
            for at in range(span["start"], min(span["end"], len(tags))):
                tags[at] = entries[place]["column"] - (at == span["start"])
    for at in range(len(tags)):
        for attribute in attributes[at]:
            for place in row(crf.weights, mix(group, attribute)):
                entry = entries[place]
                if attribute and entry["column"] == tags[at] and entry["support"] > 0:
                    entry["support"] -= 1
                    entry["weight"] *= entry["support"] > 0
