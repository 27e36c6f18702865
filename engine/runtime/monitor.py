"""Running accuracy and drift, from parsing each example before it is learnt."""

from collections.abc import Callable, Iterable

from sluice.engine.storage.status import Status

WINDOW = 500  # Accuracy is a plain mean up to this many examples, and then fades at this rate.
LEAST_RISE = 0.05  # in the error rate, to count as drift

Clock = Callable[[], float]


class Monitor:
    def __init__(self, last: Status, clock: Clock) -> None:
        """It goes on from the figures of the last process."""
        from river.drift import ADWIN  # slow to import, and a replica has no use for it

        self.accuracy, self.scored = last.accuracy, last.scored
        self.drifts, self.drifted_at = last.drifts, last.drifted_at
        self._clock, self._errors = clock, ADWIN()

    def observe(self, were_right: Iterable[bool]) -> None:
        for right in were_right:
            self.scored += 1
            accuracy, before = self.accuracy or 0.0, self._errors.estimation
            self.accuracy = accuracy + (right - accuracy) / min(self.scored, WINDOW)
            self._errors.update(0 if right else 1)
            # ADWIN also reports a fall in the error, which is just learning.
            if self._errors.drift_detected and self._errors.estimation >= before + LEAST_RISE:
                self.drifts, self.drifted_at = self.drifts + 1, self._clock()
