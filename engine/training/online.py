"""Online learning: each change updates every model before the next parse."""

import zlib
from typing import Self

import msgspec
import numpy as np

from sluice.engine.abstention import features
from sluice.engine.acts.targets import read_targets
from sluice.engine.acts.update import Lesson, Teacher
from sluice.engine.features.utterance import encode, join, most_tokens
from sluice.engine.numeric.tables import Counts, Document
from sluice.engine.numeric.vocabulary import OUT_OF_SCOPE
from sluice.engine.pipeline import parser
from sluice.engine.pipeline.model import Fitted, refusing_damage
from sluice.engine.pipeline.parser import Parser
from sluice.engine.pipeline.pins import make_pin
from sluice.engine.schema.messages import Change, Example, Hypothesis, Slot, ValueChange
from sluice.engine.slots.annotation import Annotation, Annotator
from sluice.engine.training.replay_buffer import Memory

# Old examples are replayed after each new one, so that the order of the stream fades.
REPLAYS = 12
REPLAY_STEPS = 4  # replay stops early after this many of River's steps: noisy labels never settle
ONE_SIDED_EFFORT = 4  # times as much of both, while the stream gives one intent after itself
# An example of a label with no more examples than this is rehearsed until it is learnt, in turn
# with old examples, which keep the label from spreading to them.
YOUNG = 2
REHEARSALS = 8
# A written example is repeated until no error is above this, so that a correction holds.
TOLERABLE, INSISTENCE = 0.4, 40


class Receipt(msgspec.Struct, array_like=True, gc=False):
    """What an example added to the counts, so that it can be taken back."""

    annotation: Annotation
    items: list[int] = []
    served: list[tuple[int, int]] = []
    missed: list[str] = []
    pin: int | None = None  # its wording


def prepare(fitted: Document) -> Fitted:
    """Check and unpack what `fitting.fit` made. This may run on any thread."""
    with refusing_damage():
        return Fitted.load(fitted)


def warm_up() -> None:
    """Load or compile every kernel of learning and parsing now."""
    parser.warm_up()
    learner, slots = Learner(), (Slot("b", value="d"),)
    learner.apply(ValueChange({"b": {"c": ("c",)}}), 1)
    heard = (Hypothesis("a e"),)
    learner.apply(Example("a c", heard, intent="a", slots=slots, acts=('a(b="c")',), pin=True), 2)
    learner.apply(Example("a c", id="e", intent="a", slots=(Slot("b", 2, 3),)), 3)
    learner.forget("e", 4)
    Learner.load(learner.dump())


