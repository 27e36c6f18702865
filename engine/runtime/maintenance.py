"""The learner's background work: expiry, checkpoints, starting rebuilds, saving the status."""

import threading
from collections.abc import Callable

import msgspec

from sluice.engine.runtime.live_model import LiveModel
from sluice.engine.runtime.monitor import Clock
from sluice.engine.runtime.rebuild import Rebuilder
from sluice.engine.runtime.recorder import Recorder
from sluice.engine.runtime.schedule import Schedule
from sluice.engine.runtime.transaction import Writer
from sluice.engine.storage.status import Status, save_activity

_WIPE_SECONDS = 5.0  # Expired requests stay in SQLite's log for at most about this long.


class Maintenance:
    """It has no thread of its own. Whoever keeps the time calls `tick` and `report`."""

    def __init__(
        self,
        model: LiveModel,
        writer: Writer,
        rebuilder: Rebuilder,
        schedule: Schedule | None,
        stopwatch: Clock,
    ) -> None:
        self._model, self._writer, self._rebuilder = model, writer, rebuilder
        self._schedule, self._clock = schedule, stopwatch
        self._saved_at = self._wiped_at = self._clock()
        self._saving_took, self._log_holds_expired = 0.0, False
        self._synced = model.journal.totals.version
        self._reported: Status | None = None
        self._ticking, self._reporting = threading.Lock(), threading.Lock()

    def tick(self) -> None:
        with self._ticking:
            self.expire()
            if self._schedule is not None:
                self._rebuilder.start_if_due(self._schedule)
                self._save_if_due(self._schedule)

    def expire(self) -> None:
        self._log_holds_expired |= self._writer.commit(Recorder.expire)
        if self._log_holds_expired and self._clock() - self._wiped_at >= _WIPE_SECONDS:
            with self._model.holding() as journal:
                self._log_holds_expired = not journal.database.empty_log()
            self._wiped_at = self._clock()

    def report(self, status: Callable[[], Status]) -> None:
        """Sync the journal, and save the status for other processes."""
        with self._reporting:
            # Rejected messages stay out of this file: only the journal can erase them.
            activity = msgspec.structs.replace(status(), rejections=[])
            if self._synced != activity.version:
                self._model.journal.sync()
                self._synced = activity.version
            if self._model.folder is not None and activity != self._reported:
                save_activity(self._model.folder, activity)
                self._reported = activity

    def save(self) -> None:
        self._model.save()
        if not self._model.needs_relearning():
            self._model.scrub()

    def _save_if_due(self, schedule: Schedule) -> None:
        start, unsaved = self._clock(), self._model.unsaved_seconds
        if schedule.checkpoint_is_due(unsaved, start - self._saved_at, self._saving_took):
            try:
                self.save()
                self._saving_took = self._clock() - start
            finally:
                self._saved_at = self._clock()
