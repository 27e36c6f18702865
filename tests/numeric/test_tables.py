"""`Counts` and `Rows` against dictionaries, through growth, collisions, dumps and loads."""

from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sluice.engine.numeric import tables
from sluice.engine.numeric.jit import kernel
from sluice.engine.numeric.tables import Counts, Rows

add, count, count_at = map(kernel, [tables.add, tables.count, tables.count_at])
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
COLUMNS, ABSENT = 20, 2

# Keys that differ only in their high bits want one cell; -1 wants the last, and so wraps round.
keys = st.one_of(
    st.integers(-4, 4).map(lambda high: high << 40 | 1),
    st.integers(-4, 4).map(lambda high: (high << 40) - 1),
    st.integers(-(2**63), 2**63 - 1).map(lambda key: key | 1),
)


def batches(*parts):
    """Lists of updates, each with whether to dump and load after it."""
    updates = st.lists(st.tuples(*parts), min_size=1, max_size=60)
    return st.lists(st.tuples(updates, st.booleans()), min_size=4, max_size=12)


@seeded
@given(batches(keys, st.integers(0, 1000)))
def test_counts_are_a_counter(stream):
    counts, expected = Counts(), Counter()
    for updates, reloads in stream:
        counts.reserve(len(updates))
        for key, amount in updates:
            expected[key] += amount
            assert add(counts.cells, key, amount) == expected[key]
        if reloads:
            stored, counts = counts.dump(), Counts()
            counts.restore(stored)
    assert len(counts) == len(expected)
    assert {key: count(counts.cells, key) for key in expected} == dict(expected)
    assert count(counts.cells, ABSENT) == 0


@seeded
@given(batches(keys, st.integers(0, COLUMNS - 1), st.integers(-9, 9)), st.booleans())
def test_rows_are_a_dictionary_of_counters(stream, one_column):
    rows, expected = Rows(), defaultdict(Counter)
    for updates, reloads in stream:
        its_keys, columns, amounts = np.array(updates).T.copy()
        rows.add(its_keys, columns[:1] if one_column else columns, amounts)
        for key, column, amount in updates:
            expected[key][updates[0][1] if one_column else column] += amount
        if reloads:
            stored, rows = rows.dump(), Rows()
            rows.restore(stored, COLUMNS)
    for key, row in expected.items():
        assert sorted(rows.row(key).tolist()) == sorted(row.items())
    assert len(rows.row(ABSENT)) == 0
    for key, row in expected.items():
        assert [count_at(rows.table, key, at) for at in range(COLUMNS)] == [
            row[at] for at in range(COLUMNS)
        ]


def test_a_table_with_too_little_room_raises_rather_than_loop_for_ever():
    cells = Counts().cells
    with pytest.raises(AssertionError, match="reserved"):
        for key in range(1, 2 * len(cells), 2):
            add(cells, key, 1)
    assert count(cells, ABSENT) == 0
