"""The same examples, answered by the same models, under each kind of noise."""

from collections.abc import Sequence

from sluice.engine.evaluation import noise
from sluice.engine.evaluation.protocols import Answer, answer
from sluice.engine.evaluation.report import NoisyReport
from sluice.engine.evaluation.scorecard import as_heard, score
from sluice.engine.pipeline.parser import Parser
from sluice.engine.schema.messages import Example


class Robustness:
    """Pools the answers of several models, such as those of the folds."""

    def __init__(self, seed: int = 0) -> None:
        self._seed = seed
        self._answers: dict[str, list[Answer]] = {name: [] for name in noise.KINDS}
        self._changed = dict.fromkeys(noise.KINDS, 0)

    def add(self, parser: Parser, examples: Sequence[Example]) -> None:
        for name, kind in noise.KINDS.items():
            noisy = [kind(example, self._seed) for example in examples]
            self._answers[name] += answer(parser, noisy)
            pairs = zip(examples, noisy, strict=True)
            self._changed[name] += sum(as_heard(old) != as_heard(new) for old, new in pairs)

    def reports(self) -> dict[str, NoisyReport]:
        return {
            name: NoisyReport(self._changed[name], score(answers))
            for name, answers in self._answers.items()
        }
