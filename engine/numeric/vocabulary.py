"""Numbered names, such as the intents or the slots, with what compiled code knows of each."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

import msgspec
import numpy as np

from sluice.engine.numeric.hashing import name_key
from sluice.engine.numeric.tables import Array, Document, require

NO_INTENT, OUT_OF_SCOPE, RESERVED_INTENTS = range(3)
_SPARE = 16


def reserved_key(number: int) -> int:
    return 2 * number + 1


class Vocabulary:
    """Names in order of arrival. The first `reserved` numbers belong to no name.

    `table` has a record for each, of the owner's kind, which starts with the name's `key`. A
    `category` field lets one name come once in each category. A `support` field counts the held
    examples that use a label, and a label with none is never an answer.
    """

    def __init__(self, kind: np.dtype[Any], reserved: int = 0) -> None:
        self.names: list[str] = [""] * reserved
        self._reserved, self._has_categories = reserved, "category" in (kind.names or ())
        self._numbers: dict[tuple[int, str], int] | None = None
        self._store: Array = np.zeros(reserved + _SPARE, kind)
        self._store["key"][:reserved] = [reserved_key(number) for number in range(reserved)]
        self.table: Array = self._store[:reserved]

    def __len__(self) -> int:
        return len(self.names)

    def get(self, name: str, category: int = 0) -> int | None:
        return self._index().get((category, name))

    def number(self, name: str, **fields: int) -> int:
        """The number of a name. A new name gets the next, and a record with these fields."""
        number = self._index().setdefault((fields.get("category", 0), name), len(self))
        if number == len(self):
            if number == len(self._store):
                more = np.zeros(number + _SPARE, self._store.dtype)
                self._store = np.concatenate([self._store, more])
            for field, value in {"key": name_key(name), **fields}.items():
                self._store[field][number] = value
            self.names.append(name)
            self.table = self._store[: number + 1]
        return number

    def support(self, numbers: Sequence[int], amount: int) -> None:
        supports = self.table["support"]
        for number in numbers:
            supports[number] += amount

    def count_in_use(self) -> int:
        return int(np.count_nonzero(self.table["support"][self._reserved :]))

    def in_use(self) -> list[str]:
        used = np.flatnonzero(self.table["support"] > 0)
        return [self.names[number] for number in used if number >= self._reserved]

    def _index(self) -> dict[tuple[int, str], int]:
        if self._numbers is None:  # built on demand, as parsing seldom needs it
            categories = self.table["category"].tolist() if self._has_categories else repeat(0)
            pairs = enumerate(zip(categories, self.names, strict=False))
            self._numbers = {pair: number for number, pair in pairs if number >= self._reserved}
        return self._numbers

    def dump(self) -> Document:
        return {"names": list(self.names), "table": self.table.tobytes()}

    def restore(self, stored: Document) -> None:
        self.names, self._numbers = list(msgspec.convert(stored["names"], list[str])), None
        self.table = self._store = np.frombuffer(stored["table"], self._store.dtype).copy()
        require(self._reserved <= len(self.names) == len(self.table), "labels do not match names")
