"""The held examples as the learner keeps them, to replay them and to take them back."""

import random

import msgspec

from sluice.engine.acts.update import Instance
from sluice.engine.numeric.tables import Document

RUN = 3  # examples of one intent in a row, which a shuffled stream seldom gives


class ReplayBuffer:
    def __init__(self) -> None:
        self._instances: list[Instance | None] = []  # None where an example was taken back
        self._contributions: list[bytes] = []  # what each example added to the counts
        self._ids: list[str] = []
        self._numbers: dict[str, int] = {}
        self._by_intent: dict[int, list[int]] = {}
        self._intents: list[int] = []

    def __len__(self) -> int:
        return len(self._numbers)

    @property
    def next_number(self) -> int:
        return len(self._instances)

    def add(self, example_id: str, instance: Instance | None, contribution: bytes) -> None:
        if instance is not None:
            self._numbers[example_id] = self.next_number
            if instance.intent is not None:
                if instance.intent not in self._by_intent:
                    self._intents.append(instance.intent)
                self._by_intent.setdefault(instance.intent, []).append(self.next_number)
        self._instances.append(instance)
        self._contributions.append(contribution)
        self._ids.append(example_id)

    def remove(self, example_id: str) -> tuple[int, Instance, bytes] | None:
        number = self._numbers.pop(example_id, None)
        if number is None or (instance := self._instances[number]) is None:
            return None
        contribution = self._contributions[number]
        self._instances[number], self._contributions[number], self._ids[number] = None, b"", ""
        if (intent := instance.intent) is not None:
            self._by_intent[intent].remove(number)
            if not self._by_intent[intent]:
                del self._by_intent[intent]
                self._intents.remove(intent)
        return number, instance, contribution

    def ends_in_run_of(self, intent: int | None) -> bool:
        """Whether the last few examples all had this intent, and it is not the only one."""
        last = [instance.intent for instance in self._instances[-RUN:] if instance is not None]
        return len(self._intents) > 1 and intent is not None and last == [intent] * RUN

    def sample(self, seed: int, count: int) -> list[Instance]:
        """Every other draw picks an intent first, so that a flood of one cannot drown the rest."""
        draw, drawn = random.Random(seed).random, []
        for turn in range(min(count, 2 * len(self))):
            if turn % 2 and self._intents:
                numbers = self._by_intent[self._intents[int(draw() * len(self._intents))]]
                instance = self._instances[numbers[int(draw() * len(numbers))]]
            else:
                instance = self._instances[int(draw() * len(self._instances))]
            if instance is not None and (instance.intent is not None or instance.items is not None):
                drawn.append(instance)
        return drawn

    def dump(self) -> Document:
        return {
            "ids": list(self._ids),
            "instances": list(self._instances),
            "contributions": list(self._contributions),
            "intents": list(self._intents),
        }

    def restore(self, stored: Document) -> None:
        instances = msgspec.convert(stored["instances"], list[Instance | None])
        for held in zip(stored["ids"], instances, stored["contributions"], strict=True):
            self.add(*held)
        self._intents.sort(key=stored["intents"].index)
