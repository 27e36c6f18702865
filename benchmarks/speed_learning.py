"""What learning costs, beside the peers and beside River used in the plain way."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations

from river.linear_model import LogisticRegression
from river.optim import SGD, AdaGrad

from benchmarks import timing, workloads
from benchmarks.engines.harness import PEERS, SLUICE, VOWPAL_WABBIT
from benchmarks.figures import Figure, Options
from benchmarks.workloads import DSTC2, SNIPS, Workload
from sluice.engine import Engine
from sluice.engine.evaluation.protocols import examples_of
from sluice.engine.schema.messages import Example, to_wire

BATCH = 250  # messages that share a commit, as those of a busy source do


def learn(options: Options) -> Iterator[Figure]:
    """CPU time of one whole process and its children, from start-up to a saved model."""
    for workload in (SNIPS, Workload("snips", 800)):
        engines = [SLUICE, *(peer for peer in PEERS if peer.name not in options.without)]
        ours, *theirs = models = [workloads.model(engine, workload, options) for engine in engines]
        for model in models:
            note = f"{model.cost.seconds:.1f} s on the clock, {model.cost.peak_megabytes:,.0f} MB"
            note += "; timed in an earlier run" if model.kept else ""
            name = f"{model.engine.title} on {workload.name}, learning CPU time"
            yield Figure(name, model.cost.cpu_seconds, "s", note=note)
        if rivals := [model.cost.cpu_seconds for model in theirs if model.engine != VOWPAL_WABBIT]:
            name = f"The fastest peer with slots against Sluice, on {workload.name}"
            target = 5 if workload == SNIPS else None
            yield Figure(name, min(rivals) / ours.cost.cpu_seconds, "×", at_least=target)


def loop(options: Options) -> Iterator[Figure]:
    changes = DSTC2.changes(options)
    turns = examples_of(changes)
    whole_command = workloads.model(SLUICE, DSTC2, options).cost.seconds
    messages = list(map(to_wire, changes))
    with Engine(workloads.scratch() / "state") as engine:
        one_by_one = timing.seconds(lambda: [engine.learn(message) for message in messages])
    with Engine(workloads.scratch() / "state") as engine:
        batches = [messages[start : start + BATCH] for start in range(0, len(messages), BATCH)]
        in_batches = timing.seconds(lambda: [engine.learn_many(batch) for batch in batches])
    # SGD is River's default and its fastest optimiser; AdaGrad is the one that Sluice uses.
    plain = {
        optimizer.__name__: len(turns)
        / timing.seconds(partial(_plain_river_loop, turns, optimizer))
        for optimizer in (SGD, AdaGrad)
    }
    for optimizer, rate in plain.items():
        yield Figure(f"A plain River loop on dstc2, with {optimizer}", rate, "examples a second")
    for name, taken in (
        (f"The loop, in batches of {BATCH}, journal included", in_batches),
        ("`Engine.learn`, with a journal commit for each", one_by_one),
        ("`sluice learn`, start-up, journal and CRF included", whole_command),
    ):
        yield Figure(name, len(turns) / taken, "examples a second")
        for optimizer, rate in plain.items():
            yield Figure(f"That against {optimizer}", len(turns) / taken / rate, "×", at_least=5)


def _plain_river_loop(turns: Sequence[Example], optimizer: type) -> None:
    """One pass of `learn_one` for every item so far, on n-grams and skip bigrams."""
    classifiers: dict[str, LogisticRegression] = {}
    for turn in turns:
        features: Counter[str] = Counter()
        for hypothesis in turn.nbest:
            words = hypothesis.text.split()
            for start, end in combinations(range(len(words) + 1), 2):
                if end - start <= 4:
                    features[" ".join(words[start:end])] += hypothesis.p
                if 3 <= end - start <= 4:
                    features[f"{words[start]} *{end - start} {words[end - 1]}"] += hypothesis.p
        for item in set(turn.acts) - classifiers.keys():
            classifiers[item] = LogisticRegression(optimizer())
        plain_dict = dict(features)
        for item, classifier in classifiers.items():
            classifier.learn_one(plain_dict, item in turn.acts)


MEASURES = {"learn": learn, "loop": loop}
