"""The live model beside its journal. It alone changes the learner and the CRF's version.

An engine has six locks. A thread that holds one may take only those after it:

1. `Maintenance._ticking`, for one round of background work.
2. `Rebuilder._running`, for a whole rebuild.
3. `LiveModel._saving`, while a checkpoint is copied and written.
4. `LiveModel._writing`, which gives one thread the journal and the right to change the model.
5. `LiveModel._reading`, for one small change or a few requests. It is all that a parse waits for.
6. `Maintenance._reporting`, while the status file is written.
"""

import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TypeVar

from sluice.engine.evaluation.scorecard import as_heard, is_right
from sluice.engine.pipeline.model import Fitted, Model
from sluice.engine.pipeline.parameters import DEFAULTS
from sluice.engine.pipeline.parser import Parser
from sluice.engine.runtime.threads import FairLock
from sluice.engine.schema.messages import Example, Request, size_of
from sluice.engine.schema.results import Result
from sluice.engine.storage.changelog import Backlog, Step, replay
from sluice.engine.storage.checkpoint import Checkpoint, Stamp, had_crf, relearn, resume
from sluice.engine.training.online import Learner
from sluice.state.errors import StateError
from sluice.state.folder import StateFolder
from sluice.state.journal import Journal

_REQUESTS_A_TURN, _CHARACTERS_A_TURN = 64, 16_384
_LARGE = 12_000  # the size of a change that may take 20 ms, for which parses then do not wait
# A relearnt model catches up beside the loop, and stops it only for the last few changes.
_LAST_CHANGES = 32
_CATCH_UP_ROUNDS = 20

T = TypeVar("T")

_OPEN: "weakref.WeakSet[LiveModel]" = weakref.WeakSet()


def _disown_all() -> None:
    for model in _OPEN:
        model.disown()


os.register_at_fork(after_in_child=_disown_all)


