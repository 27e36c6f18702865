"""Online learning: each change updates every model before the next parse."""

import zlib
from itertools import chain
from typing import Self

import msgspec
import numpy as np

from sluice.engine.abstention.features import KEYS_PER_TOKEN, count_words
from sluice.engine.acts.targets import read_targets
from sluice.engine.acts.update import Instance, Updater
from sluice.engine.features.encoding import read_glyphs, sizes_of
from sluice.engine.features.gazetteer import forms_of
from sluice.engine.features.insertions import count_insertions
from sluice.engine.features.spellings import SUPPLIED_USES
from sluice.engine.features.utterance import assemble, pack, parts_of
from sluice.engine.numeric.hashing import bytes_key
from sluice.engine.numeric.majority import majority
from sluice.engine.numeric.tables import Document
from sluice.engine.numeric.vocabulary import OUT_OF_SCOPE
from sluice.engine.pipeline import parser
from sluice.engine.pipeline.model import DEFAULT_LANGUAGE, Fitted, Model, json_key, refusing_damage
from sluice.engine.pipeline.parameters import DEFAULTS, Parameters
from sluice.engine.pipeline.parser import Parser
from sluice.engine.pipeline.pins import make_pin
from sluice.engine.schema.messages import (
    Change,
    Example,
    Hypothesis,
    Settings,
    SettingsChange,
    Slot,
    ValueChange,
    heard_texts,
    said_text,
)
from sluice.engine.slots.annotation import Annotation, Annotator
from sluice.engine.slots.siblings import Siblings, Surroundings
from sluice.engine.text.characters import HYPOTHESIS_BREAK, LABELLED, to_glyphs
from sluice.engine.text.lexicon import lexicon_of
from sluice.engine.training.rehearsal import Rehearsal
from sluice.engine.training.replay_buffer import ReplayBuffer
from sluice.engine.training.retraction import forget_in_crf

RARE_SUPPORT = 2  # examples of a label, up to which each is rehearsed until it is learnt
_MOST_COLUMNS = 2**31


class Contribution(msgspec.Struct, array_like=True, gc=False):
    """What an example added to the counts, so that it can be taken back."""

    annotation: Annotation
    spellings: bytes
    items: list[int] = []
    categories: list[tuple[int, int]] = []
    missed: list[str] = []
    surroundings: list[Surroundings] = []
    pin: int | None = None  # its wording
    json_values: list[str] = []


_read_contribution = msgspec.msgpack.Decoder(Contribution).decode


def warm_up() -> None:
    """Load or compile every kernel of learning and parsing now."""
    parser.warm_up()
    learner, slots = Learner(), (Slot("b", value="d"),)
    learner.apply(ValueChange({"b": {"c": ("c",)}}), 1)
    heard = (Hypothesis("a e"),)
    learner.apply(Example("a c", heard, intent="a", slots=slots, acts=('a(b="c")',), pin=True), 2)
    for id in "fe":  # the second has the first to replay
        learner.apply(Example("a not c", id=id, intent="a", slots=(Slot("b", 6, 7),), acts=()), 3)
    learner.apply(Example("a", intent="g"), 4)
    learner.forget("f", 5)
    Learner.load(learner.dump())


