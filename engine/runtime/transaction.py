"""One batch's way through the journal and the live model, in the order that loses nothing."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import NamedTuple, cast

from sluice.engine.runtime.live_model import LiveModel
from sluice.engine.runtime.recorder import Recorder
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.messages import Request
from sluice.engine.schema.results import Result
from sluice.engine.storage.status import RECENT_REJECTIONS, Status
from sluice.engine.streaming.protocols import Batch, Deliver, Outcome, Positions, Record

# Past these, a stream waits for the journal, and a lone parse is answered but not kept.
_MAX_UNSAVED_BATCHES = 100
_MAX_UNSAVED_PARSES = 100_000


class _Answered(NamedTuple):
    to_keep: Sequence[tuple[Request, Result]]
    positions: Positions


class Intake:
    def __init__(
        self,
        model: LiveModel,
        status: Status,
        clock: Callable[[], float],
        keep_seconds: float | None,
    ) -> None:
        self._model = model
        self._status = status
        self._clock = clock
        self._keep_seconds = keep_seconds
        # Requests change no model, so they need not wait for the journal. What they leave to be
        # written goes into the next transaction; a crash before that only answers them again.
        self._unsaved: deque[_Answered] = deque()

    def parse(self, request: Request) -> Result:
        result = self._model.parse(request)
        if self._keep_seconds is not None and len(self._unsaved) < _MAX_UNSAVED_PARSES:
            self._unsaved.append(_Answered([(request, result)], {}))
        return result

    def process(self, batch: Batch, deliver: Deliver | None) -> list[Outcome]:
        if all(map(_is_request, batch.records)) and (answers := self._only_answer(batch, deliver)):
            return answers
        outcomes: list[Outcome] = []
        with self.recording() as recorder:
            # 1. Write the changes, uncommitted. Learn those that come before a request; answer it.
            for are_requests, run in groupby(batch.records, _is_request):
                if are_requests:
                    self._model.learn(recorder.steps)
                    outcomes += self._answer(list(run), recorder)
                else:
                    outcomes += map(recorder.record, run)
            # 2. Get the answers out, for a position must never pass an unanswered request.
            if deliver is not None:
                deliver(outcomes)
            # 3. Commit changes and positions together, so that each change counts exactly once.
            recorder.journal.save_positions(batch.positions)
        return outcomes

    @contextmanager
    def recording(self) -> Iterator[Recorder]:
        """A transaction. What it journals is learnt when it ends, or else is undone."""
        with self._model.writing() as journal:
            unsaved = self._unsaved.copy()
            with journal.transaction():
                before = journal.totals
                recorder = Recorder(journal, self._clock(), self._keep_seconds)
                recorder.keep([pair for answered in unsaved for pair in answered.to_keep])
                for answered in unsaved:
                    journal.save_positions(answered.positions)
                yield recorder
            for _ in unsaved:
                self._unsaved.popleft()
            self._model.learn(recorder.steps)
            if journal.totals.rejected != before.rejected or journal.totals.unscrubbed:
                self._status.rejections = journal.rejected.latest(RECENT_REJECTIONS)

    def flush(self) -> None:
        if self._unsaved:
            with self.recording():
                pass

    def _only_answer(self, batch: Batch, deliver: Deliver | None) -> list[Outcome] | None:
        """A batch of requests alone, or None if one of them has to be set aside."""
        requests = [cast(Request, record.message) for record in batch.records]
        answers = self._model.answer(requests)
        results = [answer for answer in answers if isinstance(answer, Result)]
        if not results or len(results) < len(requests):
            return None
        if deliver is not None:
            deliver(results)
        to_keep = [] if self._keep_seconds is None else list(zip(requests, results, strict=True))
        if to_keep or batch.positions:
            self._unsaved.append(_Answered(to_keep, batch.positions))
        if batch.positions and (
            len(self._unsaved) > _MAX_UNSAVED_BATCHES or not self._model.is_busy()
        ):
            self.flush()
        return list(results)

    def _answer(self, records: list[Record], recorder: Recorder) -> Sequence[Outcome]:
        requests = [cast(Request, record.message) for record in records]
        answers = self._model.answer(requests)
        answered = []
        for record, request, answer in zip(records, requests, answers, strict=True):
            if isinstance(answer, MessageError):
                recorder.reject(record, answer)
            else:
                answered.append((request, answer))
        recorder.keep(answered)
        return answers


def _is_request(record: Record) -> bool:
    return type(record.message) is Request
