"""The learner as Python sees it."""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, Self, cast

import msgspec

from sluice.engine.pipeline.parser import Parser
from sluice.engine.runtime.archive import Archive
from sluice.engine.runtime.file_index import FileIndex
from sluice.engine.runtime.live_model import LiveModel
from sluice.engine.runtime.maintenance import Maintenance
from sluice.engine.runtime.monitor import Clock, Monitor
from sluice.engine.runtime.rebuild import Rebuilder
from sluice.engine.runtime.recorder import Recorder
from sluice.engine.runtime.review import fill_in_wordings
from sluice.engine.runtime.schedule import Schedule
from sluice.engine.runtime.threads import Ticker
from sluice.engine.runtime.trainer import ProcessTrainer, Trainer
from sluice.engine.runtime.transaction import Writer
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.messages import Amendment, Message
from sluice.engine.schema.results import Result
from sluice.engine.schema.validation import read_message, read_request
from sluice.engine.storage.snapshot import Parsable, Snapshot, read_requests
from sluice.engine.storage.status import Reporter, Status, load_activity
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
        clock: Clock | None = None,
    ) -> None:
        """Open or create a state folder; with none, nothing is kept on disk.

        `keep_requests` stores requests for that long, so that `amend` can label them later.
        With no `schedule`, rebuilds and checkpoints wait for `rebuild` and `close`.
        A `clock` stands in for both the time of day and the passing of time.
        """
        stopwatch, clock = clock or time.monotonic, clock or time.time
        folder = None if state is None else StateFolder(Path(state))
        keep_seconds = None if keep_requests is None else keep_requests.total_seconds()
        with ExitStack() as opened:
            if folder is not None:
                opened.callback(folder.release)
                folder.claim()
            online.warm_up()  # A journal is migrated only by a Sluice that can then run.
            journal = Journal(folder.journal if folder else None)
            opened.callback(journal.close)
            super().__init__()
            self._model = model = LiveModel(folder, journal)
            with journal.transaction():
                fill_in_wordings(journal)
            opened.callback(model.close)
            last = (folder and load_activity(folder)) or Status()
            self._monitor = monitor = Monitor(last, clock)
            self._writer = writer = Writer(model, monitor, clock, keep_seconds)
            self._rebuilder = Rebuilder(
                model, monitor, trainer or ProcessTrainer(), clock, stopwatch, last
            )
            self._maintenance = Maintenance(model, writer, self._rebuilder, schedule, stopwatch)
            self.archive, self.files = Archive(writer), FileIndex(writer)
            self.identity = journal.totals.identity  # tells this state folder from any other
            self._is_running = True
            # `close` runs these from the last to the first, and each even if another fails.
            opened.callback(self._finish)
            opened.callback(self._rebuilder.close)
            self._maintenance.expire()
            self._report()
            # Two threads, as a tick waits for the journal, and the status must get out regardless.
            for method in (self._maintenance.tick, self._report):
                opened.callback(Ticker(method, (schedule or Schedule()).tick).stop)
            self._opened = opened.pop_all()

    def learn(self, message: Mapping[str, Any] | Message) -> Receipt:
        """Journal any message but a request, and put it into effect. Raises MessageError."""
        return self.learn_many([message])[0]

    def learn_many(self, messages: Iterable[Mapping[str, Any] | Message]) -> list[Receipt]:
        """Like `learn`, in one transaction. If any message is refused, none is learnt."""
        if isinstance(messages, str | Mapping):
            raise TypeError("learn_many takes a list of messages; use learn for one")
        records: list[Record] = []
        try:
            records.extend(Record(_validated(message), "learn()") for message in messages)
        except MessageError as error:
            error.index = len(records)
            raise
        return self.learn_records(records)

    def learn_records(self, records: Sequence[Record]) -> list[Receipt]:
        """All or none of them. The MessageError for a refused one has its `index`."""
        return self._writer.commit(partial(_record_all, records))

    def parse(self, message: Parsable) -> Result:
        """Parse a text or a message, whose labels are ignored. Raises MessageError."""
        return self._writer.parse(read_request(message))

    def preview(self, message: Parsable) -> Result:
        """Like `parse`, but the request is neither kept nor counted."""
        return self._model.answer([read_request(message)], counted=False)[0]

    def parse_many(self, messages: Iterable[Parsable]) -> list[Result]:
        return [self._writer.parse(request) for request in read_requests(messages)]

    def rebuild(self) -> None:
        """Wait for a CRF over everything learnt so far. Raises RebuildError."""
        self._model.check_process()
        self._writer.flush()
        self._rebuilder.rebuild()
        self._report()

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
        return self._model.read(Parser.labels)

    def status(self) -> Status:
        """Takes no lock, so it never waits."""
        model, monitor, rebuilder = self._model, self._monitor, self._rebuilder
        model.check_process()
        totals, notes = model.journal.totals, self._notes.copy()
        if unkept := self._writer.unkept:
            notes["requests"] = f"{unkept:,} were answered but not kept, as the journal was stalled"
        return Status(
            version=totals.version,
            examples=totals.examples,
            rejected=totals.rejected,
            running=self._is_running,
            answered=model.answered,
            accuracy=monitor.accuracy,
            scored=monitor.scored,
            drifts=monitor.drifts,
            drifted_at=monitor.drifted_at,
            rebuilds=rebuilder.count,
            rebuilding=rebuilder.is_busy(),
            rebuild_seconds=rebuilder.seconds,
            rebuild_error=rebuilder.error,
            crf_version=model.crf_version,
            crf_built_at=rebuilder.built_at,
            relearn_pending=model.needs_relearning(),
            lag=self._lag.copy(),
            notes=notes,
            rejections=list(self._writer.rejections),
        )

    def process(self, batch: Batch, deliver: Deliver | None = None) -> list[Outcome]:
        """One outcome for each record. Nothing of the batch lasts unless `deliver` returns.

        `deliver` may hold the journal, so of this engine it may only parse, note and report.
        """
        return self._writer.process(batch, deliver)

    def positions(self) -> Positions:
        with self._writer.reading() as journal:
            return journal.positions()

    def on_rebuild(self, listener: Callable[[], None]) -> None:
        """Call this after each swap, on the rebuild's thread. It may not start another."""
        self._rebuilder.listeners.append(listener)

    def sync(self) -> None:
        """Make what is journalled survive a power cut now, and not only within a second."""
        self._model.check_process()
        self._model.journal.sync()

    def tick(self) -> None:
        """Do at once what the background does every tick. This is for a clock that is not real."""
        self._model.check_process()
        self._maintenance.tick()
        self._report()

    def close(self) -> None:
        """Stop any rebuild, save a checkpoint, and let go of the folder."""
        if not self._model.is_forked:
            self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _report(self) -> None:
        self._maintenance.report(self.status)

    def _finish(self) -> None:
        self._is_running = False
        self._lag.clear()
        try:
            self._writer.flush()
            self._maintenance.save()
        finally:
            self._report()


def _record_all(records: Sequence[Record], recorder: Recorder) -> list[Receipt]:
    receipts = []
    for index, record in enumerate(records):
        if isinstance(outcome := recorder.record(record), MessageError):
            outcome.index = index
            raise outcome
        receipts.append(outcome)
    return receipts


def _validated(message: Mapping[str, Any] | Message) -> Message:
    # A typed message may have been built by hand, and the models trust what they are given.
    if isinstance(message, Amendment):
        message = {"id": message.id, "amend": True, **message.keys}
    elif isinstance(message, msgspec.Struct):
        message = msgspec.to_builtins(message)
    return read_message(cast(Mapping[str, Any], message))
