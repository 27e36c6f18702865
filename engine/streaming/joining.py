"""A source whose pieces come out as whole utterances, and are not lost in a restart."""

import time
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from sluice.engine.streaming.pieces import Piece
from sluice.engine.streaming.protocols import Batch, Positions, Record, Source
from sluice.engine.streaming.utterances import Utterances

SILENCE_SECONDS = 10.0  # Deepgram sends a piece every three to five seconds of speech.
# A stalled sink is no silence: the rest of an utterance may be waiting in the source.
_LONGEST_TURN_SECONDS = 0.5
_UNFINISHED = "unfinished:"  # before a stream's name, in the journal's positions


class Joining(Source):
    """A learner's positions cannot wait for an utterance to end, or examples would count twice.
    So its journal takes the held pieces together with them.

    A replica has no journal, and no examples. So the positions that its source commits do wait.
    """

    def __init__(self, source: Source, clock: Callable[[], float] = time.monotonic) -> None:
        self._source, self._clock = source, clock
        self._utterances, self._polled = Utterances(), clock()
        self._stored: dict[str, Any] = {}
        self._streams: set[str] = set()  # those that have a position
        self._uncommitted: dict[float | None, dict[str, Any]] = {}
        self._has_ended = False
        self.finite = source.finite

    def open(self, positions: Positions) -> None:
        self._stored = {k: held for k, held in positions.items() if k.startswith(_UNFINISHED)}
        self._source.open(positions)
        self._restore(self._source.streams)

    def poll(self, timeout: float) -> Batch | None:
        batch = None if self._has_ended else self._source.poll(timeout)
        utterances, before, self._polled = self._utterances, self._polled, self._clock()
        utterances.now += min(self._polled - before, _LONGEST_TURN_SECONDS)
        records: Sequence[Record]
        if batch is None:
            self._has_ended = True
            if not utterances.held:
                return None
            records = utterances.end()
            self._defer({})
            return self._batch(records, {})
        self._restore(batch.positions)
        records = batch.records
        if utterances.held or any(type(record.message) is Piece for record in records):
            records = [each for record in records for each in utterances.add(record)]
            records += utterances.end(lambda held: utterances.now - held.heard > SILENCE_SECONDS)
        if records or batch.positions:
            self._defer(batch.positions)
        return self._batch(records, batch.positions)

    def leftovers(self) -> Batch:
        """At a stop, the utterances that no later run could finish, as from a pipe."""
        return Batch([] if self._streams else self._utterances.end(), {})

    def commit(self, positions: Positions) -> None:
        self._source.commit(self._uncommitted.pop(None, {}))

    def close(self) -> None:
        self._source.close()

    def _defer(self, positions: Positions) -> None:
        """Each position waits with the last held utterance that began no later, if there is one."""
        begun = sorted({held.begun for held in self._utterances.held.values()})
        waiting: dict[float | None, dict[str, Any]] = {}
        for since, moved in [*self._uncommitted.items(), (self._utterances.now, positions)]:
            earlier = 0 if since is None else bisect_right(begun, since)
            waiting.setdefault(begun[earlier - 1] if earlier else None, {}).update(moved)
        self._uncommitted = waiting

    def _restore(self, streams: Iterable[str]) -> None:
        for stream in streams:
            self._streams.add(stream)
            for stored in self._stored.pop(_UNFINISHED + stream, ()):
                self._utterances.restore(stored)

    def _batch(self, records: Sequence[Record], positions: Positions) -> Batch:
        changed, held = self._utterances.changed, self._utterances.held
        unfinished = {
            _UNFINISHED + stream: [h.stored for by, h in held.items() if by.source == stream]
            for stream in self._streams & changed
        }
        changed.clear()
        return Batch(records, {**positions, **unfinished})
