"""The learner as Python sees it."""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path
from typing import Any, Self, cast

import msgspec

from sluice.engine.runtime.archive import Archive
from sluice.engine.runtime.live_model import LiveModel
from sluice.engine.runtime.maintenance import Upkeep
from sluice.engine.runtime.rebuild import Rebuilder
from sluice.engine.runtime.schedule import Schedule
from sluice.engine.runtime.trainer import ProcessTrainer, Trainer
from sluice.engine.runtime.transaction import Intake
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.messages import Amendment, Message
from sluice.engine.schema.results import Result
from sluice.engine.schema.validation import check_lesson, read_message, read_request
from sluice.engine.storage.snapshot import Snapshot, Utterance, read_requests
from sluice.engine.storage.status import (
    RECENT_REJECTIONS,
    Reporter,
    Status,
    load_activity,
    with_totals,
)
from sluice.engine.streaming.protocols import Batch, Deliver, Outcome, Positions, Receipt, Record
from sluice.engine.training import online
from sluice.state.folder import StateFolder
from sluice.state.journal import Journal

_DEFAULT_SCHEDULE = Schedule()


class Engine(Reporter):
    """Learns from messages and answers requests. Any thread may call any method.

    >>> with Engine() as engine:
    ...     _ = engine.learn({"text": "play jazz", "intent": "play"})
    ...     engine.parse("play jazz").intents[0].name
    'play'
    """

    def __init__(
        self,
        state: str | os.PathLike[str] | None = None,
        *,
        keep_requests: timedelta | None = None,
        schedule: Schedule | None = _DEFAULT_SCHEDULE,
        trainer: Trainer | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """Open or create a state folder; with none, nothing is kept on disk.

        `keep_requests` stores requests for that long, so that `amend` can label them later.
        With no `schedule`, rebuilds and checkpoints wait for `rebuild` and `close`.
        """
        folder = None if state is None else StateFolder(Path(state))
        keep_seconds = None if keep_requests is None else keep_requests.total_seconds()
        with ExitStack() as opened:
            if folder is not None:
                opened.callback(folder.release)
            journal = folder.write_journal() if folder else Journal(None)
            opened.callback(journal.close)
            status = _resumed(load_activity(folder) if folder else Status())
            status.rejections = journal.rejected.latest(RECENT_REJECTIONS)
            super().__init__(status)
            online.warm_up()
            self._model = model = LiveModel(folder, journal, status, clock)
            opened.callback(model.close)
            self._intake = Intake(model, status, clock, keep_seconds)
            self._rebuilder = Rebuilder(model, status, trainer or ProcessTrainer(), clock)
            self._upkeep = Upkeep(model, self._intake, self._rebuilder, status, schedule, clock)
            self.archive = Archive(self._intake)
            self.identity = journal.totals.identity  # tells this state folder from any other
            # `close` runs these from the last to the first, and each even if another fails.
            opened.callback(self._upkeep.report)
            opened.callback(self._save)
            opened.callback(self._rebuilder.close)
            opened.callback(self._upkeep.stop)
            self._opened = opened.pop_all()

    def learn(self, message: Mapping[str, Any] | Message) -> Receipt:
        """Journal any message but a request, and put it into effect. Raises MessageError."""
        return self.learn_many([message])[0]

    def learn_many(self, messages: Iterable[Mapping[str, Any] | Message]) -> list[Receipt]:
        """Like `learn`, in one transaction. If any message is refused, none is learnt."""
        if isinstance(messages, str | Mapping):
            raise TypeError("learn_many takes a list of messages; use learn for one")
        batch = Batch([Record(_lesson(message), "learn()") for message in messages], {})
        return cast(list[Receipt], self.process(batch, _undo_if_any_failed))

    def parse(self, message: Utterance) -> Result:
        """Parse a text or a message, whose labels are ignored. Raises MessageError."""
        return self._intake.parse(read_request(message))

    def preview(self, message: Utterance) -> Result:
        """Like `parse`, but the request is neither kept nor counted."""
        return self._model.preview(read_request(message))

    def parse_many(self, messages: Iterable[Utterance]) -> list[Result]:
        return [self._intake.parse(request) for request in read_requests(messages)]

    def rebuild(self) -> None:
        """Wait for a CRF over everything learnt so far. Raises RebuildError."""
        self._intake.flush()
        self._rebuilder.rebuild()
        self._upkeep.report()

    def snapshot(self, *, exact: bool = False) -> Snapshot:
        """The model as it is now. If `exact`, first rebuild away anything retracted or replaced."""
        if exact and self._model.needs_relearning():
            self.rebuild()
        return Snapshot(self._model.freeze())

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained snapshot file, with no trace of what was retracted."""
        self.snapshot(exact=True).save(path)

    def labels(self) -> dict[str, list[str]]:
        """The names in use, under "intents", "slots" and "acts"."""
        return self._model.labels()

    def status(self) -> Status:
        """Takes no lock, so it never waits."""
        return with_totals(self._status, self._model.journal)

    def process(self, batch: Batch, deliver: Deliver | None = None) -> list[Outcome]:
        """One outcome for each record. Nothing of the batch lasts unless `deliver` returns.

        `deliver` may hold the journal, so of this engine it may only parse, note and report.
        """
        return self._intake.process(batch, deliver)

    def positions(self) -> Positions:
        with self._intake.recording() as recorder:
            return recorder.journal.positions()

    def on_rebuild(self, listener: Callable[[], None]) -> None:
        """Call this after each swap, on the rebuild's thread. It may not start another."""
        self._rebuilder.listeners.append(listener)

    def sync(self) -> None:
        """Make what is journalled survive a power cut now, and not only within a second."""
        self._model.journal.database.sync()

    def do_chores(self) -> None:
        """Do at once what the background does every tick. This is for a clock that is not real."""
        self._upkeep.do_chores()
        self._upkeep.report()

    def close(self) -> None:
        """Stop any rebuild, save a checkpoint, and let go of the folder."""
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _save(self) -> None:
        self._status.running = False
        self._status.lag = {}
        # A model that is out of step is worth nothing; the next start recovers from the journal.
        if self._model.is_in_step():
            self._intake.flush()
            self._model.save()
            if not self._model.needs_relearning():
                self._model.scrub()


def _resumed(last: Status) -> Status:
    """What carries over from the last process."""
    return msgspec.structs.replace(
        last, running=True, rebuilding=False, answered=0, lag={}, notes={}
    )


def _undo_if_any_failed(outcomes: Sequence[Outcome]) -> None:
    for outcome in outcomes:
        if isinstance(outcome, MessageError):
            raise outcome


def _lesson(message: Mapping[str, Any] | Message) -> Message:
    # A typed message may have been built by hand, and the models trust what they are given.
    if isinstance(message, Amendment):
        message = {"id": message.id, "amend": True, **message.keys}
    elif isinstance(message, msgspec.Struct):
        message = msgspec.to_builtins(message)
    return check_lesson(read_message(cast(Mapping[str, Any], message)))
