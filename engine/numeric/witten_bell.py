"""Conditional counts that back off by Witten-Bell's rule, for the word-level models.

A history's cell holds its total and its number of distinct outcomes. As in a hierarchical
Dirichlet process, a coarser history hears of an outcome only when a finer one first meets it.
Counting with a negative amount undoes a count exactly.
"""

from sluice.engine.numeric.hashing import mix
from sluice.engine.numeric.jit import inline, no_alloc
from sluice.engine.numeric.tables import Array, add, claim, count, find


@no_alloc
def count_distinct(cells: Array, key: int, amount: int) -> int:
    """Add to a count. Returns 1 if that made its key new, -1 if it is now gone, and else 0."""
    after = add(cells, key, amount)
    return int(after > 0) - int(after - amount > 0)


@no_alloc
def tally(cells: Array, history: int, outcome: int, amount: int) -> int:
    """Count an outcome. Returns the amount for the coarser history: 1, -1 or 0."""
    if amount == 0:
        return 0
    change = count_distinct(cells, mix(history, outcome), amount)
    cell = cells[claim(cells, history)]
    cell["count"] += amount
    cell["distinct"] += change
    return change


@inline
def smoothed(cells: Array, history: int, outcome: int, coarser: float) -> float:
    cell = cells[find(cells, history)]
    if cell["distinct"] == 0:
        return coarser
    seen = count(cells, mix(history, outcome))
    return (seen + cell["distinct"] * coarser) / (cell["count"] + cell["distinct"])  # type: ignore[no-any-return]
