"""Online learning: each change updates every model before the next parse."""

import zlib
from typing import Self

import msgspec
import numpy as np

from sluice.engine.abstention.features import KEYS_PER_TOKEN, count_words
from sluice.engine.acts.targets import read_targets
from sluice.engine.acts.update import Instance, Updater
from sluice.engine.features.insertions import count_insertions
from sluice.engine.features.utterance import join, pack, sizes_of
from sluice.engine.numeric.tables import Document
from sluice.engine.numeric.vocabulary import OUT_OF_SCOPE
from sluice.engine.pipeline import parser
from sluice.engine.pipeline.model import Fitted, Model, refusing_damage
from sluice.engine.pipeline.parser import Parser
from sluice.engine.pipeline.pins import make_pin
from sluice.engine.schema.messages import Change, Example, Hypothesis, Slot, ValueChange
from sluice.engine.slots.annotation import Annotation, Annotator
from sluice.engine.training.replay_buffer import ReplayBuffer

# Old examples are replayed after each new one, so that the order of the stream fades.
REPLAYS = 12
REPLAY_STEPS = 4  # replay stops early after this many of River's steps: noisy labels never settle
ONE_SIDED_EFFORT = 4  # times as much of both, while the stream gives one intent after itself
# An example of a label with no more examples than this is rehearsed until it is learnt, in turn
# with old examples, which keep the label from spreading to them.
RARE_SUPPORT, MOST_REHEARSALS = 2, 8
# A written example is repeated until no error is above this, so that a correction holds.
TOLERABLE_ERROR, MOST_REPEATS = 0.4, 40
_SEED_STRIDE = 1 << 24  # keeps each rehearsal's seed clear of other examples' ranks


class Contribution(msgspec.Struct, array_like=True, gc=False):
    """What an example added to the counts, so that it can be taken back."""

    annotation: Annotation
    items: list[int] = []
    categories: list[tuple[int, int]] = []
    missed: list[str] = []
    pin: int | None = None  # its wording


def warm_up() -> None:
    """Load or compile every kernel of learning and parsing now."""
    parser.warm_up()
    learner, slots = Learner(), (Slot("b", value="d"),)
    learner.apply(ValueChange({"b": {"c": ("c",)}}), 1)
    heard = (Hypothesis("a e"),)
    learner.apply(Example("a c", heard, intent="a", slots=slots, acts=('a(b="c")',), pin=True), 2)
    for id in "fe":  # the second has the first to replay
        learner.apply(Example("a c", id=id, intent="a", slots=(Slot("b", 2, 3),)), 3)
    learner.forget("e", 4)
    Learner.load(learner.dump())


