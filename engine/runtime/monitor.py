"""Running accuracy and drift, from parsing each example before it is learnt."""

from collections.abc import Callable

from river.drift import ADWIN

from sluice.engine.evaluation.scorecard import ITEM_THRESHOLD, slot_guesses
from sluice.engine.schema.messages import Example
from sluice.engine.schema.results import Result
from sluice.engine.storage.status import Status

WINDOW = 500  # Accuracy is a plain mean up to this many examples, and then fades at this rate.
LEAST_RISE = 0.05  # in the error rate, to count as drift


class Monitor:
    """Writes what it sees into a status."""

    def __init__(self, status: Status, clock: Callable[[], float]) -> None:
        self._status = status
        self._clock = clock
        self._errors = ADWIN()

    def observe(self, right: bool) -> None:
        status = self._status
        status.scored += 1
        accuracy = status.accuracy or 0.0
        status.accuracy = accuracy + (right - accuracy) / min(status.scored, WINDOW)
        before = self._errors.estimation
        self._errors.update(0 if right else 1)
        # ADWIN also reports a fall in the error, which is just learning.
        if self._errors.drift_detected and self._errors.estimation >= before + LEAST_RISE:
            status.drifts += 1
            status.drifted_at = self._clock()


def is_right(example: Example, result: Result) -> bool:
    """Whether the answer agrees with every label that the example gives."""
    intent = result.intent and result.intent.name
    if (example.out_of_scope or example.intent is not None) and intent != example.intent:
        return False
    if example.acts is not None:
        decided = {item.act for item in result.acts if item.p >= ITEM_THRESHOLD}
        if decided != set(example.acts):
            return False
    if example.slots is None:
        return True
    rights = [guess.right for guess in slot_guesses(example, result)]
    return len(rights) == len(example.slots) and all(rights)