class Learner:
    def __init__(self, parser: Parser | None = None, seen: Counts | None = None) -> None:
        self.parser = parser or Parser()
        self._models = models = self.parser.models
        self._annotator = Annotator(models.lexicon, models.slots.glossary)
        self._teacher = Teacher(
            models.intents,
            models.items,
            models.served,
            models.lexicon,
            Counts() if seen is None else seen,
        )
        self._memory = Memory()
        self._misses: dict[str, int] = {}

    def apply(self, change: Change, version: int) -> None:
        """An example that replaces a held one comes after `forget`."""
        if isinstance(change, ValueChange):
            self._annotator.change_values(change)
        else:
            self._learn(change)
        self._changed(version)

    def forget(self, example_id: str, version: int) -> None:
        """Take back all that can be: counts, labels, values and the pin, but not gradients."""
        if held := self._memory.remove(example_id):
            number, lesson, packed = held
            receipt = msgspec.msgpack.decode(packed, type=Receipt)
            note = receipt.annotation
            self._annotator.count(note, -1)
            self._count(lesson, receipt, -1)
            if note.spans is not None:
                self._models.slots.forget(note.intent, note.text, note.spans)
            if receipt.pin is not None:
                self._models.pins.remove(receipt.pin, number)
        self._changed(version)

    def install(self, fitted: Document) -> None:
        self.install_prepared(prepare(fitted))

    def install_prepared(self, fitted: Fitted) -> None:
        self._models.fitted = fitted
        self.parser.refresh()

    def dump(self) -> Document:
        return {
            "parser": self.parser.dump(),
            "seen": self._teacher.seen.dump(),
            "memory": self._memory.dump(),
            "misses": dict(self._misses),
        }

    @classmethod
    def load(cls, document: Document) -> Self:
        with refusing_damage():
            learner = cls(Parser.load(document["parser"]), Counts.load(document["seen"]))
            learner._memory = Memory.load(document["memory"])
            learner._misses = dict(document["misses"])
        return learner

    def _changed(self, version: int) -> None:
        self.parser.version, self.parser.examples = version, len(self._memory)
        self.parser.refresh()

    def _learn(self, example: Example) -> None:
        models, number = self._models, self._memory.next_number
        intent = OUT_OF_SCOPE if example.out_of_scope else None
        if example.intent is not None:
            intent = models.intents.labels.number(example.intent)
        note, spans = self._annotator.annotate(example)
        self._annotator.count(note, 1)  # first, so that the act model finds the example's values
        receipt, targets = Receipt(note), None
        if example.acts is not None:
            said = {(span.slot, span.value) for span in spans}
            targets, receipt.items, receipt.served, receipt.missed = read_targets(
                models.items.labels, models.lexicon, example, said, self._misses
            )
        lesson = (encode(example), intent, targets)
        self._count(lesson, receipt, 1)

        seed = zlib.crc32(lesson[0]) << 31 | len(self._memory)
        if note.spans is not None:
            models.slots.learn(note.intent, note.text, note.spans, seed)
        if example.pin:
            pin = make_pin(number, example, intent, spans)
            models.pins.add(pin)
            receipt.pin = pin.wording
        if intent is not None or targets is not None:
            self._practise(lesson, receipt, seed)
        self._memory.add(example.id or f"\0{number}", lesson, msgspec.msgpack.encode(receipt))

    def _count(self, lesson: Lesson, receipt: Receipt, amount: int) -> None:
        models, note, (heard, intent, _) = self._models, receipt.annotation, lesson
        models.items.labels.support(receipt.items, amount)
        for act in receipt.missed:
            self._misses[act] = self._misses.get(act, 0) + amount
            if not self._misses[act]:
                del self._misses[act]
        if receipt.served:
            categories, items = np.array(receipt.served).T.copy()
            models.served.add(categories, items, amount)
        models.familiar.reserve(features.KEYS_PER_TOKEN * most_tokens(heard))
        if intent is not None:
            models.intents.labels.support([intent], amount)
            models.intents.labels.table["detail"][intent] += amount * (note.spans is not None)
            features.count_words(models.familiar.cells, note.intent, heard, amount)
        if heard != note.text:
            features.count_slips(models.familiar.cells, heard, note.text, amount)

    def _practise(self, lesson: Lesson, receipt: Receipt, seed: int) -> None:
        teach, (heard, intent, targets) = self._teacher.teach, lesson
        is_written = heard == receipt.annotation.text
        if not is_written:
            teach(receipt.annotation.text, intent, targets)
        errors = teach(*lesson, fresh=True)
        effort = ONE_SIDED_EFFORT if self._memory.ends_in_run_of(intent) else 1
        self._teacher.replay(self._memory.sample(seed, effort * REPLAYS), effort * REPLAY_STEPS)
        if is_written:
            self._teach_joined(lesson, seed + 1)
        if self._is_young(intent, receipt.items):
            for turn in range(1, REHEARSALS + 1):
                self._teacher.replay(self._memory.sample(seed + (turn << 24), REPLAYS))
                if is_written:
                    self._teach_joined(lesson, seed + 1 + (turn << 24))
                if not teach(*lesson):
                    break
        # A correction must hold, but a recogniser's noise must not be memorised.
        for _ in range(INSISTENCE if is_written else 0):
            if max(errors, default=0.0) < TOLERABLE:
                break
            errors = teach(*lesson)

    def _teach_joined(self, lesson: Lesson, seed: int) -> None:
        """Items are not exclusive, but items never seen together would learn that they are."""
        heard, _, targets = lesson
        for other, _, its_targets in self._memory.sample(seed, 1) if targets else ():
            if targets and its_targets and (both := join(heard, other)):
                self._teacher.teach(both, None, targets + its_targets)

    def _is_young(self, intent: int | None, items: list[int]) -> bool:
        models = self._models
        if intent is not None and models.intents.labels.table["support"][intent] <= YOUNG:
            return True
        return any(models.items.labels.table["support"][item] <= YOUNG for item in items)
