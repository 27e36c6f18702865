"""The held examples as the learner keeps them, to replay them, to vote and to take them back."""

import random
from bisect import bisect_left
from collections.abc import Iterator

import msgspec

from sluice.engine.acts.update import Instance
from sluice.engine.numeric.majority import VOTERS, majority
from sluice.engine.numeric.tables import Document, require
from sluice.engine.training.neighbours import Neighbours

RUN = 3  # examples of one intent in a row, which a shuffled stream seldom gives
_LONGEST_REPLAYED = 8000  # bytes, or some 1,500 characters; one more would slow every later example
_MOST_VOTERS = 3 * VOTERS  # that are looked at, as each may lack a kind of label


class ReplayBuffer:
    def __init__(self) -> None:
        self._instances: list[Instance | None] = []  # None where an example was taken back
        self._contributions: list[bytes] = []  # what each example added to the counts
        self._ids: list[str] = []
        self._numbers: dict[str, int] = {}
        self._by_intent: dict[int, list[int]] = {}
        self._intents: list[int] = []
        self._by_wording: dict[int, list[int]] = {}
        self._winners: dict[int, tuple[int | None, bytes | None]] = {}  # a cache, by wording
        self._neighbours = Neighbours()

    def __len__(self) -> int:
        return len(self._numbers)

    @property
    def next_number(self) -> int:
        return len(self._instances)

    def add(self, example_id: str, instance: Instance, contribution: bytes, words: bytes) -> None:
        self._hold(example_id, instance, contribution)
        self._neighbours.add(words if _has_label(instance) else b"")

    def find(self, example_id: str) -> tuple[int, Instance, bytes] | None:
        number = self._numbers.get(example_id)
        if number is None or (instance := self._instances[number]) is None:
            return None
        return number, instance, self._contributions[number]

    def remove(self, number: int, instance: Instance) -> None:
        del self._numbers[self._ids[number]]
        self._instances[number], self._contributions[number], self._ids[number] = None, b"", ""
        self._neighbours.remove(number)
        self._winners.pop(instance.wording, None)
        _unlist(self._by_wording, instance.wording, number)
        if instance.intent is not None and _unlist(self._by_intent, instance.intent, number):
            self._intents.remove(instance.intent)

    def same_wording(self, wording: int) -> Iterator[tuple[Instance, bytes]]:
        """The last examples that have it, with their contributions, the latest first."""
        for number in self._by_wording.get(wording, [])[: -_MOST_VOTERS - 1 : -1]:
            if (instance := self._instances[number]) is not None:
                yield instance, self._contributions[number]

    def voted(self, instance: Instance, *, is_held: bool = True) -> Instance:
        """With the labels that most examples of its wording have."""
        wording = instance.wording
        if len(self._by_wording.get(wording, ())) <= is_held:
            return instance
        if not is_held or wording not in self._winners:
            voters = [instance] * (not is_held) + [each for each, _ in self.same_wording(wording)]
            _, intents, acts, _, _ = zip(*voters, strict=True)
            self._winners[wording] = majority(intents), majority(acts)
        intent, items = self._winners[wording]
        if intent is not None and instance.intent not in (None, intent):
            instance = instance._replace(intent=intent)
        if items is not None and instance.items not in (None, items):
            instance = instance._replace(items=items)
        return instance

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
                drawn.append(numbers[int(draw() * len(numbers))])
            else:
                drawn.append(int(draw() * len(self._instances)))
        return self._to_replay(drawn)

    def nearest(self, words: bytes, count: int) -> list[Instance]:
        return self._to_replay(self._neighbours.nearest(words, count))

    def _to_replay(self, numbers: list[int]) -> list[Instance]:
        instances = map(self._instances.__getitem__, numbers)
        return [self.voted(each) for each in instances if each is not None and _is_replayed(each)]

    def _hold(self, example_id: str, instance: Instance | None, contribution: bytes) -> None:
        if instance is not None:
            self._numbers[example_id] = number = self.next_number
            self._by_wording.setdefault(instance.wording, []).append(number)
            self._winners.pop(instance.wording, None)
            if instance.intent is not None:
                if instance.intent not in self._by_intent:
                    self._intents.append(instance.intent)
                self._by_intent.setdefault(instance.intent, []).append(number)
        self._instances.append(instance)
        self._contributions.append(contribution)
        self._ids.append(example_id)

    def dump(self) -> Document:
        return {
            "ids": list(self._ids),
            "instances": list(self._instances),
            "contributions": list(self._contributions),
            "intents": list(self._intents),
            "signatures": self._neighbours.dump(),
        }

    def restore(self, stored: Document) -> None:
        instances = msgspec.convert(stored["instances"], list[Instance | None])
        for held in zip(stored["ids"], instances, stored["contributions"], strict=True):
            self._hold(*held)
        self._intents.sort(key=stored["intents"].index)
        self._neighbours = Neighbours(stored["signatures"])
        require(len(self._neighbours) == len(instances), "signatures do not match examples")


def _has_label(instance: Instance) -> bool:
    return instance.intent is not None or instance.items is not None


def _is_replayed(instance: Instance) -> bool:
    return (
        _has_label(instance)
        and len(instance.utterance) + 8 * len(instance.items or b"") <= _LONGEST_REPLAYED
    )


def _unlist(lists: dict[int, list[int]], key: int, number: int) -> bool:
    """Tells if that was the key's last number."""
    del lists[key][bisect_left(lists[key], number)]
    return not lists[key] and not lists.pop(key)
