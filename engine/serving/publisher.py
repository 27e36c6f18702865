"""Publishing a learner's model to a registry as it changes."""

import logging
from collections.abc import Callable
from contextlib import nullcontext

from sluice.engine.runtime.engine import Engine
from sluice.engine.runtime.threads import Ticker
from sluice.engine.serving.quality_gate import HeldBack, QualityGate
from sluice.engine.storage.snapshot import Snapshot
from sluice.state.errors import SluiceError, StateError
from sluice.state.registry.index import RETAIN, Entry, Registry

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.05
_LEAST_REST = 1.0  # seconds between snapshots, so that a burst of labels shares one
_REST = 9.0  # in multiples of a snapshot's CPU time, so that publishing takes a tenth of a core


class Publisher:
    """It copies the model between two batches, and does the rest beside the learner."""

    def __init__(
        self,
        engine: Engine,
        registry: Registry,
        guard: QualityGate | None = None,
        retain: int = RETAIN,
        caught_up: Callable[[], bool] = lambda: True,
    ) -> None:
        """Nothing is published until the learner has `caught_up` with its sources."""
        self._engine, self._registry, self._guard, self._retain = engine, registry, guard, retain
        self._caught_up = caught_up
        self._caught_up_at: int | None = None  # the version by then
        self._ticker: Ticker | None = None
        self._last: Entry | None = None  # in the registry, as far as this learner knows
        self._is_held_back = False
        self._considered = (0, 0)  # An empty model is not worth publishing.
        self._start_from(last := self._newest())
        if last is not None and last.learner == engine.identity:
            self._considered = (last.version, last.crf_version)
        elif last is not None:
            log.warning("%s: taking over from another state folder", registry.address)
        # Replicas that have another learner's CRF are not to trade it for none, or for less.
        self._needs_crf = bool(last and last.crf_version and last.learner != engine.identity)

    def start(self) -> None:
        """Publish in the background from now on."""
        self._ticker = Ticker(self._publish_any, _LOOK_SECONDS, rest=_REST, pause=_LEAST_REST)

    def publish(self) -> Entry | None:
        """Publish the model, unless it is unchanged or held back. Not for use after `start`."""
        self._engine.note("publishing", wait := self.waits_for())
        status = self._engine.status()
        if wait or (status.version, status.crf_version) == self._considered:
            return None
        newest = self._newest()
        if newest and newest != self._last and newest.learner != self._engine.identity:
            if self._last and self._last.learner == self._engine.identity:
                raise StateError(
                    f"{self._registry.address}: another learner has taken over; "
                    "to take it back, stop that one and start this one again"
                )
            self._start_from(newest)  # The earlier learner went on while this one caught up.
        snapshot, entry = self._engine.snapshot(), None
        try:
            entry = self._last = self._add(snapshot, status.crf_version)
            self._engine.note("published", f"version {entry.version:,}, as snapshot {entry.number}")
            self._engine.note("guard", None)
            self._report_retention()
        except HeldBack as reason:
            self._registry.hold_back(str(reason))
            self._engine.note("guard", str(reason))
            if not self._is_held_back:
                log.warning("%s", reason)
        self._is_held_back = entry is None
        self._considered = (snapshot.version, status.crf_version)
        self._engine.note("registry", None)
        return entry

    def waits_for(self) -> str | None:
        """Why the model is not yet fit to publish, if it is not."""
        if self._caught_up_at is None:
            if not self._caught_up():
                return "waits until the learner has caught up with its sources"
            self._caught_up_at = self._engine.status().version
        if self._needs_crf and self._engine.status().crf_version < self._caught_up_at:
            return "waits for a rebuild, before taking over from another learner"
        return None

    def close(self) -> None:
        """Stop publishing in the background."""
        if self._ticker is not None:
            self._ticker.stop()

    def _start_from(self, last: Entry | None) -> None:
        self._last = last
        if self._guard is not None and last is not None:
            self._guard.start_from(self._load(last), last.guard)

    def _add(self, snapshot: Snapshot, crf_version: int) -> Entry:
        with self._guard.admitting(snapshot) if self._guard else nullcontext() as score:
            entry = Entry(
                version=snapshot.version,
                crf_version=crf_version,
                examples=snapshot.examples,
                learner=self._engine.identity,
                guard=score,
            )
            self._engine.sync()  # Replicas must not know what a power cut could take away.
            return self._registry.publish(snapshot.to_bytes(), entry, self._retain)

    def _report_retention(self) -> None:
        fault = self._registry.undeleted
        if fault and fault != self._engine.status().notes.get("retention"):
            log.warning("%s", fault)
        self._engine.note("retention", fault)

    def _publish_any(self) -> bool:
        considered = self._considered
        try:
            self.publish()
        except SluiceError as error:
            self._engine.note("registry", f"not publishing: {error}")
            raise
        return self._considered != considered

    def _newest(self) -> Entry | None:
        return next(reversed(self._registry.open_index().snapshots), None)

    def _load(self, entry: Entry) -> Snapshot | None:
        try:
            return Snapshot.from_bytes(self._registry.read(entry), self._registry.name_of(entry))
        except StateError as error:
            log.warning("%s. The guard has only its recorded score to go by", error)
            return None
