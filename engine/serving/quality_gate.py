"""`--guard`: examples that a snapshot must not do worse on, if it is to be published."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import msgspec

from sluice.engine.evaluation import protocols
from sluice.engine.evaluation.scorecard import is_right
from sluice.engine.schema.messages import Example
from sluice.engine.storage.snapshot import Snapshot
from sluice.state.errors import SluiceError
from sluice.state.registry.index import GuardScore

# Any new label flips a few close calls, so with none allowed a large guard would stop everything.
TOLERANCE = 0.01
_NAMED = 3  # of the examples that have gone wrong


class HeldBack(SluiceError):
    """Its text says why."""


class QualityGate:
    """The score to match is the best published, not the last, or small falls could add up."""

    def __init__(
        self, examples: Sequence[tuple[str, Example]], tolerance: float | None = None
    ) -> None:
        """Each example comes with its place. `tolerance` is the share of them that may be lost."""
        self._places = [place for place, _ in examples]
        self._examples = [example for _, example in examples]
        self._slack = int((TOLERANCE if tolerance is None else tolerance) * len(examples) + 1e-9)
        self._digest = hashlib.sha256(msgspec.json.encode(self._examples)).hexdigest()[:16]
        self._best = 0
        self._right_before: set[int] = set()

    def start_from(self, published: Snapshot | None, score: GuardScore | None) -> None:
        """Start from the last published snapshot, if it can be read, and its recorded score."""
        self._right_before = self._right(published) if published else set()
        recorded = score.best if score and score.digest == self._digest else 0
        self._best = max(len(self._right_before), recorded)

    @contextmanager
    def admitting(self, snapshot: Snapshot) -> Iterator[GuardScore]:
        """Raises HeldBack. The score to match rises only if the block, which publishes, ends."""
        right, total = self._right(snapshot), len(self._examples)
        if len(right) < self._best - self._slack:
            lost = [self._places[index] for index in sorted(self._right_before - right)]
            named = ", ".join(lost[:_NAMED]) + (" and more" if lost[_NAMED:] else "")
            raise HeldBack(
                f"version {snapshot.version:,} is held back: it gets {len(right):,} of the "
                f"guard's {total:,} examples right, and a published snapshot got {self._best:,}"
                + (f"; newly wrong: {named}" if lost else "")
            )
        best = max(self._best, len(right))
        yield GuardScore(self._digest, total, len(right), best)
        self._right_before, self._best = right, best

    def _right(self, snapshot: Snapshot) -> set[int]:
        answers = enumerate(protocols.answer(snapshot.parser, self._examples))
        return {index for index, answer in answers if is_right(*answer)}
