"""What the accuracy measures share: trained models, and their scores as figures."""

from collections.abc import Sequence
from functools import cache

from benchmarks import corpora
from benchmarks.figures import Figure, Options
from benchmarks.workloads import Workload
from sluice.engine.evaluation import protocols
from sluice.engine.evaluation.report import Report, Section
from sluice.engine.evaluation.scorecard import score
from sluice.engine.pipeline.parser import Parser
from sluice.engine.schema.messages import Example

MAX_CALIBRATION_ERROR = 0.04


@cache
def trained(workload: Workload, options: Options) -> Parser:
    return protocols.train(workload.changes(options))


def scored(workload: Workload, options: Options) -> Report:
    return report(trained(workload, options), workload.test(options))


def report(parser: Parser, examples: Sequence[Example]) -> Report:
    return score(protocols.answer(parser, examples))


def whole_corpus(corpus: str, options: Options) -> list[Example]:
    """The shuffled rows of a corpus that has no splits, for cross-validation."""
    return corpora.first(corpora.examples(corpus, "all"), options.rows)


def percent(name: str, share: float, at_least: float | None = None, note: str = "") -> Figure:
    return Figure(name, 100 * share, "%", at_least=at_least, note=note)


def calibration_error(name: str, section: Section) -> Figure:
    return Figure(
        f"{name}, calibration error", section.calibration_error, at_most=MAX_CALIBRATION_ERROR
    )


def from_rows(size: int | None) -> str:
    return "from all rows" if size is None else f"from {size:,} rows"
