"""Rebuilds: starting them on schedule or on demand, and swapping their results in."""

import logging
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sluice.engine.runtime.live_model import LiveModel
from sluice.engine.runtime.schedule import Pending, Schedule
from sluice.engine.runtime.trainer import Job, RebuildError, Trainer
from sluice.engine.storage.status import Status
from sluice.engine.training.online import Learner, prepare
from sluice.state.errors import SluiceError

log = logging.getLogger(__name__)


class Rebuilder:
    def __init__(
        self, model: LiveModel, status: Status, trainer: Trainer, clock: Callable[[], float]
    ) -> None:
        self.listeners: list[Callable[[], None]] = []
        self._model = model
        self._status = status
        self._trainer = trainer
        self._clock = clock
        self._turn = threading.Lock()  # held by the one rebuild that is running
        self._closed = threading.Event()
        self._cancel_scheduled = threading.Event()
        self._scheduled_at = 0  # the version that the scheduled rebuild covers, at least
        self._waiting_since: float | None = None
        self._failures = 0
        self._drifts_seen = status.drifts

    def rebuild(self) -> None:
        """Return once everything journalled so far is rebuilt and saved."""
        wanted = self._model.journal.totals.version
        if self._scheduled_at < wanted:
            self._cancel_scheduled.set()
        with self._turn:
            with suppress(RebuildError):  # A trainer that was killed deserves a second chance.
                self._bring_to(wanted, self._closed)
                return
            self._bring_to(wanted, self._closed)

    def start_if_due(self, schedule: Schedule) -> None:
        status, version = self._status, self._model.journal.totals.version
        if version == status.crf_version or self._turn.locked():
            return
        since = self._waiting_since
        if since is None:
            since = self._waiting_since = self._clock()
        pending = Pending(
            changes=version - status.crf_version,
            fitted=status.crf_version,
            waited=self._clock() - since,
            last_took=status.rebuild_seconds,
            urgent=self._model.needs_relearning() or status.drifts > self._drifts_seen,
            failures=self._failures,
        )
        if schedule.rebuild_is_due(pending) and self._turn.acquire(blocking=False):
            self._cancel_scheduled.clear()
            self._scheduled_at = version
            status.rebuilding = True
            threading.Thread(target=self._run_scheduled, name="sluice-rebuild", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self._cancel_scheduled.set()
        with self._turn:
            pass

    def _run_scheduled(self) -> None:
        try:
            self._bring_to(self._scheduled_at, self._cancel_scheduled)
        except SluiceError as error:
            if not self._cancel_scheduled.is_set():
                log.warning("%s; it will be tried again", error)
        finally:
            self._status.rebuilding = False
            self._turn.release()

    def _bring_to(self, version: int, cancelled: threading.Event) -> None:
        is_stale = self._status.crf_version < version
        if is_stale:
            self._attempt(cancelled)
        self._model.save()
        self._model.scrub()
        for listener in self.listeners if is_stale else ():
            try:
                listener()
            except Exception as error:
                log.warning("after a rebuild: %s", error)

    def _attempt(self, cancelled: threading.Event) -> None:
        status, start, drifts = self._status, self._clock(), self._status.drifts
        status.rebuilding = True
        try:
            self._train_and_swap(cancelled)
        except Exception as error:  # Whatever went wrong, the old models serve on.
            if cancelled.is_set():
                raise RebuildError("the rebuild was stopped") from None
            self._failures += 1
            status.rebuild_error = str(error) or type(error).__name__
            raise RebuildError(f"the rebuild failed ({status.rebuild_error})") from error
        finally:
            status.rebuilding = False
            self._waiting_since = None
        self._failures, self._drifts_seen = 0, drifts
        status.rebuild_error = None
        status.crf_built_at = self._clock()
        status.rebuild_seconds = status.crf_built_at - start
        status.rebuilds += 1

    def _train_and_swap(self, cancelled: threading.Event) -> None:
        model, last = self._model, self._status.crf_version
        backlog = model.whole_journal()
        job = Job(backlog, relearn=backlog.last_removal > last)
        with tempfile.TemporaryDirectory(
            dir=model.folder.scratch if model.folder else None
        ) as scratch:
            document = self._trainer(job, Path(scratch), cancelled)
        if job.relearn:
            model.swap_learner(Learner.load(document), backlog.version)
        else:
            model.swap_crf(prepare(document), backlog.version, replacing=last)
