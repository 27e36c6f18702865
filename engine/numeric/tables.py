"""The two table types that hold every model: counts by key, and sparse rows by key.

Both are open-addressing hash tables in numpy arrays, so the learner and a snapshot run the same
compiled code over them. Compiled code checks no bounds: `load` proves whatever it relies on.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from sluice.engine.numeric.jit import inline, kernel, step

Array = NDArray[Any]
Struct = Any  # one element of a structured array, which numpy's stubs cannot describe
Document = dict[str, Any]

# A key and two integers: for `Counts` a count and a second tally, for `Rows` a start and a length.
CELL = np.dtype([("key", "<i8"), ("first", "<i4"), ("second", "<i4")])
# `extra` belongs to the table's owner: AdaGrad's squared gradients, or a gazetteer flag.
ENTRY = np.dtype([("column", "<i4"), ("weight", "<f4"), ("extra", "<f4")])

_SMALLEST = 64


def require(condition: object, fault: str) -> None:
    """Refuse a stored model that breaks an invariant."""
    if not condition:
        raise ValueError(fault)


@inline
def find(cells: Array, key: int) -> int:
    """The cell that holds the key, or else the empty one where it belongs, which reads as zeros.

    The last cell is no part of the table: it counts the keys.
    """
    mask = len(cells) - 2
    at = (key >> 1) & mask
    while True:
        held = cells[np.uint64(at)]["key"]
        if held == key or held == 0:
            return np.uint64(at)  # type: ignore[return-value]
        at = (at + 1) & mask


@inline
def claim(cells: Array, key: int) -> int:
    """Like `find`, but takes the cell. The caller has reserved room."""
    at = find(cells, key)
    if cells[at]["key"] == 0:
        cells[at]["key"] = key
        cells[len(cells) - 1]["first"] += 1
    return at


@inline
def count(cells: Array, key: int) -> int:
    return np.int64(cells[find(cells, key)]["first"])  # type: ignore[return-value]


@step
def add(cells: Array, key: int, amount: int) -> int:
    """Add to a key's count, and return the new count."""
    cell = cells[claim(cells, key)]
    cell["first"] += amount
    return np.int64(cell["first"])  # type: ignore[return-value]


@kernel
def _insert_all(cells: Array, source: Array) -> None:
    for held in source:
        if held["key"] != 0:
            cells[claim(cells, held["key"])] = held


@kernel
def _copy_occupied(cells: Array, target: Array) -> None:
    size = 0
    for at in range(len(cells) - 1):
        target[size] = cells[at]
        size += cells[at]["key"] != 0


class Counts:
    """Counts by key. Compiled code reads and writes `cells`, after `reserve`."""

    def __init__(self, source: Array | None = None) -> None:
        self.cells: Array = np.zeros(_SMALLEST + 1, CELL)
        self._tally = self.cells["first"][-1:]
        if source is not None:
            self._rehash(source, len(source))

    def __len__(self) -> int:
        return int(self._tally.item())

    def reserve(self, keys: int) -> None:
        """Make room for this many new keys. `cells` may be a new array afterwards."""
        needed = len(self) + keys
        if 2 * needed >= len(self.cells):
            self._rehash(self.cells, needed)

    def _rehash(self, source: Array, keys: int) -> None:
        self.cells = np.zeros(max(_SMALLEST, 1 << (2 * keys).bit_length()) + 1, CELL)
        self._tally = self.cells["first"][-1:]
        source = source.view()
        source.flags.writeable = False  # one compiled version serves stored and live cells
        _insert_all(self.cells, source)

    def dump(self) -> bytes:
        occupied = np.empty(len(self) + 1, CELL)
        _copy_occupied(self.cells, occupied)
        return occupied[:-1].tobytes()

    @classmethod
    def load(cls, stored: bytes) -> Self:
        source = np.frombuffer(stored, CELL)
        require((source["first"] >= 0).all() and (source["second"] >= 0).all(), "negative count")
        return cls(source)


class RowTable(NamedTuple):
    """`Rows` as compiled code sees it. The last entry is no row's: it counts those in use."""

    cells: Array
    entries: Array


@inline
def row(table: RowTable, key: int) -> range:
    """The positions in `table.entries` of a key's row."""
    cell = table.cells[find(table.cells, key)]
    start = np.uint64(cell["first"])
    return range(start, start + np.uint64(cell["second"]))


@step
def lookup(table: RowTable, key: int, column: int) -> float:
    for at in row(table, key):
        if table.entries[at]["column"] == column:
            return np.float64(table.entries[at]["weight"])
    return 0.0


@step
def add_products(table: RowTable, keys: Array, values: Array, scores: Array) -> None:
    """scores += the rows of `keys`, each times its value: every column's dot product at once."""
    entries = table.entries
    for feature in range(len(keys)):
        value = values[feature]
        for at in row(table, keys[feature]):
            scores[np.uint32(entries[at]["column"])] += value * entries[at]["weight"]


