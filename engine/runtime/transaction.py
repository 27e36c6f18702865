"""Every write's way through the journal and the live model, in the order that loses nothing."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from typing import NamedTuple, TypeVar, cast

import msgspec

from sluice.engine.runtime.admission import Admission
from sluice.engine.runtime.live_model import LiveModel
from sluice.engine.runtime.monitor import Clock, Monitor
from sluice.engine.runtime.recorder import Kept, Recorder
from sluice.engine.runtime.review import certainty
from sluice.engine.schema.messages import Request, size_of
from sluice.engine.schema.results import Result
from sluice.engine.storage.status import RECENT_REJECTIONS
from sluice.engine.streaming.protocols import Batch, Deliver, Outcome, Positions, Record
from sluice.state.journal import Journal

# Past these, a stream waits for the journal, and any other request is answered but not kept.
_MAX_UNSAVED_BATCHES = 100
_MAX_UNSAVED_BYTES = 64 * 1024 * 1024
_BYTES_A_REQUEST = 500  # beside its words

T = TypeVar("T")


class _Answered(NamedTuple):
    to_keep: Sequence[Kept]
    positions: Positions
    size: int  # in bytes, with all those before it


class Writer:
    def __init__(
        self, model: LiveModel, monitor: Monitor, clock: Clock, keep_seconds: float | None
    ) -> None:
        self.clock = clock
        self.rejections = model.journal.rejected.latest(RECENT_REJECTIONS)
        self.unkept = 0  # requests that came while the journal was stalled
        self._model, self._monitor, self._keep_seconds = model, monitor, keep_seconds
        self._were_right: list[bool] = []  # the examples of the transaction in hand
        # Requests change no model, so they need not wait for the journal. What they leave to be
        # written goes into the next transaction; a crash before that only answers them again.
        self._unsaved: deque[_Answered] = deque()

    def commit(
        self,
        write: Callable[[Recorder], T],
        deliver: Callable[[T], None] | None = None,
        positions: Positions | None = None,
    ) -> T:
        """The one transaction. Nothing of it lasts, or goes on answering, unless step 4 is done."""
        # A flush needs no model, so it never waits for one to be restored.
        with self._model.holding() if write is _nothing else self._model.writing() as journal:
            unsaved, self._were_right = self._unsaved.copy(), []
            version, is_committed = journal.totals.version, False
            try:
                with journal.transaction():
                    # 1. Write what earlier requests left to be written.
                    recorder = Recorder(
                        journal, self.clock(), self._keep_seconds, Admission(self._model.current)
                    )
                    recorder.keep([pair for answered in unsaved for pair in answered.to_keep])
                    for answered in unsaved:
                        journal.save_positions(answered.positions)
                    # 2. Write the changes, uncommitted. Those before a request are learnt for it.
                    outcome = write(recorder)
                    # 3. Get the answers out, for a position must never pass an unanswered request.
                    if deliver is not None:
                        deliver(outcome)
                    # 4. Commit changes and positions together, so that each counts exactly once.
                    journal.save_positions(positions or {})
                is_committed = True
                # 5. Learn the rest.
                self._learn(recorder)
            except BaseException:
                self._model.abort()  # The model follows the journal, whether or not it committed.
                raise
            finally:
                for _ in unsaved if is_committed or journal.totals.version > version else ():
                    self._unsaved.popleft()
            self._monitor.observe(self._were_right)
            if recorder.rejected or journal.totals.unscrubbed or recorder.has_expired:
                self.rejections = journal.rejected.latest(RECENT_REJECTIONS)
        return outcome

    def process(self, batch: Batch, deliver: Deliver | None) -> list[Outcome]:
        if not all(map(_is_request, batch.records)):
            return self.commit(partial(self._record, batch.records), deliver, batch.positions)
        requests = [cast(Request, record.message) for record in batch.records]
        results = self._model.answer(requests)
        if deliver is not None:
            deliver(results)
        self._save_later(self._to_keep(requests, results), batch.positions)
        is_behind = len(self._unsaved) > _MAX_UNSAVED_BATCHES
        if batch.positions and (is_behind or not requests or not self._model.is_busy()):
            self.flush()
        return list(results)

    def parse(self, request: Request) -> Result:
        [result] = self._model.answer([request])
        if self._keep_seconds is not None:
            self._save_later(self._to_keep([request], [result]), {})
        return result

    def flush(self) -> None:
        if self._unsaved:
            self.commit(_nothing)

    @contextmanager
    def reading(self) -> Iterator[Journal]:
        """The journal, with all that has been answered so far in it."""
        self.flush()
        with self._model.holding() as journal:
            yield journal

    def _save_later(self, to_keep: list[Kept], positions: Positions) -> None:
        try:
            before, size = self._unsaved[0].size, self._unsaved[-1].size
        except IndexError:  # Another thread may empty it at any moment.
            before = size = 0
        if positions or (to_keep and size - before < _MAX_UNSAVED_BYTES):
            size += sum(_BYTES_A_REQUEST + size_of(request) for request, _ in to_keep)
            self._unsaved.append(_Answered(to_keep, positions, size))
        else:
            self.unkept += len(to_keep)

    def _record(self, records: Sequence[Record], recorder: Recorder) -> list[Outcome]:
        outcomes: list[Outcome] = []
        for are_requests, run in groupby(records, _is_request):
            if are_requests:
                self._learn(recorder)
                requests = [cast(Request, record.message) for record in run]
                outcomes += (results := self._model.answer(requests))
                recorder.keep(self._to_keep(requests, results))
            else:
                outcomes += map(recorder.record, run)
        return outcomes

    def _learn(self, recorder: Recorder) -> None:
        self._were_right += self._model.learn(recorder.steps)
        recorder.steps.clear()

    def _to_keep(self, requests: list[Request], results: list[Result]) -> list[Kept]:
        if self._keep_seconds is None:
            return []
        # `meta` is only ever echoed, so it is not stored.
        bare = (r if r.meta is None else msgspec.structs.replace(r, meta=None) for r in requests)
        return list(zip(bare, map(certainty, results), strict=True))


def _nothing(recorder: Recorder) -> None: ...


def _is_request(record: Record) -> bool:
    return type(record.message) is Request
