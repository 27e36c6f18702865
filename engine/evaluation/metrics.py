"""Running counts behind a report: shares, calibration, and precision and recall by label."""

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


class Share:
    def __init__(self) -> None:
        self.hits = 0
        self.total = 0

    def add(self, hit: bool) -> None:
        self.hits += hit
        self.total += 1

    def get(self) -> float | None:
        return self.hits / self.total if self.total else None


class Calibration:
    """Expected calibration error: the sum over bins of |Σp - right guesses|, over all guesses."""

    def __init__(self) -> None:
        self._gaps = [0.0] * CALIBRATION_BINS
        self._guesses = 0

    def add(self, p: float, right: bool) -> None:
        self._gaps[min(int(p * CALIBRATION_BINS), CALIBRATION_BINS - 1)] += p - right
        self._guesses += 1

    def error(self) -> float | None:
        return sum(map(abs, self._gaps)) / self._guesses if self._guesses else None


class Tally:
    """The counts for one kind of label."""

    def __init__(self) -> None:
        self._support: Counter[str] = Counter()
        self._predicted: Counter[str] = Counter()
        self._right: Counter[str] = Counter()
        self._exact = Share()
        self._calibration = Calibration()

    def add(self, labels: Sequence[str], guesses: Sequence[Guess]) -> bool:
        """Count one example, and say whether its labels were found with nothing else."""
        for guess in guesses:
            self._calibration.add(guess.p, guess.right)
        decided = [guess for guess in guesses if guess.decided]
        right = [guess.label for guess in decided if guess.right]
        self._support.update(labels)
        self._predicted.update(guess.label for guess in decided)
        self._right.update(right)
        exact = len(labels) == len(decided) == len(right)
        self._exact.add(exact)
        return exact

    def section(self) -> Section | None:
        accuracy = self._exact.get()
        if accuracy is None:
            return None
        labels = {
            label: _score(self._right[label], self._predicted[label], self._support[label])
            for label in sorted(self._support | self._predicted)
        }
        overall = _score(self._right.total(), self._predicted.total(), self._support.total())
        return Section(
            accuracy=accuracy,
            examples=self._exact.total,
            precision=overall.precision,
            recall=overall.recall,
            f1=overall.f1,
            macro_f1=fmean([labels[label].f1 for label in self._support] or [0.0]),
            calibration_error=self._calibration.error(),
            labels=labels,
        )


def _score(right: int, predicted: int, support: int) -> LabelScore:
    if not right:
        return LabelScore(0.0, 0.0, 0.0, support, predicted)
    f1 = 2 * right / (predicted + support)
    return LabelScore(right / predicted, right / support, f1, support, predicted)