@step
def _place(table: RowTable, key: int, column: int) -> int:
    """The position of an entry, made if it is missing; -1 if that needs more room."""
    entries = table.entries
    for at in row(table, key):
        if entries[at]["column"] == column:
            return np.int64(at)  # type: ignore[return-value]
    cell = table.cells[claim(table.cells, key)]
    length = cell["second"]
    if length & (length - 1) == 0:  # rows have room for a power of two, so this one is full
        used = entries[len(entries) - 1]["column"]
        room = max(1, 2 * length)
        if used + room >= len(entries):
            return -1
        for offset in range(length):
            entries[used + offset] = entries[cell["first"] + offset]
        cell["first"] = used
        entries[len(entries) - 1]["column"] = used + room
    cell["second"] = length + 1
    entries[cell["first"] + length]["column"] = column
    return np.int64(cell["first"] + length)  # type: ignore[return-value]


@kernel
def _place_all(cells: Array, entries: Array, keys: Array, columns: Array, found: Array) -> bool:
    table = RowTable(cells, entries)
    for _ in range(2):  # a key that comes twice may move its row, so look again once all exist
        used = entries[len(entries) - 1]["column"]
        for n in range(len(keys)):
            found[n] = _place(table, keys[n], columns[n % len(columns)])
            if found[n] < 0:
                return False
        if len(columns) == 1 or used == entries[len(entries) - 1]["column"]:
            break
    return True


@kernel
def _row_of(cells: Array, entries: Array, key: int) -> Array:
    cell = cells[find(cells, key)]
    return entries[cell["first"] : cell["first"] + cell["second"]]


@kernel
def _pack_rows(cells: Array, entries: Array, packed: Array) -> int:
    """Copy the rows without the places that they have outgrown. Returns the room that they take."""
    used = 0
    for cell in cells:
        room = min(cell["second"], 1)
        while room < cell["second"]:
            room *= 2
        for offset in range(cell["second"]):
            packed[used + offset] = entries[cell["first"] + offset]
        cell["first"] = used
        used += room
    return used


@kernel
def _touch_all(cells: Array, keys: Array) -> None:
    for key in keys:
        claim(cells, key)


class Rows:
    """A sparse matrix with a row per key. Its memory follows the entries that exist."""

    def __init__(self, index: Counts | None = None, entries: Array | None = None) -> None:
        self._index = Counts() if index is None else index
        self.entries: Array = np.zeros(_SMALLEST, ENTRY) if entries is None else entries

    @property
    def table(self) -> RowTable:
        return RowTable(self._index.cells, self.entries)

    def row(self, key: int) -> Array:
        return _row_of(self._index.cells, self.entries, key)

    def place(self, keys: Array, columns: Array) -> Array:
        """Positions in `entries` of (key, column) pairs, made as needed, good until the next call.

        One column stands for all the keys.
        """
        self._index.reserve(len(keys))
        found = np.empty(len(keys), np.int64)
        while not _place_all(self._index.cells, self.entries, keys, columns, found):
            grown = np.zeros(2 * len(self.entries), ENTRY)
            grown[: len(self.entries) - 1] = self.entries[:-1]
            grown[-1] = self.entries[-1]
            self.entries = grown
        return found

    def add(self, keys: Array, columns: Array, amount: float | Array) -> None:
        found = self.place(keys, columns)
        np.add.at(self.entries["weight"], found, np.float32(amount))

    def touch(self, keys: Array) -> None:
        """Give each key a row, even an empty one."""
        self._index.reserve(len(keys))
        _touch_all(self._index.cells, keys)

    def dump(self) -> Document:
        cells = np.frombuffer(self._index.dump(), CELL).copy()
        entries = np.zeros(self.entries["column"][-1], ENTRY)
        used = _pack_rows(cells, self.entries, entries)
        return {"index": cells.tobytes(), "entries": entries[:used].tobytes()}

    @classmethod
    def load(cls, stored: Document, columns: int) -> Self:
        """`columns` is what the owner's compiled code can index."""
        held = np.frombuffer(stored["entries"], ENTRY)
        cells = np.frombuffer(stored["index"], CELL)
        index = Counts.load(stored["index"])
        lengths = cells["second"].astype(np.int64)
        room = np.where(lengths > 0, 1 << np.frexp(np.maximum(lengths - 1, 0))[1].astype(int), 0)
        require((cells["first"] + room <= len(held)).all(), "row out of range")
        require(room.sum() <= len(held), "rows overlap")
        require((held["column"].view("<u4") < columns).all(), "column out of range")
        require(np.isfinite(held["weight"]).all(), "weight not finite")
        entries = np.zeros(len(held) + _SMALLEST, ENTRY)
        entries.view(np.uint8)[: held.nbytes] = held.view(np.uint8)
        entries["column"][-1] = len(held)
        return cls(index, entries)