class LiveModel:
    def __init__(self, folder: StateFolder | None, journal: Journal) -> None:
        self.folder, self.journal = folder, journal
        self.answered = 0
        self._writing, self._reading, self._saving = FairLock(), FairLock(), threading.Lock()
        self._is_learning = self._is_spoilt = self._is_closed = False
        self._saved: Stamp | None = None
        self._stand_in: Parser | None = None  # answers while a large change is learnt
        self.is_forked = False
        _OPEN.add(self)
        start = time.thread_time()
        with journal.transaction():
            if resumed := resume(folder, journal):
                self._learner, self._saved = resumed
                # A model of another release's parameters serves on, until it has been relearnt.
                self.crf_version = 0 if self._is_outdated() else resumed[1].crf_version
            else:
                with_crf = folder is not None and journal.totals.version > 0 and had_crf(folder)
                self._learner = relearn(Backlog.after(0, journal), with_crf=with_crf)
                self.crf_version = journal.totals.version if with_crf else 0
                if folder is not None:
                    folder.checkpoint.unlink(missing_ok=True)
        self.unsaved_seconds = time.thread_time() - start  # of learning since the last checkpoint

    def answer(self, requests: Sequence[Request], *, counted: bool = True) -> list[Result]:
        def take_turn(parser: Parser) -> list[Result]:
            turn, size = [], 0
            for request in requests[len(results) : len(results) + _REQUESTS_A_TURN]:
                turn.append(request)
                if len(requests) > 1 and (size := size + size_of(request)) >= _CHARACTERS_A_TURN:
                    break
            self.answered += len(turn) * counted
            return parser.parse_many(turn)

        results: list[Result] = []
        while len(results) < len(requests):
            results += self.read(take_turn)
        return results

    def read(self, use: Callable[[Parser], T]) -> T:
        self.check_process()
        while True:
            with self._reading:
                if not self._is_spoilt:
                    return use(self._stand_in or self._learner.parser)
            with self.writing():
                pass

    @contextmanager
    def holding(self) -> Iterator[Journal]:
        """The journal alone."""
        self.check_process()
        with self._writing:
            if self._is_closed:
                raise StateError("this engine is closed; open a new one")
            yield self.journal

    @contextmanager
    def writing(self) -> Iterator[Journal]:
        """The journal, with the model at its version."""
        with self.holding() as journal:
            if self._is_spoilt:
                self._restore()
            yield journal

    @property
    def current(self) -> Model:
        """For a caller that is `writing`."""
        return self._learner.model

    def check_process(self) -> None:
        if self.is_forked:
            raise StateError(
                "this engine was opened before the process forked, and only the parent can use it; "
                "open it in one worker after the fork, or parse with a Snapshot"
            )

    def disown(self) -> None:
        """A child has the locks as they were, but no threads, and no right to the files."""
        self.is_forked = True
        self.journal.database.disown()
        if self.folder is not None:
            self.folder.disown()

    def is_busy(self) -> bool:
        return self._writing.owner is not None

    def needs_relearning(self) -> bool:
        return self.journal.totals.last_removal > self.crf_version or self._is_outdated()

    def learn(self, steps: list[Step]) -> list[bool]:
        """Take the steps, and tell if each example was already right. The caller is `writing`."""
        start, learner, were_right = time.thread_time(), self._learner, []
        self._is_learning = True
        with self._reading_meanwhile(any(map(self._is_large, steps))) as lock:
            for step in steps:
                if isinstance(step.change, Example):  # Only this thread could change the model.
                    result = learner.parser.parse(as_heard(step.change))
                    were_right.append(is_right(step.change, result))
                with lock:
                    step.apply(learner)
        self._is_learning = False
        self.unsaved_seconds += time.thread_time() - start
        return were_right

    def _is_large(self, step: Step) -> bool:
        size = 0 if step.change is None else size_of(step.change)
        return max(size, self._learner.size_of(step.forget)) >= _LARGE

    @contextmanager
    def _reading_meanwhile(self, from_copy: bool) -> Iterator[AbstractContextManager[object]]:
        """The lock to hold for each change. With a copy to answer from, there is none."""
        if not from_copy:
            yield self._reading
            return
        copy = Parser.load(self._learner.parser.dump())
        try:
            with self._reading:
                self._stand_in = copy
            yield nullcontext()
            self._is_learning = False
        finally:
            self._is_spoilt |= self._is_learning
            self._stand_in = None

    def abort(self) -> None:
        """After a failed transaction, nothing answers from a model that differs from the journal.

        Whoever needs it next restores it, so a process that exits on the failure need not.
        """
        is_in_step = False
        try:
            with self.journal.transaction():  # An interrupted COMMIT may have gone through.
                is_in_step = self._learner.parser.version == self.journal.totals.version
        finally:
            self._is_spoilt |= self._is_learning or not is_in_step

    def freeze(self) -> Parser:
        with self.writing():
            document = self._learner.parser.dump()
        return Parser.load(document)

    def whole_journal(self) -> Backlog:
        if self.folder is not None:
            return Backlog.of(self.folder)
        with self.holding() as journal:
            return Backlog.after(0, journal)

    def swap_crf(self, fitted: Fitted, version: int) -> None:
        with self.writing(), self._reading:
            self._learner.install(fitted)
            self.crf_version = version

    def swap_learner(self, learner: Learner, version: int) -> None:
        """Bring a learner that was rebuilt at `version` up to date, and put it in service."""
        for rounds_left in reversed(range(_CATCH_UP_ROUNDS)):
            with self.holding() as journal:
                backlog = Backlog.after(learner.parser.version, journal)
                if backlog.version - learner.parser.version <= _LAST_CHANGES or not rounds_left:
                    self._serve(replay(learner, backlog))
                    self.crf_version = version
                    return
            replay(learner, backlog)

    def save(self) -> None:
        """Write a checkpoint, unless the last one is up to date or the model is spoilt."""
        with self._saving:
            with self.holding():
                if self.folder is None or self._is_spoilt or self._saved == self._stamp():
                    return
                checkpoint = Checkpoint(self._stamp(), self._learner.dump())
                self.unsaved_seconds = 0.0
            self.journal.sync()  # After a power cut, the journal must not be the older.
            checkpoint.save(self.folder)
            self._saved = checkpoint.stamp

    def scrub(self) -> None:
        """Erase what retractions have left in the journal, once a rebuild has dealt with them."""
        with self.holding() as journal:
            if journal.totals.unscrubbed:
                saved = self._saved if self.folder else self._stamp()
                with journal.transaction():
                    journal.forget_removals(saved.crf_version if saved else 0)
                journal.scrub(self.folder.scratch if self.folder else None)

    def close(self) -> None:
        with self._writing:
            self._is_closed = True
            self.journal.close()

    def _is_outdated(self) -> bool:
        model = self._learner.model
        return model.parameters != DEFAULTS or model.awaits_language()

    def _stamp(self) -> Stamp:
        totals = self.journal.totals
        return Stamp(totals.identity, totals.version, self.crf_version)

    def _restore(self) -> None:
        """From the checkpoint if that has the CRF in service, and else from the journal alone."""
        start, spoilt = time.thread_time(), self._learner.model
        with self.journal.transaction():
            learner, stamp = resume(self.folder, self.journal) or (None, None)
            held = learner and stamp and (stamp.crf_version, learner.model.parameters)
            if not learner or held != (self.crf_version, spoilt.parameters):
                backlog = Backlog.after(0, self.journal)
                # A CRF knows the words only as they were read in its own language.
                language = spoilt.language if self.crf_version else backlog.language()
                learner = replay(Learner.in_language(language, spoilt.parameters), backlog)
                learner.install(spoilt.fitted)
        self._serve(learner)
        self.unsaved_seconds = time.thread_time() - start

    def _serve(self, learner: Learner) -> None:
        with self._reading:
            old, self._learner = self._learner, learner
            self._is_learning = self._is_spoilt = False
            self._saved = None  # A model relearnt with new parameters may have the same stamp.
        del old  # Freeing a large model must not hold up parses.