class Learner:
    def __init__(self, model: Model | None = None) -> None:
        self.model = model = model or Model()
        self.parser = Parser(model)
        self._annotator = Annotator(model.gazetteer, model.slots.inventory)
        self._updater = Updater(model.intents, model.items, model.gazetteer)
        self._buffer = ReplayBuffer()
        self._rehearsal = Rehearsal(self._updater, self._buffer)
        self._siblings = Siblings(model.slots.inventory)
        self._misses: dict[str, int] = {}
        self._keeps_language = False
        self._forgotten: list[Annotation] = []  # which a CRF that is now in training may still have

    @classmethod
    def in_language(cls, language: str | None, parameters: Parameters = DEFAULTS) -> Self:
        """An empty learner. If given a language, it keeps to that whatever it is later told."""
        learner = cls(Model(parameters, language or DEFAULT_LANGUAGE))
        learner._keeps_language = language is not None
        return learner

    def apply(self, change: Change, version: int) -> None:
        """An example that replaces a held one comes after `forget`."""
        if isinstance(change, ValueChange):
            self._change_values(change)
        elif isinstance(change, SettingsChange):
            self._change_settings(change.settings)
        else:
            self._learn(change)
        self._changed(version)

    def forget(self, example_id: str, version: int) -> None:
        """Take back the counts, values and pin exactly, and the weights as nearly as can be."""
        if held := self._buffer.find(example_id):
            number, instance, packed = held
            added = _read_contribution(packed)
            note, voted = added.annotation, self._buffer.voted(instance)
            had_stepped = self._rehearsal.unlearn(voted, note)
            self._buffer.remove(number, instance)
            self._annotator.count(note, -1)
            self._count(instance, added, 0, -1)
            if note.spans is not None:
                self._remember_spans(note, None)
                self._siblings.remove(added.surroundings)
                forget_in_crf(self.model, note)
                self._forgotten.append(note)
            if added.pin is not None:
                self.model.pins.remove(added.pin, number)
            if had_stepped or any(self._buffer.same_wording(instance.wording)):
                self._rehearsal.repair(note, number)
        self._changed(version)

    def size_of(self, example_id: str | None) -> int:
        """The bytes that are kept of a held example, or zero."""
        held = self._buffer.find(example_id or "")
        return 0 if held is None else len(held[1].utterance) + len(held[2])

    def install(self, fitted: Fitted) -> None:
        self.model.fitted = fitted
        for note in self._forgotten:
            forget_in_crf(self.model, note)
        self._forgotten.clear()
        self.parser.refresh()

    def dump(self) -> Document:
        """A snapshot's document, with what only learning needs under "learner"."""
        seen, buffer, misses = self._updater.seen.dump(), self._buffer.dump(), dict(self._misses)
        own = {
            "seen": seen,
            "shifts": self._updater.shifts.dump(),
            "buffer": buffer,
            "misses": misses,
            "siblings": self._siblings.dump(),
        }
        return self.parser.dump() | {"learner": own}

    @classmethod
    def load(cls, stored: Document) -> Self:
        learner = cls(Parser.load(stored).model)
        with refusing_damage():
            learner._updater.seen.restore(stored["learner"]["seen"])
            learner._updater.shifts.restore(stored["learner"]["shifts"], _MOST_COLUMNS)
            learner._siblings.restore(stored["learner"]["siblings"])
            learner._buffer.restore(stored["learner"]["buffer"])
            learner._misses = dict(stored["learner"]["misses"])
        learner._changed(stored["version"])
        return learner

    def _changed(self, version: int) -> None:
        self.parser.version, self.parser.examples = version, len(self._buffer)
        self.parser.refresh()

    def _change_values(self, change: ValueChange) -> None:
        self._annotator.change_values(change)
        lists = [*change.values.values()]
        # A removed value's words stay known, or they would be corrected to another value's.
        lists += (dict.fromkeys(values, ()) for values in change.remove_values.values())
        marks, spellings = self.model.slots.marks, self.model.spellings
        for forms, _ in chain.from_iterable(map(forms_of, lists)):
            for form in forms:
                marks.supply(form)
            glyphs = np.frombuffer(HYPOTHESIS_BREAK.join(map(to_glyphs, forms)), np.int32)
            spellings.count(spellings.enter((glyphs | LABELLED).tobytes()), SUPPLIED_USES)

    def _change_settings(self, change: Settings) -> None:
        """A model that has read something in one language takes another only by being relearnt."""
        model = self.model
        model.settings = msgspec.structs.replace(model.settings, **msgspec.to_builtins(change))
        has_read = self._buffer.next_number or len(model.gazetteer.values)
        if change.language and not (has_read or self._keeps_language):
            model.language, model.gazetteer.lexicon = change.language, lexicon_of(change.language)

    def _learn(self, example: Example) -> None:
        model, number = self.model, self._buffer.next_number
        intent = OUT_OF_SCOPE if example.out_of_scope else None
        if example.intent is not None:
            intent = model.intents.labels.number(example.intent)
        note, spans, glyphs = self._annotator.annotate(example)
        self._annotator.count(note, 1)  # first, so that the act model finds the example's values
        heard, wording = note.text, note.wording
        if heard_texts(example) != [said_text(example)]:
            hypotheses, shares, context = parts_of(pack(example, model.parameters.nbest))
            heard = assemble(read_glyphs(model.gazetteer, hypotheses).codes, shares, context)
            glyphs += HYPOTHESIS_BREAK + hypotheses
            if example.text is None:  # Then only the very same list is known to say the same.
                wording ^= zlib.crc32(heard) << 31
        added, items = Contribution(note, model.spellings.enter(glyphs)), None
        added.json_values = [json_key(s.slot, s.value) for s in example.slots or () if s.json]
        if example.acts is not None:
            said = {(span.slot, span.value) for span in spans}
            items, added.items, added.categories, added.missed = read_targets(
                example, model.items.labels, model.gazetteer, said, self._misses
            )
        instance = Instance(heard, intent, items, wording, bytes_key(b"%d" % number))

        # The example and its rank seed every draw, so that relearning repeats them.
        seed = zlib.crc32(heard) << 31 | len(self._buffer)
        self._count(instance, added, seed, 1)
        if note.spans is not None:
            self._remember_spans(note, note.spans)
            if note.spans and not any(self._buffer.same_wording(wording)):
                added.surroundings = self._siblings.add(note.surroundings())
        if example.pin:
            first = heard_texts(example)[0]
            own = glyphs if first == said_text(example) else to_glyphs(first)
            added.pin = read_glyphs(model.gazetteer, own).wording
            model.pins.add(make_pin(number, added.pin, example, intent, spans))
        if intent is not None or items is not None:
            voted = self._buffer.voted(instance, is_held=False)
            self._rehearsal.learn(voted, note, seed, self._has_rare_label(intent, added.items))
        packed = msgspec.msgpack.encode(added)
        self._buffer.add(example.id or f"\0{number}", instance, packed, note.words)

    def _count(self, instance: Instance, added: Contribution, seed: int, amount: int) -> None:
        model, note, (heard, intent, *_) = self.model, added.annotation, instance
        model.spellings.count(added.spellings, amount)
        model.slots.marks.count(note.marks, amount)
        if note.spans is not None:
            model.slots.count(note.intent, note.text, note.spans, seed, amount)
        model.items.labels.support(added.items, amount)
        _tally(self._misses, added.missed, amount)
        _tally(model.json_values, added.json_values, amount)
        if added.categories:
            categories, items = np.array(added.categories).T.copy()
            model.items.by_category.add(categories, items, amount)
        model.word_counts.reserve((KEYS_PER_TOKEN + 1) * sizes_of(heard).most_tokens)
        if intent is not None:
            labels, in_span = model.intents.labels, note.in_span()
            labels.support([intent], amount)
            labels.table["support_with_slots"][intent] += amount * (note.spans is not None)
            open_reply = model.parameters.abstention.open_reply
            count_words(model.word_counts.cells, note.intent, heard, in_span, open_reply, amount)
        if heard != note.text:
            count_insertions(model.word_counts.cells, heard, note.text, amount)

    def _remember_spans(self, note: Annotation, vote: bytes | None) -> None:
        """The spans that most examples of this wording have, with one more `vote`."""
        others = (
            _read_contribution(each).annotation
            for _, each in self._buffer.same_wording(note.wording)
        )
        votes = chain([vote], (other.spans for other in others if other.intent == note.intent))
        self.model.slots.remember(note.intent, note.text, majority(votes))

    def _has_rare_label(self, intent: int | None, items: list[int]) -> bool:
        model = self.model
        if intent is not None and model.intents.labels.table["support"][intent] <= RARE_SUPPORT:
            return True
        return any(model.items.labels.table["support"][item] <= RARE_SUPPORT for item in items)


def _tally(counts: dict[str, int], names: list[str], amount: int) -> None:
    for name in names:
        counts[name] = counts.get(name, 0) + amount
        if not counts[name]:
            del counts[name]
