"""Everything that a parse reads. The learner changes it in place; a snapshot holds a copy."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, Self

import msgspec

from sluice.engine.abstention.threshold import Threshold
from sluice.engine.acts.classifier import Classifiers, ClassifierTables, ItemClassifiers, ItemTables
from sluice.engine.features.gazetteer import Gazetteer, GazetteerTables
from sluice.engine.features.spellings import Spellings, SpellingTables
from sluice.engine.numeric.parameters import dump_parameters, load_parameters
from sluice.engine.numeric.tables import Array, Counts, Document
from sluice.engine.pipeline.parameters import DEFAULTS, Parameters
from sluice.engine.pipeline.pins import Pins
from sluice.engine.schema.messages import Settings
from sluice.engine.slots.crf.lattice import Crf, CrfTables
from sluice.engine.slots.model import SlotModel, SlotTables
from sluice.engine.text.lexicon import lexicon_of, load_lexicon
from sluice.state.errors import StateError

DEFAULT_LANGUAGE = "en"


@contextmanager
def refusing_damage() -> Iterator[None]:
    """Whatever is wrong with a stored model's shape, the user's remedy is the same."""
    try:
        yield
    except (LookupError, TypeError, ValueError, msgspec.MsgspecError) as error:
        raise StateError(f"the stored model is damaged ({error!r}); export it again") from error


def json_key(slot: str, value: str | None) -> str:
    return f"{value} {slot}"


class Tables(NamedTuple):
    """The model as compiled code sees it."""

    gazetteer: GazetteerTables
    spellings: SpellingTables
    intents: ClassifierTables
    items: ItemTables
    slots: SlotTables
    word_counts: Array
    crf: CrfTables
    threshold: Threshold
    pins: Array  # the number of them for each wording


class Fitted(NamedTuple):
    """What a rebuild fits. Only a retraction changes it afterwards."""

    crf: Crf = Crf()
    threshold: Threshold = Threshold()

    def dump(self) -> Document:
        return {"crf": self.crf.stored, "threshold": dump_parameters(self.threshold)}

    @classmethod
    def load(cls, stored: Document) -> Self:
        with refusing_damage():
            return cls(Crf.load(stored["crf"]), load_parameters(Threshold, stored["threshold"]))


class Model:
    def __init__(
        self, parameters: Parameters = DEFAULTS, language: str | None = DEFAULT_LANGUAGE
    ) -> None:
        """With no language, the lexicon is left empty for `load`."""
        self.parameters, self.language, self.settings = parameters, language, Settings()
        lexicon = load_lexicon(b"") if language is None else lexicon_of(language)
        self.gazetteer, self.spellings = Gazetteer(lexicon, parameters.reading.loose), Spellings()
        self.intents = Classifiers(parameters.intents)
        self.items = ItemClassifiers(parameters.items, parameters.item_values)
        self.slots = SlotModel(parameters.slots)
        self.word_counts = Counts()  # for abstention, and of the recogniser's insertions
        self.pins = Pins()
        self.json_values = Counter[str]()  # by `json_key`, of values that were numbers or booleans
        self.fitted = Fitted()

    @property
    def tables(self) -> Tables:
        """The arrays as they are now. Learning may replace any of them."""
        classifiers, (crf, threshold) = (self.intents.tables, self.items.item_tables), self.fitted
        counts = self.slots.tables, self.word_counts.cells
        return Tables(
            self.gazetteer.tables,
            self.spellings.tables,
            *classifiers,
            *counts,
            crf.tables,
            threshold,
            self.pins.counts.cells,
        )

    def widen(self, text: str, start: int, end: int) -> tuple[int, int]:
        """A span with its marks, if the models saw the text without them."""
        is_unmarked = self.parameters.reading.normalizes
        return self.slots.marks.widen(text, start, end) if is_unmarked else (start, end)

    def awaits_language(self) -> bool:
        """Whether another language has been set since it began to read, which takes a relearn."""
        return self.settings.language not in (None, self.language)

    def dump(self) -> Document:
        """These keys, and those of the parts, are the stored format."""
        return {
            "parameters": dump_parameters(self.parameters),
            "language": self.language,
            "settings": msgspec.to_builtins(self.settings),
            "gazetteer": self.gazetteer.dump(),
            "spellings": self.spellings.dump(),
            "intents": self.intents.dump(),
            "items": self.items.dump(),
            "slots": self.slots.dump(),
            "word_counts": self.word_counts.dump(),
            "pins": self.pins.dump(),
            "json_values": dict(self.json_values),
            "fitted": self.fitted.dump(),
        }

    @classmethod
    def load(cls, stored: Document) -> Self:
        model = cls(load_parameters(Parameters, stored["parameters"]), None)
        model.language = msgspec.convert(stored["language"], str)
        model.settings = msgspec.convert(stored["settings"], Settings)
        model.spellings.restore(stored["spellings"])
        model.gazetteer.restore(stored["gazetteer"])
        model.intents.restore(stored["intents"])
        model.items.restore(stored["items"])
        model.slots.restore(stored["slots"])
        model.word_counts.restore(stored["word_counts"])
        model.pins.restore(stored["pins"], len(model.intents.labels))
        model.json_values.update(msgspec.convert(stored["json_values"], dict[str, int]))
        model.fitted = Fitted.load(stored["fitted"])
        return model
