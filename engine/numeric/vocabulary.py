"""Numbered names, such as the intents or the slots, with what compiled code knows of each."""

from collections.abc import Sequence
from typing import Self

import msgspec
import numpy as np

from sluice.engine.numeric.hashing import name_key
from sluice.engine.numeric.tables import Array, Document, require

# `support` counts the held examples that use a label; one with none is never an answer.
# `group` and `detail` are keys that the owner defines.
LABEL = np.dtype([("key", "<i8"), ("support", "<i8"), ("group", "<i8"), ("detail", "<i8")])
NO_INTENT, OUT_OF_SCOPE, RESERVED_INTENTS = range(3)


def reserved_key(number: int) -> int:
    return 2 * number + 1


class Labels:
    """Names in order of arrival. The first `reserved` numbers belong to no name."""

    def __init__(self, reserved: int = 0) -> None:
        self.names: list[str] = [""] * reserved
        self._reserved = reserved
        self._numbers: dict[tuple[int, str], int] | None = None
        self._store: Array = np.zeros(reserved + 16, LABEL)
        self._store["key"][:reserved] = [reserved_key(number) for number in range(reserved)]
        self.table: Array = self._store[:reserved]

    def __len__(self) -> int:
        return len(self.names)

    def get(self, name: str, group: int = 0) -> int | None:
        return self._index().get((group, name))

    def number(self, name: str, group: int = 0, detail: int = 0) -> int:
        """The number of a name within its group, given now if the name is new."""
        number = self._index().setdefault((group, name), len(self))
        if number == len(self):
            if number == len(self._store):
                self._store = np.concatenate([self._store, np.zeros(number + 16, LABEL)])
            self._store[number] = (name_key(name), 0, group, detail)
            self.names.append(name)
            self.table = self._store[: number + 1]
        return number

    def support(self, numbers: Sequence[int], amount: int) -> None:
        supports = self.table["support"]
        for number in numbers:
            supports[number] += amount

    def in_use(self) -> list[str]:
        used = np.flatnonzero(self.table["support"] > 0)
        return [self.names[number] for number in used if number >= self._reserved]

    def _index(self) -> dict[tuple[int, str], int]:
        if self._numbers is None:  # built on demand, as parsing seldom needs it
            pairs = enumerate(zip(self.table["group"].tolist(), self.names, strict=True))
            self._numbers = {pair: number for number, pair in pairs if number >= self._reserved}
        return self._numbers

    def dump(self) -> Document:
        return {"names": list(self.names), "table": self.table.tobytes()}

    @classmethod
    def load(cls, stored: Document, reserved: int = 0) -> Self:
        labels = cls(reserved)
        labels.names = list(msgspec.convert(stored["names"], list[str]))
        labels.table = labels._store = np.frombuffer(stored["table"], LABEL).copy()
        require(reserved <= len(labels.names) == len(labels.table), "labels do not match names")
        return labels
