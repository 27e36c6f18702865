"""The work of `sluice eval`: read the files, then score them in one of four ways."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from sluice.connectors.cli.eval import tables
from sluice.connectors.cli.open_model import open_replica, warn_if_compiling
from sluice.connectors.cli.stderr import counted, say
from sluice.connectors.formats import detect, read_dataset, read_records
from sluice.engine.evaluation import protocols
from sluice.engine.evaluation.protocols import Answer, Split, Trial, Variant, examples_of
from sluice.engine.evaluation.report import CurvePoint
from sluice.engine.evaluation.robustness import Robustness
from sluice.engine.evaluation.scorecard import is_right, score
from sluice.engine.runtime.settle import settle
from sluice.engine.schema.messages import Change, Request, to_wire
from sluice.engine.streaming.protocols import Record
from sluice.state.errors import SluiceError


class Scores:
    def __init__(self, method: str, trials: Iterable[Trial], robustness: Robustness | None):
        self.method = method
        self.curve: Sequence[CurvePoint] = ()
        self.answers: list[Answer] = []
        for trial in trials:
            self.answers += protocols.answer(*trial)
            if robustness:
                robustness.add(*trial)
        self._report = score(self.answers)
        self._noisy = robustness.reports() if robustness else {}

    def show(self, *, as_json: bool) -> None:
        if as_json or not sys.stdout.isatty():
            document = {"method": self.method, **msgspec.to_builtins(self._report)}
            if self.curve:
                document["curve"] = self.curve
            if self._noisy:
                document["robustness"] = {
                    "plain": {"changed": 0, "scores": self._report.headlines()},
                    **{
                        kind: {"changed": noisy.changed, "scores": noisy.report.headlines()}
                        for kind, noisy in self._noisy.items()
                    },
                }
            sys.stdout.buffer.write(msgspec.json.encode(document) + b"\n")
        else:
            tables.show(self._report, self.method)
            if self._noisy:
                tables.show_robustness(self._report, self._noisy)

    def write_mistakes(self, path: Path) -> None:
        """Each line is still an example, so it can be mended and learnt."""
        mistakes = (answer for answer in self.answers if not is_right(*answer))
        rows = [{**to_wire(example), "result": result} for example, result in mistakes]
        path.write_bytes(msgspec.json.Encoder().encode_lines(rows))


@dataclass
class Evaluation:
    variant: Variant
    format: str | None
    seed: int
    unseen: bool
    wants_curve: bool
    wants_robustness: bool
    rejected: int = 0

    def held_out(self, train: Sequence[Path], test: Sequence[Path]) -> Scores:
        split = self._read(train), examples_of(self._read(test))
        return self._score("held-out", [split])

    def cross_validate(self, files: Sequence[Path], folds: int) -> Scores:
        changes = self._read(files)
        if (count := len(examples_of(changes))) < folds:
            raise SluiceError(
                f"{counted(count, 'example')} cannot fill {folds} folds; "
                "give more examples, fewer --folds, or --stream"
            )
        return self._score(f"{folds}-fold", protocols.folds(changes, folds, self.seed))

    def parse_then_learn(self, files: Sequence[Path]) -> Scores:
        changes = self._read(files)
        warn_if_compiling()
        say(f"Parsing, then learning, {counted(len(examples_of(changes)), 'example')}")
        scores = self._run("parse-then-learn", protocols.trials_of_stream(changes, self.variant))
        if self.wants_curve:
            scores.curve = protocols.curve_of_stream(scores.answers)
        return scores

    def saved_model(self, model: str, files: Sequence[Path]) -> Scores:
        examples = examples_of(self._read(files))
        with open_replica(model, follow=False) as replica:
            parser = self.variant.rank(replica.snapshot().parser)
        return self._run("saved model", [(parser, examples)])

    def _score(self, method: str, splits: list[Split]) -> Scores:
        novel: list[Split] = [(train, protocols.unseen(train, test)) for train, test in splits]
        total, new = (sum(len(test) for _, test in each) for each in (splits, novel))
        if self.unseen:
            if not new:
                raise SluiceError("every test example's words were learnt too; drop --unseen")
            splits = novel
        elif new < total:
            say(f"{total - new:,} of {total:,} test examples are also in training; see --unseen")
        warn_if_compiling()
        say(f"Training {counted(len(splits), 'model')}")
        scores = self._run(method, protocols.trials_of_splits(splits, self.variant))
        if self.wants_curve:
            say("Training smaller models for the learning curve")
            answers = scores.answers
            scores.curve = protocols.curve_of_splits(splits, answers, self.variant, self.seed)
        return scores

    def _run(self, method: str, trials: Iterable[Trial]) -> Scores:
        return Scores(method, trials, Robustness(self.seed) if self.wants_robustness else None)

    def _read(self, files: Sequence[Path]) -> list[Change]:
        records = list(self._scoped(files))
        changes, faults = settle(records)
        self.rejected += len(faults)
        for place, error in faults:
            say(f"{place}: {error}")
        if not examples_of(changes):
            remedy = 'give rows an "intent", "slots", "acts" or "out_of_scope"'
            raise SluiceError(
                f"{', '.join(map(str, files))}: no usable labelled example; "
                + ("mend the rows named above" if self.rejected else remedy)
            )
        if unlabelled := sum(isinstance(record.message, Request) for _, record in records):
            say(f"Found {counted(unlabelled, 'unlabelled row')}, which cannot be scored")
        return changes

    def _scoped(self, files: Sequence[Path]) -> Iterator[tuple[str, Record]]:
        """As in `sluice learn`, streams share their ids, and a dataset has its own."""
        for path in files:
            if (format := detect(path, self.format)) == "jsonl":
                yield from (("", record) for record in read_records(path, format))
            else:
                yield from ((str(path), record) for record in read_dataset(path, format).records)
