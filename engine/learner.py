"""Online learning: each change updates every model before the next parse."""

import os
import struct
import zlib
from typing import Self

import msgspec
import numpy as np

from sluice.engine import familiarity, parser
from sluice.engine.acts.scoring import ABSTRACT, OUT_OF_SCOPE, SPECIALISED
from sluice.engine.acts.teaching import Teacher
from sluice.engine.hashing import name_key
from sluice.engine.items import read_item
from sluice.engine.memory import Lesson, Memory
from sluice.engine.messages import Change, Example, Slot, ValueChange
from sluice.engine.models import refusing_damage
from sluice.engine.parser import Parser
from sluice.engine.pins import make_pin
from sluice.engine.slots.alignment import Aligned
from sluice.engine.slots.annotation import Annotation, Annotator, intent_key
from sluice.engine.slots.crf import Crf
from sluice.engine.speech import encode, heard_texts
from sluice.engine.tables import Counts, Document
from sluice.engine.text import HYPOTHESIS_BREAK, to_glyphs

K = lambda name, default: int(os.environ.get(name, default))
REPLAYS = K("RP", 8)
REPLAY_STEPS = K("RS", 8)
YOUNG = K("YOUNG", 2)
REHEARSALS = K("RH", 8)
YOUNG_REPLAYS = K("YR", 16)
MISSES = K("MISS", 3)


class Receipt(msgspec.Struct, array_like=True, gc=False):
    """What an example added to the counts, so that it can be taken back."""

    annotation: Annotation
    items: list[int]
    served: list[tuple[int, int]]  # a category, and an abstract item that took a value from it
    pin: int | None = None  # its wording


def prepare(fitted: Document) -> Crf:
    """Check and unpack what `fitting.fit` made. This may run on any thread."""
    with refusing_damage():
        return Crf.load(fitted)


def warm_up() -> None:
    """Load or compile every kernel of learning and parsing now."""
    parser.warm_up()
    learner = Learner()
    learner.apply(ValueChange({"b": {"c": ("c",)}}), 1)
    slots = (Slot("b", value="d"),)
    learner.apply(Example("a c", id="1", intent="a", slots=slots, acts=('a(b="c")',), pin=True), 2)
    Learner.load(learner.dump())


class Learner:
    def __init__(self, parser: Parser | None = None, seen: Counts | None = None) -> None:
        self.parser = parser or Parser()
        self._models = models = self.parser.models
        self._annotator = Annotator(models.lexicon, models.slots.glossary)
        seen = Counts() if seen is None else seen
        self._teacher = Teacher(models.intents, models.items, models.served, models.lexicon, seen)
        self._memory = Memory()
        self._misses: dict[str, int] = {}

    def apply(self, change: Change, version: int) -> None:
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
            self._count(lesson, receipt, -1)
            if note.spans is not None:
                self._models.slots.forget(note.intent, note.text, note.spans)
            if receipt.pin is not None:
                self._models.pins.remove(receipt.pin, number)
        self._changed(version)

    def install(self, fitted: Document) -> None:
        self.install_prepared(prepare(fitted))

    def install_prepared(self, crf: Crf) -> None:
        self._models.slots.crf = crf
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
        note, spans = self._annotator.annotate(example, intent_key(example))
        receipt = Receipt(note, [], [])
        self._annotator.count(note, 1)
        targets = None if example.acts is None else self._read_acts(example, spans, receipt)
        lesson = (encode(example), intent, targets)
        self._count(lesson, receipt, 1, annotated=True)

        seed = zlib.crc32(lesson[0]) << 31 | len(self._memory)
        if note.spans is not None:
            models.slots.learn(note.intent, note.text, note.spans, seed)
        if example.pin:
            pin = make_pin(number, example, intent, spans)
            models.pins.add(pin)
            receipt.pin = pin.wording
        self._practise(lesson, self._is_young(intent, receipt), seed)
        self._memory.add(example.id or f"\0{number}", lesson, msgspec.msgpack.encode(receipt))

    def _read_acts(self, example: Example, spans: list[Aligned], receipt: Receipt) -> bytes:
        """Give each item its classifier, abstract if its value was heard. Returns the targets."""
        labels, targets = self._models.items.labels, []
        said = {(span.slot, span.value) for span in spans}
        heard: list[tuple[int, ...]] | None = None
        for act in dict.fromkeys(example.acts or ()):
            kind, slot, value = read_item(act)
            targets += [name_key(act), 0]
            if value is None:
                receipt.items.append(labels.number(act, SPECIALISED))
                continue
            if heard is None:
                glyphs = HYPOTHESIS_BREAK.join(map(to_glyphs, heard_texts(example)))
                heard = self._models.lexicon.read(glyphs)[1].tolist()
            abstract, own, key = f"{kind}({slot}=)", name_key(slot), name_key(value)
            targets += [name_key(abstract), key]
            holders = {m[0] for m in heard if m[1] == key and (m[-1] or m[0] == own)}
            if holders or (slot, value) in said:
                item = labels.number(abstract, ABSTRACT)
                receipt.items.append(item)
                receipt.served += [(category, item) for category in sorted(holders | {own})]
            if not holders:
                self._misses[act] = self._misses.get(act, 0) + 1
                if (slot, value) not in said or self._misses[act] >= MISSES:
                    receipt.items.append(labels.number(act, SPECIALISED, key))
        return struct.pack(f"={len(targets)}q", *targets)

    def _count(
        self, lesson: Lesson, receipt: Receipt, amount: int, annotated: bool = False
    ) -> None:
        models, note, (heard, intent, _) = self._models, receipt.annotation, lesson
        if not annotated:
            self._annotator.count(note, amount)
        models.items.labels.support(receipt.items, amount)
        if receipt.served:
            categories, items = np.array(receipt.served).T.copy()
            models.served.add(categories, items, amount)
        models.familiar.reserve(familiarity.KEYS_PER_TOKEN * len(heard) // 4)
        if intent is not None:
            models.intents.labels.support([intent], amount)
            models.intents.labels.table["detail"][intent] += amount * (note.spans is not None)
            familiarity.count_words(models.familiar.cells, note.intent, heard, amount)
        if heard != note.text:
            familiarity.count_slips(models.familiar.cells, heard, note.text, amount)

    def _is_young(self, intent: int | None, receipt: Receipt) -> bool:
        items = self._models.items.labels.table["support"]
        if intent is not None and self._models.intents.labels.table["support"][intent] <= YOUNG:
            return True
        return any(items[item] <= YOUNG for item in receipt.items)

    def _practise(self, lesson: Lesson, is_young: bool, seed: int) -> None:
        """Learn the new example, and replay old ones so that the order of the stream fades."""
        if lesson[1] is None and lesson[2] is None:
            return
        self._teach(lesson, fresh=True)
        if is_young:
            for turn in range(REHEARSALS):
                for old in self._memory.sample(seed + (turn + 1 << 24), YOUNG_REPLAYS):
                    self._teach(old)
                if not self._teach(lesson):
                    break
        steps = 0
        for old in self._memory.sample(seed, REPLAYS):
            steps += self._teach(old)
            if steps >= REPLAY_STEPS:
                break

    def _teach(self, lesson: Lesson, *, fresh: bool = False) -> int:
        heard, intent, targets = lesson
        steps = 0
        if intent is not None:
            steps += self._teacher.teach_intent(heard, intent, fresh=fresh)
        if targets is not None:
            steps += self._teacher.teach_acts(heard, targets, fresh=fresh)
        return steps
