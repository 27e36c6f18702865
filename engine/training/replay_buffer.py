"""The held examples as the learner keeps them, to replay them and to take them back."""

import random
from typing import Self

import msgspec

from sluice.engine.acts.update import Lesson
from sluice.engine.numeric.tables import Document

RUN = 3


class Memory:
    def __init__(self) -> None:
        self._lessons: list[Lesson | None] = []
        self._receipts: list[bytes] = []  # what each example added to the counts
        self._ids: list[str] = []
        self._numbers: dict[str, int] = {}
        self._by_intent: dict[int, list[int]] = {}
        self._intents: list[int] = []

    def __len__(self) -> int:
        return len(self._numbers)

    @property
    def next_number(self) -> int:
        return len(self._lessons)

    def add(self, example_id: str, lesson: Lesson | None, receipt: bytes) -> None:
        number = self.next_number
        self._lessons.append(lesson)
        self._receipts.append(receipt)
        self._ids.append(example_id)
        if lesson is None:
            return
        self._numbers[example_id] = number
        if (intent := lesson[1]) is not None:
            if intent not in self._by_intent:
                self._intents.append(intent)
            self._by_intent.setdefault(intent, []).append(number)

    def remove(self, example_id: str) -> tuple[int, Lesson, bytes] | None:
        number = self._numbers.pop(example_id, None)
        if number is None or (lesson := self._lessons[number]) is None:
            return None
        receipt = self._receipts[number]
        self._lessons[number], self._receipts[number], self._ids[number] = None, b"", ""
        if (intent := lesson[1]) is not None:
            self._by_intent[intent].remove(number)
            if not self._by_intent[intent]:
                del self._by_intent[intent]
            self._intents = list(self._by_intent)
        return number, lesson, receipt

    def ends_in_run_of(self, intent: int | None) -> bool:
        """Whether the last few examples all had this intent, and it is not the only one."""
        last = [lesson[1] for lesson in self._lessons[-RUN:] if lesson is not None]
        return len(self._intents) > 1 and intent is not None and last == [intent] * RUN

    def sample(self, seed: int, count: int) -> list[Lesson]:
        """Every other draw picks an intent first, so that a flood of one cannot drown the rest."""
        draw, drawn = random.Random(seed).random, []
        for turn in range(min(count, 2 * len(self))):
            if turn % 2 and self._intents:
                numbers = self._by_intent[self._intents[int(draw() * len(self._intents))]]
                number = numbers[int(draw() * len(numbers))]
            else:
                number = int(draw() * len(self._lessons))
            lesson = self._lessons[number]
            if lesson is not None and (lesson[1] is not None or lesson[2] is not None):
                drawn.append(lesson)
        return drawn

    def dump(self) -> Document:
        return {
            "ids": list(self._ids),
            "lessons": list(self._lessons),
            "receipts": list(self._receipts),
            "intents": list(self._intents),
        }

    @classmethod
    def load(cls, stored: Document) -> Self:
        memory = cls()
        lessons = msgspec.convert(stored["lessons"], list[Lesson | None])
        for held in zip(stored["ids"], lessons, stored["receipts"], strict=True):
            memory.add(*held)
        memory._intents = list(stored["intents"])
        memory._by_intent = {intent: memory._by_intent[intent] for intent in memory._intents}
        return memory
