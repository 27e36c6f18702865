"""What a rebuild fits, because it cannot be learnt online: the CRFs, and the bar for abstaining."""

import random
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import msgspec

from sluice.engine.learner import Learner
from sluice.engine.messages import Change, Example, ValueChange
from sluice.engine.models import Fitted
from sluice.engine.slots.training import train_crfs
from sluice.engine.speech import heard_texts
from sluice.engine.tables import Document
from sluice.engine.weights import DEFAULT

ABSTAINED_SHARE = 0.03  # of held-out examples; the full model knows more, and abstains on fewer
HIGHEST_BAR = 3.5  # examples made from templates are so alike that no real speech would pass
FOLDS = 5
FEWEST_TEXTS, MOST_TEXTS = 40, 2500
SCORES_WANTED = 800


def fit(
    changes: Iterable[Change],
    *,
    features: Literal["full", "paper"] = "full",
    scratch: Path | None = None,
) -> Document:
    """Fit on the held changes, in journal order. Temporary files go under `scratch`."""
    held = list(changes)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        crf = train_crfs(held, Path(folder, "crf"), as_in_paper=features == "paper")
    return Fitted(crf, _scope_bar(held)).dump()


def _scope_bar(changes: list[Change]) -> float:
    """The scope score that nearly all examples reach when they are held out.

    How alike the speech of one assistant is varies too much between assistants for one bar.
    """
    distinct = {
        heard_texts(change)[0]: change
        for change in changes
        if isinstance(change, Example) and change.intent is not None
    }
    if len(distinct) < FEWEST_TEXTS:
        return DEFAULT.lowest_bar
    texts = random.Random(0).sample(sorted(distinct), min(len(distinct), MOST_TEXTS))
    examples = [msgspec.structs.replace(distinct[text], acts=None, pin=False) for text in texts]
    values = [change for change in changes if isinstance(change, ValueChange)]
    scores: list[float] = []
    for fold in range(FOLDS):
        learner = Learner()
        for change in values + [row for at, row in enumerate(examples) if at % FOLDS != fold]:
            learner.apply(change, 0)
        scores += (learner.parser.scope_score(row.as_request()) for row in examples[fold::FOLDS])
        if len(scores) >= SCORES_WANTED:
            break
    bar = sorted(scores)[int(ABSTAINED_SHARE * len(scores))]
    return min(max(bar, DEFAULT.lowest_bar - 1), HIGHEST_BAR)