class Learner:
    def __init__(self, model: Model | None = None) -> None:
        self.model = model = model or Model()
        self.parser = Parser(model)
        self._annotator = Annotator(model.gazetteer, model.slots.inventory)
        self._updater = Updater(model.intents, model.items, model.gazetteer)
        self._buffer = ReplayBuffer()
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
        if held := self._buffer.remove(example_id):
            number, instance, packed = held
            added = msgspec.msgpack.decode(packed, type=Contribution)
            note = added.annotation
            self._annotator.count(note, -1)
            self._count(instance, added, -1)
            if note.spans is not None:
                self.model.slots.forget(note.intent, note.text, note.spans)
            if added.pin is not None:
                self.model.pins.remove(added.pin, number)
        self._changed(version)

    def install(self, fitted: Fitted) -> None:
        self.model.fitted = fitted
        self.parser.refresh()

    def dump(self) -> Document:
        """A snapshot's document, with what only learning needs under "learner"."""
        seen, buffer, misses = self._updater.seen.dump(), self._buffer.dump(), dict(self._misses)
        return self.parser.dump() | {"learner": {"seen": seen, "buffer": buffer, "misses": misses}}

    @classmethod
    def load(cls, stored: Document) -> Self:
        learner = cls(Parser.load(stored).model)
        with refusing_damage():
            learner._updater.seen.restore(stored["learner"]["seen"])
            learner._buffer.restore(stored["learner"]["buffer"])
            learner._misses = dict(stored["learner"]["misses"])
        learner._changed(stored["version"])
        return learner

    def _changed(self, version: int) -> None:
        self.parser.version, self.parser.examples = version, len(self._buffer)
        self.parser.refresh()

    def _learn(self, example: Example) -> None:
        model, number = self.model, self._buffer.next_number
        intent = OUT_OF_SCOPE if example.out_of_scope else None
        if example.intent is not None:
            intent = model.intents.labels.number(example.intent)
        note, spans = self._annotator.annotate(example)
        self._annotator.count(note, 1)  # first, so that the act model finds the example's values
        added, items = Contribution(note), None
        if example.acts is not None:
            said = {(span.slot, span.value) for span in spans}
            items, added.items, added.categories, added.missed = read_targets(
                example, model.items.labels, model.gazetteer, said, self._misses
            )
        instance = Instance(pack(example, model.parameters.nbest), intent, items)
        self._count(instance, added, 1)

        # The example and its rank seed every draw, so that relearning repeats them.
        seed = zlib.crc32(instance.utterance) << 31 | len(self._buffer)
        if note.spans is not None:
            model.slots.learn(note.intent, note.text, note.spans, seed)
        if example.pin:
            model.pins.add(pin := make_pin(number, example, intent, spans))
            added.pin = pin.wording
        if intent is not None or items is not None:
            self._train(instance, added, seed)
        self._buffer.add(example.id or f"\0{number}", instance, msgspec.msgpack.encode(added))

    def _count(self, instance: Instance, added: Contribution, amount: int) -> None:
        model, note, (heard, intent, _) = self.model, added.annotation, instance
        model.items.labels.support(added.items, amount)
        for act in added.missed:
            self._misses[act] = self._misses.get(act, 0) + amount
            if not self._misses[act]:
                del self._misses[act]
        if added.categories:
            categories, items = np.array(added.categories).T.copy()
            model.items.by_category.add(categories, items, amount)
        model.word_counts.reserve((KEYS_PER_TOKEN + 1) * sizes_of(heard).most_tokens)
        if intent is not None:
            labels = model.intents.labels
            labels.support([intent], amount)
            labels.table["support_with_slots"][intent] += amount * (note.spans is not None)
            count_words(model.word_counts.cells, note.intent, heard, amount)
        if heard != note.text:
            count_insertions(model.word_counts.cells, heard, note.text, amount)

    def _train(self, instance: Instance, added: Contribution, seed: int) -> None:
        update, replay, sample = self._updater.update, self._updater.replay, self._buffer.sample
        is_written = instance.utterance == added.annotation.text
        if not is_written:
            update(instance._replace(utterance=added.annotation.text))
        errors = update(instance, is_new=True)
        effort = ONE_SIDED_EFFORT if self._buffer.ends_in_run_of(instance.intent) else 1
        replay(sample(seed, effort * REPLAYS), effort * REPLAY_STEPS)
        if is_written:
            self._train_joined(instance, seed + 1)
        if self._has_rare_label(instance.intent, added.items):
            for turn in range(1, MOST_REHEARSALS + 1):
                replay(sample(seed + turn * _SEED_STRIDE, REPLAYS))
                if is_written:
                    self._train_joined(instance, seed + 1 + turn * _SEED_STRIDE)
                if not update(instance):
                    break
        if is_written:  # A correction must hold, but a recogniser's noise must not be memorised.
            for _ in range(MOST_REPEATS):
                if max(errors, default=0.0) < TOLERABLE_ERROR:
                    break
                errors = update(instance)

    def _train_joined(self, instance: Instance, seed: int) -> None:
        """Items are not exclusive, but items never seen together would learn that they are."""
        if instance.items:
            for other in self._buffer.sample(seed, 1):
                if other.items and (both := join(instance.utterance, other.utterance)):
                    self._updater.update(Instance(both, None, instance.items + other.items))

    def _has_rare_label(self, intent: int | None, items: list[int]) -> bool:
        model = self.model
        if intent is not None and model.intents.labels.table["support"][intent] <= RARE_SUPPORT:
            return True
        return any(model.items.labels.table["support"][item] <= RARE_SUPPORT for item in items)
