"""The learner's background chores: expiry, checkpoints, starting rebuilds, saving the status."""

import threading
from collections.abc import Callable

import msgspec

from sluice.engine.runtime.live_model import LiveModel
from sluice.engine.runtime.rebuild import Rebuilder
from sluice.engine.runtime.schedule import Schedule
from sluice.engine.runtime.threads import Ticker
from sluice.engine.runtime.transaction import Intake
from sluice.engine.storage.status import Status, save_activity

_WIPE_SECONDS = 5.0  # Expired requests stay in SQLite's log for at most about this long.


class Upkeep:
    def __init__(
        self,
        model: LiveModel,
        intake: Intake,
        rebuilder: Rebuilder,
        status: Status,
        schedule: Schedule | None,
        clock: Callable[[], float],
    ) -> None:
        self._model, self._intake, self._rebuilder = model, intake, rebuilder
        self._status, self._schedule, self._clock = status, schedule, clock
        self._saved_at = self._wiped_at = clock()
        self._saving_took = 0.0
        self._log_holds_expired = False
        self._synced = model.journal.totals.version
        self._reported: Status | None = None
        self._doing_chores, self._reporting = threading.Lock(), threading.Lock()
        self._expire()
        self.report()
        # Two threads, as chores wait for the journal, and the status must get out regardless.
        tick = (schedule or Schedule()).tick
        self._tickers = [Ticker(self.do_chores, tick), Ticker(self.report, tick)]

    def do_chores(self) -> None:
        with self._doing_chores:
            self._expire()
            if self._schedule is not None:
                self._rebuilder.start_if_due(self._schedule)
                self._save_if_due(self._schedule)

    def report(self) -> None:
        """Sync the journal, and save the status for other processes."""
        folder, journal = self._model.folder, self._model.journal
        with self._reporting:
            if self._synced != (version := journal.totals.version):
                journal.database.sync()
                self._synced = version
            # Rejected messages stay out of this file: only the journal can erase them.
            activity = msgspec.structs.replace(self._status, rejections=[])
            if folder is not None and activity != self._reported:
                save_activity(folder, activity)
                self._reported = activity

    def stop(self) -> None:
        for ticker in self._tickers:
            ticker.stop()

    def _expire(self) -> None:
        with self._intake.recording() as recorder:
            self._log_holds_expired |= recorder.expire()
        if self._log_holds_expired and self._clock() - self._wiped_at >= _WIPE_SECONDS:
            with self._model.writing() as journal:
                self._log_holds_expired = not journal.database.empty_log()
            self._wiped_at = self._clock()

    def _save_if_due(self, schedule: Schedule) -> None:
        model, start = self._model, self._clock()
        waited = start - self._saved_at
        if not schedule.checkpoint_is_due(model.unsaved_seconds, waited, self._saving_took):
            return
        try:
            model.save()
            self._saving_took = self._clock() - start
        finally:
            self._saved_at = self._clock()
        if not model.needs_relearning():
            model.scrub()
