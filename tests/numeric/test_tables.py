"""`Counts` and `Rows` against dictionaries, through growth, collisions, dumps and loads."""

from collections import Counter, defaultdict

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sluice.engine.numeric import tables
from sluice.engine.numeric.jit import kernel
from sluice.engine.numeric.tables import Counts, Rows

add, count, add_products = map(kernel, [tables.add, tables.count, tables.add_products])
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
            counts = Counts.load(counts.dump())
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
            rows = Rows.load(rows.dump(), COLUMNS)
    for key, row in expected.items():
        assert sorted(entry[:2] for entry in rows.row(key).tolist()) == sorted(row.items())
    assert len(rows.row(ABSENT)) == 0

    values, scores = np.arange(len(expected) + 1.0), np.zeros(COLUMNS)
    add_products(rows.table, np.array([ABSENT, *expected]), values, scores)
    assert scores.tolist() == [
        sum(value * row[column] for value, row in enumerate(expected.values(), 1))
        for column in range(COLUMNS)
    ]
