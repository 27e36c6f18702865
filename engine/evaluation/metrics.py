"""Running counts behind a report: expected calibration error, and precision and recall by label."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from sluice.engine.evaluation.report import LabelScore, Section

CALIBRATION_BINS = 10  # of equal width


class Guess(NamedTuple):
    label: str
    p: float
    right: bool
    decided: bool = True  # an item under the threshold counts towards calibration only


class Comparison(NamedTuple):
    """One example's labels of one kind, and a result's guesses at them."""

    labels: Sequence[str]
    guesses: Sequence[Guess]

    @property
    def is_exact(self) -> bool:
        return [guess.right for guess in self.guesses if guess.decided] == [True] * len(self.labels)


class Tally:
    """The counts for one kind of label."""

    def __init__(self) -> None:
        self._support, self._predicted, self._right = Counter[str](), Counter[str](), Counter[str]()
        self._examples = self._exact = self._guesses = 0
        self._gaps = [0.0] * CALIBRATION_BINS  # the sum of `p`, less the right guesses

    def add(self, comparison: Comparison) -> None:
        self._examples += 1
        self._exact += comparison.is_exact
        self._guesses += len(comparison.guesses)
        self._support.update(comparison.labels)
        for label, p, right, decided in comparison.guesses:
            self._gaps[min(int(p * CALIBRATION_BINS), CALIBRATION_BINS - 1)] += p - right
            if decided:
                self._predicted[label] += 1
                self._right[label] += right

    def section(self) -> Section | None:
        if not self._examples:
            return None
        labels = {
            label: _score(self._right[label], self._predicted[label], self._support[label])
            for label in sorted(self._support | self._predicted)
        }
        overall = _score(self._right.total(), self._predicted.total(), self._support.total())
        return Section(
            accuracy=self._exact / self._examples,
            examples=self._examples,
            precision=overall.precision,
            recall=overall.recall,
            f1=overall.f1,
            macro_f1=fmean([labels[label].f1 for label in self._support] or [0.0]),
            calibration_error=sum(map(abs, self._gaps)) / self._guesses if self._guesses else None,
            labels=labels,
        )


def _score(right: int, predicted: int, support: int) -> LabelScore:
    if not right:
        return LabelScore(0.0, 0.0, 0.0, support, predicted)
    f1 = 2 * right / (predicted + support)
    return LabelScore(right / predicted, right / support, f1, support, predicted)
