"""Everything that a parse reads. The learner changes it in place; a snapshot holds a copy."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import msgspec

from sluice.engine.abstention.threshold import UNFITTED, Bar
from sluice.engine.acts.classifier import (
    ABSTRACT,
    ACT_RECIPE,
    INTENT_RECIPE,
    Classifiers,
    ClassifierTables,
)
from sluice.engine.features.gazetteer import Lexicon, LexiconTables
from sluice.engine.numeric.tables import Array, Counts, Document, Rows, RowTable
from sluice.engine.numeric.vocabulary import RESERVED_INTENTS, Labels
from sluice.engine.pipeline.parameters import Weights
from sluice.engine.pipeline.pins import Pins
from sluice.engine.schema.dialogue_acts import read_item
from sluice.engine.slots.crf.lattice import Crf
from sluice.engine.slots.model import SlotModel, SlotTables
from sluice.state.errors import StateError


@contextmanager
def refusing_damage() -> Iterator[None]:
    """Whatever is wrong with a stored model's shape, the user's remedy is the same."""
    try:
        yield
    except (KeyError, IndexError, TypeError, ValueError, msgspec.MsgspecError) as error:
        raise StateError(f"the stored model is damaged ({error!r}); export it again") from error


class Tables(NamedTuple):
    """The models as compiled code sees them."""

    lexicon: LexiconTables
    intents: ClassifierTables
    items: ClassifierTables
    served: RowTable
    slots: SlotTables
    familiar: Array
    bar: Bar
    weights: Weights


@dataclass(frozen=True)
class Fitted:
    """What the last rebuild fitted."""

    crf: Crf = field(default_factory=Crf)
    bar: Bar = UNFITTED

    def dump(self) -> Document:
        return {"crf": self.crf.dump(), "bar": list(self.bar)}

    @classmethod
    def load(cls, stored: Document) -> Self:
        return cls(Crf.load(stored["crf"]), Bar(*map(float, stored["bar"])))


@dataclass
class Models:
    lexicon: Lexicon = field(default_factory=Lexicon)
    # An intent's `detail` counts those of its examples that have slot labels.
    intents: Classifiers = field(
        default_factory=lambda: Classifiers(INTENT_RECIPE, Labels(RESERVED_INTENTS))
    )
    items: Classifiers = field(default_factory=lambda: Classifiers(ACT_RECIPE, Labels()))
    served: Rows = field(default_factory=Rows)  # by category, the abstract items that it fills
    slots: SlotModel = field(default_factory=SlotModel)
    familiar: Counts = field(default_factory=Counts)
    pins: Pins = field(default_factory=Pins)
    fitted: Fitted = field(default_factory=Fitted)

    def tables(self, weights: Weights) -> Tables:
        """The arrays as they are now. Learning may replace any of them."""
        return Tables(
            self.lexicon.tables,
            self.intents.tables,
            self.items.tables,
            self.served.table,
            self.slots.tables(self.fitted.crf),
            self.familiar.cells,
            self.fitted.bar,
            weights,
        )

    def dump(self) -> Document:
        return {name: part.dump() for name, part in vars(self).items()}

    @classmethod
    def load(cls, stored: Document) -> Self:
        intents = Classifiers.load(stored["intents"], INTENT_RECIPE, RESERVED_INTENTS)
        items = Classifiers.load(stored["items"], ACT_RECIPE)
        for name, group in zip(items.labels.names, items.labels.table["group"], strict=True):
            read_item(f'{name[:-1]}"")' if group == ABSTRACT else name)
        return cls(
            Lexicon.load(stored["lexicon"]),
            intents,
            items,
            Rows.load(stored["served"], len(items.labels)),
            SlotModel.load(stored["slots"]),
            Counts.load(stored["familiar"]),
            Pins.load(stored["pins"], len(intents.labels)),
            Fitted.load(stored["fitted"]),
        )
