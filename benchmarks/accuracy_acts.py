"""Dialogue acts: DSTC2 and the Czech seed sentences. Run them through `benchmarks.accuracy`."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from benchmarks import corpora, meter, workloads
from benchmarks.figures import Figure, Options
from benchmarks.scoring import (
    calibration_error,
    from_rows,
    percent,
    report,
    scored,
    trained,
    whole_corpus,
)
from benchmarks.workloads import Workload
from sluice.engine.evaluation import protocols
from sluice.engine.evaluation.report import Section
from sluice.engine.evaluation.scorecard import as_heard, score
from sluice.engine.schema.dialogue_acts import read_item
from sluice.engine.schema.messages import Example
from sluice.engine.schema.results import ActScore, Result


def dstc2(corpus: str, target: float, options: Options) -> Iterator[Figure]:
    workload = Workload(corpus, shuffled=False)
    yield _item_f1("Item F1", scored(workload, options).items, target)
    unseen = protocols.unseen(workload.changes(options), workload.test(options))
    items = report(trained(workload, options), unseen).items
    yield _item_f1("Item F1 where the transcript is not in training", items)


def deployed_parser(options: Options) -> Iterator[Figure]:
    """What the system that took the calls answered, scored in the same way."""
    split = "dev" if options.dev else "test"
    results = [
        Result(None, 0, "", None, [], [], [ActScore(act, 1.0) for act in set(row["baseline"])])
        for row in corpora.rows("dstc2", split)
    ]
    yield _item_f1(
        "Item F1", score(zip(corpora.examples("dstc2", split), results, strict=True)).items
    )


def calibration(options: Options) -> Iterator[Figure]:
    for workload in (Workload("dstc2", 800), workloads.DSTC2):
        items, source = scored(workload, options).items, from_rows(workload.size)
        yield _item_f1(f"Item F1 {source}", items)
        yield calibration_error(f"Items {source}", items)


def main_job(options: Options) -> Iterator[Figure]:
    """One stream through `sluice run`: the gazetteer, the labelled turns, then the requests."""
    test = workloads.DSTC2.test(options)
    stream = [*workloads.DSTC2.changes(options), *map(as_heard, test)]
    source, folder = workloads.write("dstc2.jsonl", stream), workloads.scratch()
    sink = folder / "results.jsonl"
    cost = meter.run(*meter.SLUICE, "run", source, "--state", folder / "state", "--out", sink)
    results = msgspec.json.Decoder(Result).decode_lines(sink.read_bytes())
    if [result.id for result in results] != [example.id for example in test]:
        raise RuntimeError("sluice run did not answer each request once and in order")
    yield _item_f1("Item F1", score(zip(test, results, strict=True)).items, 88.5)
    yield Figure("The whole run", cost.seconds, "s", note=f"{len(stream):,} messages")


def hidden_foods(options: Options) -> Iterator[Figure]:
    """Transcripts only, no gazetteer, and no training turn that names a third of the foods."""
    foods = sorted(
        food for change in corpora.values("dstc2") for food in change.values.get("food", ())
    )
    hidden = set(corpora.first(foods, len(foods) // 3))

    def labelled_with_one(turn: Example) -> bool:
        return any(
            item.slot == "food" and item.value in hidden for item in map(read_item, turn.acts)
        )

    def says_one(turn: Example) -> bool:
        return any(f" {food} " in f" {turn.text} " for food in hidden)

    train, test = (
        [replace(turn, nbest=None) for turn in turns]
        for turns in corpora.train_and_test("dstc2", dev=options.dev)
    )
    train = [turn for turn in train if not labelled_with_one(turn) and not says_one(turn)]
    parser = protocols.train(train[: options.rows])
    items = report(parser, list(filter(labelled_with_one, test))).items
    yield _item_f1(f"Item F1 on turns that name one of {len(hidden)} hidden foods", items, 85)


def alex(options: Options) -> Iterator[Figure]:
    changes = [*corpora.values("alex-pti-cs"), *whole_corpus("alex-pti-cs", options)]
    folds = protocols.folds(changes, options.folds, seed=int(options.dev))
    yield _item_f1(f"Item F1, {len(folds)} folds", score(protocols.held_out(folds)).items)


def _item_f1(name: str, items: Section, target: float | None = None) -> Figure:
    note = f"precision {items.precision:.1%}, recall {items.recall:.1%}, {items.examples:,} turns"
    return percent(name, items.f1, target, note)
