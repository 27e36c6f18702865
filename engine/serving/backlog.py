"""Whether a learner has read what its sources held when it started."""

import time
from collections.abc import Callable

from sluice.engine.streaming.protocols import Batch, Positions, Source

# A pipe cannot say how much waits behind it. But while anything does, its batches are full.
_FULL_BYTES = 32 * 1024  # half of what a pipe gives at once
_DRAINED_SECONDS = 1.0  # in all, with no full batch to give
_LONGEST_TURN_SECONDS = 0.25  # A stall elsewhere says nothing of this source.


class Backlog:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._watched: list[_Watched] = []

    def watch(self, source: Source) -> Source:
        """The source to give to the loop in its place."""
        self._watched.append(_Watched(source, self._clock))
        return self._watched[-1]

    def is_read(self) -> bool:
        """Once true, it stays so, however fast more comes. Safe in any thread."""
        return all(source.is_read for source in self._watched)


class _Watched(Source):
    def __init__(self, source: Source, clock: Callable[[], float]) -> None:
        self.finite, self.is_read = source.finite, False
        self._source, self._clock = source, clock
        self._polled_at, self._drained = clock(), 0.0

    def open(self, positions: Positions) -> None:
        self._source.open(positions)
        self.streams = self._source.streams

    def poll(self, timeout: float) -> Batch | None:
        if (batch := self._source.poll(timeout)) is None or self.is_read:
            self.is_read = True
            return batch
        before, self._polled_at = self._polled_at, self._clock()
        if sum(len(record.raw) for record in batch.records) < _FULL_BYTES:
            self._drained += min(self._polled_at - before, _LONGEST_TURN_SECONDS)
        if not batch.records:  # Records count only once they are learnt, which `commit` tells.
            self._judge()
        return batch

    def commit(self, positions: Positions) -> None:
        self._source.commit(positions)
        self._judge()

    def close(self) -> None:
        self._source.close()

    def _judge(self) -> None:
        if not self.is_read:
            known = self._source.has_caught_up()
            self.is_read = self._drained >= _DRAINED_SECONDS if known is None else known
