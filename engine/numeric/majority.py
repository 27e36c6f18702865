"""How examples with the same words outvote one another."""

from collections import Counter
from collections.abc import Hashable, Iterable
from itertools import islice
from typing import TypeVar

T = TypeVar("T", bound=Hashable)

# Only the latest votes count, so a lasting change wins after 11 examples however many came before.
VOTERS = 21


def majority(latest_first: Iterable[T | None]) -> T | None:
    """None is no vote. A tie goes to the latest, so that a correction of one example holds."""
    votes = Counter(islice((vote for vote in latest_first if vote is not None), VOTERS))
    return max(votes, key=votes.__getitem__, default=None)
