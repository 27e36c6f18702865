"""The two table types that hold every model: counts by key, and sparse rows by key.

Both are open-addressing hash tables in numpy arrays, so the learner and a snapshot run the same
compiled code over them. Compiled code checks no bounds: `restore` proves whatever it relies on.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sluice.engine.numeric.jit import inline, kernel, no_alloc

Array = NDArray[Any]
Struct = Any  # one element of a structured array, which numpy's stubs cannot describe
Document = dict[str, Any]


def record(**fields: str) -> np.dtype[Any]:
    return np.dtype(list(fields.items()))


def union(*kinds: Any) -> np.dtype[Any]:
    """For a table that holds several kinds of record, each read only by its own fields' names."""
    fields: Any = {name: kind.fields[name] for kind in kinds for name in kind.names}
    return np.dtype(fields)  # type: ignore[no-any-return]


# Every hash table's cell has this size. The last cell is no part of the table: it counts the keys.
CELL = record(key="<i8", count="<i4", distinct="<i4")  # `distinct` outcomes follow a history
_ROW_CELL = union(CELL, record(key="<i8", start="<i4", length="<i4"))
# Every entry of a row starts with its column, and is made of four-byte fields.
COUNT_ENTRY = record(column="<i4", count="<f4")

_SMALLEST = 64


def require(condition: object, fault: str) -> None:
    """Refuse a stored model that breaks an invariant."""
    if not condition:
        raise ValueError(fault)


@inline
def find(cells: Array, key: int) -> int:
    """The cell that holds the key, or else the empty one where it belongs, which reads as zeros."""
    mask = len(cells) - 2
    at = (key >> 1) & mask
    while True:
        held = cells[np.uint64(at)]["key"]
        if held == key or held == 0:
            return np.uint64(at)  # type: ignore[return-value]
        at = (at + 1) & mask


@inline
def key_count(cells: Array) -> int:
    return np.int64(cells[len(cells) - 1]["count"])  # type: ignore[return-value]


@inline
def claim(cells: Array, key: int) -> int:
    """Like `find`, but takes the cell. The caller has reserved room."""
    at = find(cells, key)
    if cells[at]["key"] == 0:
        if key_count(cells) + 2 >= len(cells):  # with no empty cell, `find` would never end
            raise AssertionError("too little room was reserved in a table")
        cells[at]["key"] = key
        cells[len(cells) - 1]["count"] += 1
    return at


@inline
def count(cells: Array, key: int) -> int:
    return np.int64(cells[find(cells, key)]["count"])  # type: ignore[return-value]


@no_alloc
def add(cells: Array, key: int, amount: int) -> int:
    """Add to a key's count, and return the new count."""
    cell = cells[claim(cells, key)]
    cell["count"] += amount
    return np.int64(cell["count"])  # type: ignore[return-value]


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


@kernel
def _add_to_each(cells: Array, keys: Array, amount: int) -> None:
    for key in keys:
        add(cells, key, amount)


class Counts:
    """Cells by key. Compiled code reads and writes `cells`, after `reserve`."""

    def __init__(self, kind: np.dtype[Any] = CELL) -> None:
        self._kind = kind
        self._rehash(np.zeros(0, CELL), 0)

    def __len__(self) -> int:
        return int(self._key_count.item())

    def reserve(self, keys: int) -> None:
        """Make room for this many new keys. `cells` may be a new array afterwards."""
        needed = len(self) + keys
        if 2 * needed >= len(self.cells):
            self._rehash(self._plain, needed)

    def add(self, keys: Array, amount: int) -> None:
        self.reserve(len(keys))
        _add_to_each(self._plain, keys, amount)

    def _rehash(self, source: Array, keys: int) -> None:
        plain = np.zeros(max(_SMALLEST, 1 << (2 * keys).bit_length()) + 1, CELL)
        source = source.view()
        source.flags.writeable = False  # one compiled version serves stored and live cells
        if keys:
            _insert_all(plain, source)
        self._plain, self.cells = plain, plain.view(self._kind)
        self._key_count = plain["count"][-1:]

    def dump(self) -> bytes:
        occupied = np.empty(len(self) + 1, CELL)
        _copy_occupied(self._plain, occupied)
        return occupied[:-1].tobytes()

    def restore(self, stored: bytes) -> None:
        source = np.frombuffer(stored, CELL)
        require((source["count"] >= 0).all() and (source["distinct"] >= 0).all(), "negative count")
        self._rehash(source, len(source))


class RowTable(NamedTuple):
    """`Rows` as compiled code sees it."""

    cells: Array
    entries: Array


@inline
def row(table: RowTable, key: int) -> range:
    """The positions in `table.entries` of a key's row."""
    cell = table.cells[find(table.cells, key)]
    start = np.uint64(cell["start"])
    return range(start, start + np.uint64(cell["length"]))


@no_alloc
def count_at(table: RowTable, key: int, column: int) -> float:
    for at in row(table, key):
        if table.entries[at]["column"] == column:
            return np.float64(table.entries[at]["count"])
    return 0.0


