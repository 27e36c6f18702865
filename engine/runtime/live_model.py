"""The live model beside its journal, and the locks that keep the two in step.

`_writing` gives one thread the journal, and the right to change the model. `_reading` is held
for one example or a few requests at a time, and is all that a parse ever waits for.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager

from sluice.engine.evaluation.scorecard import as_heard
from sluice.engine.pipeline.model import Fitted
from sluice.engine.pipeline.parser import Parser
from sluice.engine.runtime.monitor import Monitor, is_right
from sluice.engine.runtime.threads import FairLock
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.messages import Example, Request
from sluice.engine.schema.results import Result
from sluice.engine.storage.changelog import Backlog, Step, replay
from sluice.engine.storage.checkpoint import Checkpoint, Stamp, recover
from sluice.engine.storage.snapshot import answer_each
from sluice.engine.storage.status import Status
from sluice.engine.training.online import Learner
from sluice.state.errors import StateError
from sluice.state.folder import StateFolder
from sluice.state.journal import Journal

_REQUESTS_A_TURN = 64
# A relearnt model catches up beside the loop, and stops it only for the last few changes.
_LAST_CHANGES = 32
_CATCH_UP_ROUNDS = 20


class LiveModel:
    def __init__(
        self,
        folder: StateFolder | None,
        journal: Journal,
        status: Status,
        clock: Callable[[], float],
    ) -> None:
        self.folder = folder
        self.journal = journal
        self.unsaved_seconds = 0.0  # of processor time spent learning since the last checkpoint
        self._status = status
        self._monitor = Monitor(status, clock)
        self._writing, self._reading, self._saving = FairLock(), FairLock(), threading.Lock()
        self._closed = False
        self._saved: Stamp | None = None
        self._recover()

    def parse(self, request: Request) -> Result:
        with self._reading:
            self._status.answered += 1
            return self._learner.parser.parse(request)

    def preview(self, request: Request) -> Result:
        with self._reading:
            return self._learner.parser.parse(request)

    def answer(self, requests: Sequence[Request]) -> list[Result | MessageError]:
        answers: list[Result | MessageError] = []
        for start in range(0, len(requests), _REQUESTS_A_TURN):
            turn = requests[start : start + _REQUESTS_A_TURN]
            with self._reading:
                self._status.answered += len(turn)
                answers += answer_each(self._learner.parser, turn)
        return answers

    def labels(self) -> dict[str, list[str]]:
        with self._reading:
            return self._learner.parser.labels()

    @contextmanager
    def writing(self) -> Iterator[Journal]:
        """The journal, with the model at its version. Not to be nested."""
        with self._writing:
            if self._closed:
                raise StateError("this engine is closed; open a new one")
            if not self.is_in_step():
                self._recover()
            yield self.journal

    def is_busy(self) -> bool:
        return not self._writing.is_free()

    def is_in_step(self) -> bool:
        """False after a batch was cut short, by a full disk or a notebook's interrupt."""
        return not self._torn and self._learner.parser.version == self.journal.totals.version

    def needs_relearning(self) -> bool:
        return self.journal.totals.last_removal > self._status.crf_version

    def learn(self, steps: list[Step]) -> None:
        """Take the steps and empty the list. The caller is `writing`."""
        start = time.thread_time()
        self._torn = True
        for step in steps:
            if isinstance(step.change, Example):
                with self._reading:
                    [answer] = answer_each(self._learner.parser, [as_heard(step.change)])
                self._monitor.observe(isinstance(answer, Result) and is_right(step.change, answer))
            with self._reading:
                step.apply(self._learner)
        self._torn = False
        steps.clear()
        self.unsaved_seconds += time.thread_time() - start

    def freeze(self) -> Parser:
        with self.writing():
            document = self._learner.parser.dump()
        return Parser.load(document)

    def whole_journal(self) -> Backlog:
        if self.folder is None:
            with self.writing() as journal:
                return Backlog.after(0, journal)
        # With a connection of its own, this does not hold up the loop.
        with closing(self.folder.read_journal()) as journal, journal.transaction():
            return Backlog.after(0, journal)

    def swap_crf(self, crf: Fitted, version: int, *, replacing: int) -> None:
        with self.writing(), self._reading:
            if self._status.crf_version != replacing:
                raise StateError("the model went back to its checkpoint during the rebuild")
            self._learner.install_prepared(crf)
            self._status.crf_version = version

    def swap_learner(self, learner: Learner, version: int) -> None:
        """Bring a learner that was rebuilt at `version` up to date, and put it in service."""
        for rounds_left in reversed(range(_CATCH_UP_ROUNDS)):
            with self.writing() as journal:
                backlog = Backlog.after(learner.parser.version, journal)
                if backlog.version - learner.parser.version <= _LAST_CHANGES or not rounds_left:
                    self._learner = replay(learner, backlog.steps())
                    self._status.crf_version = version
                    return
            replay(learner, backlog.steps())

    def is_saved(self) -> bool:
        return self.folder is None or self._saved == self._stamp()

    def save(self) -> None:
        """Write a checkpoint, unless the last one is up to date."""
        with self._saving:
            with self.writing():
                if self.folder is None or self.is_saved():
                    return
                checkpoint = Checkpoint(self._stamp(), self._learner.dump())
                self.unsaved_seconds = 0.0
            self.journal.database.sync()  # After a power cut, the journal must not be the older.
            checkpoint.save(self.folder)
            self._saved = checkpoint.stamp

    def scrub(self) -> None:
        """Erase what retractions have left in the journal, once a rebuild has dealt with them."""
        with self.writing() as journal:
            if journal.totals.unscrubbed:
                saved = self._saved if self.folder else self._stamp()
                with journal.transaction():
                    journal.forget_removals(saved.crf_version if saved else 0)
                journal.scrub()

    def close(self) -> None:
        with self._writing:
            self._closed = True
            self.journal.close()

    def _stamp(self) -> Stamp:
        totals = self.journal.totals
        return Stamp(totals.identity, totals.version, self._status.crf_version)

    def _recover(self) -> None:
        start = time.thread_time()
        with self.journal.transaction():
            self._learner, self._status.crf_version, self._saved = recover(
                self.folder, self.journal
            )
        self._torn = False
        self.unsaved_seconds = time.thread_time() - start
