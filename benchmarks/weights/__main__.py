"""`python -m benchmarks.weights` prints fitted weights, and what each feature adds."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.weights import cuts, trials
from sluice.engine.abstention.features import ScopeFeatures
from sluice.engine.pipeline.parameters import CalibrationFeatures
from sluice.engine.slots.rerank_features import COLUMN

NOT_FITTED = ("known", "borrowed", "barred", "stranded")
RIDGE = 1e-4
ON_TOPIC_WEIGHT = 5.0  # a wrong abstention costs more than a missed one


class Choices:
    """One trial's choices as flat arrays, for a conditional logit model."""

    def __init__(self, choices):
        self.features = np.concatenate([c.features - c.features[0] for c in choices])
        self.right = np.concatenate([c.right for c in choices])
        sizes = [len(c.right) for c in choices]
        self.starts = np.cumsum([0, *sizes[:-1]])
        self.owner = np.repeat(np.arange(len(sizes)), sizes)

    def _each(self, reduction, values):
        return reduction.reduceat(values, self.starts)[self.owner]

    def probabilities(self, columns, weights):
        scores = self.features[:, columns] @ weights
        odds = np.exp(scores - self._each(np.maximum, scores))
        return odds / self._each(np.add, odds)

    def loss(self, columns, weights):
        """And its gradient. A small trial counts for less, but not in proportion."""
        p, scale = self.probabilities(columns, weights), (1000 * len(self.starts)) ** -0.5
        errors = (p - self.right) * self._each(np.maximum, self.right)
        return -scale * np.log(p[self.right] + 1e-300).sum(), scale * errors @ self.features[
            :, columns
        ]

    def accuracy(self, columns, weights):
        p = self.probabilities(columns, weights)
        best = p == self._each(np.maximum, p)
        return 100 * (best * self.right / self._each(np.add, 1.0 * best)).sum() / len(self.starts)


def fit_choices(sets, columns):
    def loss(weights):
        losses, gradients = zip(*(s.loss(columns, weights) for s in sets), strict=True)
        ridge = RIDGE * weights
        return np.mean(losses) + ridge @ weights, np.mean(gradients, axis=0) + 2 * ridge

    found = minimize(loss, np.zeros(len(columns)), jac=True, options={"gtol": 1e-4})
    return found.x, found.fun, np.mean([s.accuracy(columns, found.x) for s in sets])


def report_choices(title, sets, named):
    """Each part's worth is what is lost when the rest are fitted again without its columns."""
    weights, loss, accuracy = fit_choices(sets, np.ravel(list(named.values())))
    print(f"\n{title}: {accuracy:.2f}% right, mean over trials\n")
    print("| Feature | Weights | Points it adds | Log loss it saves |\n|---|---|---|---|")
    for name, own in zip(named, weights.reshape(len(named), -1), strict=True):
        rest = np.ravel([columns for other, columns in named.items() if other != name])
        _, worse, less = fit_choices(sets, rest)
        listed = ", ".join(f"{weight:.3f}" for weight in own)
        print(f"| {name} | {listed} | {accuracy - less:.2f} | {worse - loss:.4f} |")


def by_maturity(trial):
    """Each feature twice: for the weight with an immature CRF, and with a mature one."""
    choices = Choices(trial.candidates)
    choices.features = np.kron([1 - trial.maturity, trial.maturity], choices.features)
    return choices


def fit_scope(found):
    """A logistic regression with an intercept for each trial, as each fits its own threshold."""
    pairs = [(t.on_topic, t.off_topic) for t in found if len(t.off_topic)]
    size = pairs[0][0].shape[1]

    def loss(x):
        return sum(
            ON_TOPIC_WEIGHT * np.logaddexp(0, -(on @ x[:size] + bias)).mean()
            + np.logaddexp(0, off @ x[:size] + bias).mean()
            for (on, off), bias in zip(pairs, x[size:], strict=True)
        )

    return minimize(loss, np.zeros(size + len(pairs))).x[:size]


def fit_slot_probability(found):
    tables = [np.array(trial.slots) for trial in found]

    def loss(weights):
        total = 0.0
        for table in tables:
            p = np.minimum(table[:, 1], expit(table[:, 2:] @ weights))
            total -= np.log(np.where(table[:, 0], p, 1 - p) + 1e-12).sum() / len(p) ** 0.5
        return total

    return minimize(loss, [-0.5, 0.8, 0.0, 0.0, 0.0], method="Nelder-Mead").x


def main():
    jobs = [(corpus, size) for corpus, sizes in trials.SIZES.items() for size in sizes]
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        before, after = zip(*pool.map(trials.run, *zip(*jobs, strict=True)), strict=True)
        jobs = [(corpus, size) for corpus, sizes in cuts.SIZES.items() for size in sizes]
        joints = list(pool.map(cuts.trial, *zip(*jobs, strict=True)))
    kinds = {kind: at for kind, at in COLUMN._asdict().items() if kind not in NOT_FITTED}
    twice = {kind: (column, column + len(COLUMN)) for kind, column in kinds.items()}
    report_choices("Slots, with a CRF", [by_maturity(t) for t in after], twice)
    report_choices("Slots, before any CRF", [Choices(t.candidates) for t in before], kinds)
    intents = [Choices(t.intents) for t in after if t.intents]
    report_choices("Intents", intents, {"logit": 0, "likelihood": 1, "known values": 2})
    print(f"\n{ScopeFeatures(*fit_scope(after).round(2).tolist())}")
    print(CalibrationFeatures(*fit_slot_probability(after).round(2).tolist()))
    print(cuts.fit(joints))
    return before, after


if __name__ == "__main__":
    main()