# These kernels see entries as rows of integers, so that one compiled version serves every kind.


@no_alloc
def _move(cell: Struct, source: Array, target: Array, start: int) -> None:
    for offset in range(cell["length"]):
        for field in range(source.shape[1]):
            target[start + offset, field] = source[cell["start"] + offset, field]
    cell["start"] = start


@no_alloc
def _place(cells: Array, entries: Array, used: Array, key: int, column: int) -> int:
    """The position of an entry, made if it is missing; -1 if that needs more room."""
    cell = cells[claim(cells, key)]
    length = cell["length"]
    for at in range(cell["start"], cell["start"] + length):
        if entries[at, 0] == column:
            return at
    if length & (length - 1) == 0:  # rows have room for a power of two, so this one is full
        room = max(1, 2 * length)
        if used[0] + room > len(entries):
            return -1
        _move(cell, entries, entries, used[0])
        used[0] += room
    cell["length"] = length + 1
    entries[cell["start"] + length, 0] = column
    return np.int64(cell["start"] + length)  # type: ignore[return-value]


@kernel
def _place_all(
    cells: Array, entries: Array, used: Array, keys: Array, columns: Array, found: Array
) -> bool:
    for _ in range(2):  # a key that comes twice may move its row, so look again once all exist
        before = used[0]
        for n in range(len(keys)):
            found[n] = _place(cells, entries, used, keys[n], columns[n % len(columns)])
            if found[n] < 0:
                return False
        if len(columns) == 1 or used[0] == before:
            break
    return True


@kernel
def _bounds_of(cells: Array, key: int) -> tuple[int, int]:
    cell = cells[find(cells, key)]
    return cell["start"], cell["start"] + cell["length"]


@kernel
def _pack_rows(cells: Array, entries: Array, packed: Array) -> int:
    """Copy the rows without the places that they have outgrown. Returns the room that they take."""
    used = 0
    for cell in cells:
        room = min(cell["length"], 1)
        while room < cell["length"]:
            room *= 2
        _move(cell, entries, packed, used)
        used += room
    return used


class Rows:
    """A sparse matrix with a row per key. Its memory follows the entries that exist."""

    def __init__(self, kind: np.dtype[Any] = COUNT_ENTRY) -> None:
        self._kind, self._index = kind, Counts(_ROW_CELL)
        self._used = np.zeros(1, np.int64)
        self._hold(np.zeros((0, kind.itemsize // 4), np.int32), _SMALLEST)

    @property
    def table(self) -> RowTable:
        return RowTable(self._index.cells, self.entries)

    def row(self, key: int) -> Array:
        return self.entries[slice(*_bounds_of(self._index.cells, key))]

    def place(self, keys: Array, columns: Array) -> Array:
        """Positions in `entries` of (key, column) pairs, made as needed, good until the next call.

        One column stands for all the keys.
        """
        self._index.reserve(len(keys))
        found = np.empty(len(keys), np.int64)
        while not _place_all(self._index.cells, self._plain, self._used, keys, columns, found):
            self._hold(self._plain, 2 * len(self._plain))
        return found

    def add(self, keys: Array, columns: Array, amount: float | Array, field: str = "count") -> None:
        found = self.place(keys, columns)
        np.add.at(self.entries[field], found, np.float32(amount))

    def touch(self, keys: Array) -> None:
        """Give each key a row, even an empty one."""
        self._index.add(keys, 0)

    def _hold(self, held: Array, room: int) -> None:
        self._plain: Array = np.zeros((room, held.shape[1]), np.int32)
        self._plain[: len(held)] = held
        self.entries: Array = self._plain.view(self._kind).reshape(room)

    def dump(self) -> Document:
        cells = np.frombuffer(bytearray(self._index.dump()), _ROW_CELL)
        packed = np.zeros((self._used[0], self._plain.shape[1]), np.int32)
        used = _pack_rows(cells, self._plain, packed)
        return {"index": cells.view(CELL).tobytes(), "entries": packed[:used].tobytes()}

    def restore(self, stored: Document, columns: int) -> None:
        """`columns` is what the owner's compiled code can index."""
        held = np.frombuffer(stored["entries"], self._kind)
        cells = np.frombuffer(stored["index"], _ROW_CELL)
        self._index.restore(stored["index"])
        lengths = cells["length"].astype(np.int64)
        room = np.where(lengths > 0, 1 << np.frexp(np.maximum(lengths - 1, 0))[1].astype(int), 0)
        require((cells["start"] + room <= len(held)).all(), "row out of range")
        require(room.sum() <= len(held), "rows overlap")
        require((held["column"].view("<u4") < columns).all(), "column out of range")
        require(all(np.isfinite(held[name]).all() for name in held.dtype.names or ()), "not finite")
        self._hold(held.view(np.int32).reshape(-1, self._plain.shape[1]), len(held) + _SMALLEST)
        self._used[0] = len(held)
