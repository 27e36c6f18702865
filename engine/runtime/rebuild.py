"""Rebuilds: starting them on schedule or on demand, and swapping their results in."""

import logging
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sluice.engine.pipeline.model import Fitted
from sluice.engine.runtime.live_model import LiveModel
from sluice.engine.runtime.monitor import Clock, Monitor
from sluice.engine.runtime.schedule import Pending, Schedule
from sluice.engine.runtime.trainer import Job, Trainer
from sluice.engine.schema.errors import RebuildError
from sluice.engine.storage.status import Status
from sluice.engine.training.online import Learner
from sluice.state.errors import SluiceError

log = logging.getLogger(__name__)


class Rebuilder:
    def __init__(
        self,
        model: LiveModel,
        monitor: Monitor,
        trainer: Trainer,
        clock: Clock,
        stopwatch: Clock,
        last: Status,
    ) -> None:
        """It goes on from the figures of the last process."""
        self.listeners: list[Callable[[], None]] = []
        self.count, self.error = last.rebuilds, last.rebuild_error
        self.built_at, self.seconds = last.crf_built_at, last.rebuild_seconds
        self._model, self._monitor, self._trainer, self._clock = model, monitor, trainer, clock
        self._stopwatch = stopwatch
        self._running = threading.Lock()
        self._closed, self._cancel_scheduled = threading.Event(), threading.Event()
        self._scheduled = threading.Thread()
        self._scheduled_at = 0  # the version that the scheduled rebuild covers, at least
        self._waiting_since: float | None = None
        self._failures, self._drifts_seen = 0, monitor.drifts

    def is_busy(self) -> bool:
        return self._running.locked() or self._scheduled.is_alive()

    def rebuild(self) -> None:
        """Return once everything journalled so far is rebuilt and saved."""
        wanted = self._model.journal.totals.version
        self._cancel_scheduled.set()  # It has low priority, and only root could raise that.
        with suppress(RebuildError):  # A trainer that was killed deserves a second chance.
            return self._bring_to(wanted, self._closed)
        return self._bring_to(wanted, self._closed)

    def start_if_due(self, schedule: Schedule) -> None:
        version, fitted = self._model.journal.totals.version, self._model.crf_version
        if version == fitted or self.is_busy():
            return
        if (since := self._waiting_since) is None:
            since = self._waiting_since = self._stopwatch()
        urgent = self._model.needs_relearning() or self._monitor.drifts > self._drifts_seen
        waited = self._stopwatch() - since
        pending = Pending(version - fitted, fitted, waited, self.seconds, urgent, self._failures)
        if schedule.rebuild_is_due(pending):
            self._cancel_scheduled.clear()
            self._scheduled_at = version
            self._scheduled = threading.Thread(target=self._run, name="sluice-rebuild", daemon=True)
            self._scheduled.start()

    def close(self) -> None:
        self._closed.set()
        self._cancel_scheduled.set()
        if self._scheduled.is_alive():
            self._scheduled.join()
        with self._running:
            pass

    def _run(self) -> None:
        try:
            self._bring_to(self._scheduled_at, self._cancel_scheduled)
        except SluiceError as error:
            if not self._cancel_scheduled.is_set():
                log.warning("%s; it will be tried again", error)

    def _bring_to(self, version: int, cancelled: threading.Event) -> None:
        with self._running:
            is_stale = self._model.crf_version < version
            if is_stale:
                self._attempt(cancelled)
            self._model.save()
            self._model.scrub()
            if is_stale:
                for listener in self.listeners:
                    try:
                        listener()
                    except Exception as error:
                        log.warning("after a rebuild: %s", error)

    def _attempt(self, cancelled: threading.Event) -> None:
        start, drifts = self._stopwatch(), self._monitor.drifts
        try:
            self._train_and_swap(cancelled)
        except Exception as error:  # Whatever went wrong, the old models serve on.
            if cancelled.is_set():
                raise RebuildError("the rebuild was stopped") from None
            self._failures, self.error = self._failures + 1, str(error) or type(error).__name__
            raise RebuildError(f"the rebuild failed ({self.error})") from error
        finally:
            self._waiting_since = None
        self._failures, self._drifts_seen, self.error = 0, drifts, None
        self.built_at = self._clock()
        self.seconds, self.count = self._stopwatch() - start, self.count + 1

    def _train_and_swap(self, cancelled: threading.Event) -> None:
        model, backlog = self._model, self._model.whole_journal()
        # A removal in the backlog may be a moment ahead of the writer's own totals.
        job = Job(
            backlog,
            backlog.last_removal > model.crf_version or model.needs_relearning(),
            is_awaited=cancelled is self._closed,
        )
        scratch = model.folder.scratch if model.folder else None
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            document = self._trainer(job, Path(folder), cancelled)
        if job.relearn:
            model.swap_learner(Learner.load(document), backlog.version)
        else:
            model.swap_crf(Fitted.load(document), backlog.version)
