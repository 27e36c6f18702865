"""What a rebuild fits, because it cannot be learnt online: the CRFs, and when to abstain."""

import random
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import msgspec

from sluice.engine.abstention.threshold import Threshold, fit_threshold
from sluice.engine.pipeline.model import DEFAULT_LANGUAGE, Fitted, Model
from sluice.engine.pipeline.parameters import DEFAULTS
from sluice.engine.schema.messages import Change, Example, ValueChange, heard_texts, language_of
from sluice.engine.slots.crf.train import train_crfs
from sluice.engine.training.online import Learner

FOLDS = 5
FEWEST_TEXTS = 40  # with fewer, the share that may be abstained on is not even two texts
SAMPLED_TEXTS = 2500  # enough to place the threshold
MOST_LEARNT = 3500  # examples, over all folds: bounds what this adds to a rebuild


def fit(
    changes: Iterable[Change],
    *,
    features: Literal["full", "paper"] = "full",
    scratch: Path | None = None,
) -> Fitted:
    """Fit on the held changes, in journal order. Temporary files go under `scratch`."""
    held = list(changes)
    model = Model(language=language_of(held) or DEFAULT_LANGUAGE)
    gazetteer, as_in_paper = model.gazetteer, features == "paper"
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        crf = train_crfs(
            held, gazetteer, DEFAULTS.slots, Path(folder, "crf"), as_in_paper=as_in_paper
        )
    return Fitted(crf, _threshold(held, model.language))


def _threshold(changes: list[Change], language: str | None) -> Threshold:
    """Cross-validate on a sample of the distinct texts that have an intent."""
    distinct = {
        heard_texts(change)[0]: change
        for change in changes
        if isinstance(change, Example) and change.intent is not None
    }
    if len(distinct) < FEWEST_TEXTS:
        return Threshold()
    texts = random.Random(0).sample(sorted(distinct), min(len(distinct), SAMPLED_TEXTS))
    examples = [msgspec.structs.replace(distinct[text], acts=None, pin=False) for text in texts]
    values = [change for change in changes if isinstance(change, ValueChange)]
    scores: list[float] = []
    for fold in range(FOLDS):
        learner = Learner(Model(language=language))
        for change in values + [row for at, row in enumerate(examples) if at % FOLDS != fold]:
            learner.apply(change, 0)
        scores += (learner.parser.scope_score(row.as_request()) for row in examples[fold::FOLDS])
        if (fold + 2) * (len(examples) - len(examples) // FOLDS) > MOST_LEARNT:
            break
    return fit_threshold(scores)
