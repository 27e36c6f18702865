"""What a rebuild fits, because it cannot be learnt online: the CRFs, and the bar for abstaining."""

import random
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import msgspec

from sluice.engine.abstention.threshold import UNFITTED, Bar, fit_bar
from sluice.engine.features.utterance import heard_texts
from sluice.engine.numeric.tables import Document
from sluice.engine.pipeline.model import Fitted
from sluice.engine.schema.messages import Change, Example, ValueChange
from sluice.engine.slots.crf.train import train_crfs
from sluice.engine.training.online import Learner

FOLDS = 5
FEWEST_TEXTS, MOST_TEXTS = 40, 2500
MOST_LEARNT = 3500  # examples, over all folds: bounds what this adds to a rebuild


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


def _scope_bar(changes: list[Change]) -> Bar:
    """Cross-validate on a sample of the distinct texts that have an intent."""
    distinct = {
        heard_texts(change)[0]: change
        for change in changes
        if isinstance(change, Example) and change.intent is not None
    }
    if len(distinct) < FEWEST_TEXTS:
        return UNFITTED
    texts = random.Random(0).sample(sorted(distinct), min(len(distinct), MOST_TEXTS))
    examples = [msgspec.structs.replace(distinct[text], acts=None, pin=False) for text in texts]
    values = [change for change in changes if isinstance(change, ValueChange)]
    scores: list[float] = []
    for fold in range(FOLDS):
        learner = Learner()
        for change in values + [row for at, row in enumerate(examples) if at % FOLDS != fold]:
            learner.apply(change, 0)
        scores += (learner.parser.scope_score(row.as_request()) for row in examples[fold::FOLDS])
        if (fold + 2) * (len(examples) - len(examples) // FOLDS) > MOST_LEARNT:
            break
    return fit_bar(scores)
