"""The rows that the benchmarks learn and parse, and each engine's model of them."""

import tempfile
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from benchmarks import corpora
from benchmarks.engines import harness
from benchmarks.engines.harness import SLUICE, Contender, Model
from benchmarks.figures import Options
from benchmarks.meter import Cost
from sluice.engine.evaluation.scorecard import as_heard
from sluice.engine.schema.messages import Change, Example, Request, to_wire


class Workload(NamedTuple):
    corpus: str
    size: int | None = None  # of the training rows
    shuffled: bool = True

    @property
    def name(self) -> str:
        return self.corpus if self.size is None else f"{self.corpus}-{self.size}"

    def changes(self, options: Options) -> list[Change]:
        train, _ = corpora.train_and_test(self.corpus, dev=options.dev)
        train = corpora.first(train) if self.shuffled else train
        return [*corpora.values(self.corpus), *train[: self.size][: options.rows]]

    def test(self, options: Options) -> list[Example]:
        _, test = corpora.train_and_test(self.corpus, dev=options.dev)
        return corpora.first(test, options.rows)

    def requests(self, options: Options) -> list[str | dict[str, Any]]:
        """Bare texts, which every engine takes, unless a row has an N-best list."""
        return [
            to_wire(row) if row.nbest else row.text for row in map(as_heard, self.test(options))
        ]


SNIPS = Workload("snips")
DSTC2 = Workload("dstc2", shuffled=False)  # a stream, in call order


@cache
def model(engine: Contender, workload: Workload, options: Options) -> Model:
    """Sluice is trained afresh in each run; a peer only if it must be, or with --retrain."""
    rows = write(f"{workload.name}.jsonl", workload.changes(options))
    if engine == SLUICE:
        start_up_cost()
        return harness.train_sluice(rows, scratch())
    return harness.train_peer(engine, rows, retrain=options.retrain)


@cache
def start_up_cost() -> Cost:
    """The least cost of learning two examples. The first try also compiles the kernels."""
    rows = write("two.jsonl", SNIPS._replace(size=2).changes(Options(dev=True)))
    return min(harness.train_sluice(rows, scratch()).cost for _ in range(3))


def snapshot_file(workload: Workload, options: Options) -> Path:
    return model(SLUICE, workload, options).folder / "model.sluice"


def write(name: str, messages: Iterable[Change | Request]) -> Path:
    """The messages as a temporary JSON Lines file."""
    path = scratch() / name
    with path.open("wb") as file:
        file.writelines(msgspec.json.encode(to_wire(message)) + b"\n" for message in messages)
    return path


def scratch() -> Path:
    """A new empty folder, removed when this process exits."""
    return Path(tempfile.mkdtemp(dir=_temporary_root().name))


@cache
def _temporary_root() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="sluice-bench-")
