"""Time and memory at ten times the size, each beside the usual: all of SNIPS."""

import shutil
import statistics
from collections.abc import Iterator, Sequence
from typing import Any

from benchmarks import meter, synthetic, timing, workloads
from benchmarks.engines import harness
from benchmarks.engines.harness import SLUICE, Model
from benchmarks.figures import Figure, Options
from benchmarks.workloads import SNIPS
from sluice.engine.schema.messages import Change, Request, ValueChange

MAX_MEGABYTES = 2000
VALUES_A_MESSAGE = 10_000


def many_examples(options: Options) -> Iterator[Figure]:
    rows = synthetic.recombined(SNIPS.changes(options), _scaled(130_000, options))
    return _beside_the_usual(rows, SNIPS.requests(options), options)


def many_intents(options: Options) -> Iterator[Figure]:
    count = _scaled(1000, options)
    rows = synthetic.split_intents(SNIPS.changes(options), count)
    texts = [row.text for row in synthetic.split_intents(SNIPS.test(options), count)]
    return _beside_the_usual(rows, texts, options, parse_limit=5)


def many_values(options: Options) -> Iterator[Figure]:
    names = synthetic.place_names(_scaled(200_000, options))
    gazetteer = [
        ValueChange({"city": {name: (name,) for name in names[start : start + VALUES_A_MESSAGE]}})
        for start in range(0, len(names), VALUES_A_MESSAGE)
    ]
    rows = SNIPS.changes(options)
    bare = _learn([*gazetteer, *rows[:2]]).cost
    loading = bare.cpu_seconds - workloads.start_up_cost().cpu_seconds
    yield Figure(f"CPU time to take in {len(names):,} values", loading, "s")
    yield from _beside_the_usual(
        rows, SNIPS.requests(options), options, gazetteer=gazetteer, fixed_cost=bare
    )


def many_requests(options: Options) -> Iterator[Figure]:
    """Memory is flat if ten times the requests reach much the same peak."""
    usual = workloads.model(SLUICE, SNIPS, options).folder
    many = _scaled(1_000_000, options)
    sources = []
    for count in (many // 10, many):
        texts = synthetic.novel_texts(SNIPS.test(options), count)
        requests = (Request(text, id=number) for number, text in enumerate(texts))
        sources.append(workloads.write("requests.jsonl", requests))
    for flag in ("--model", "--state"):
        costs = []
        for source in sources:
            copy = shutil.copytree(usual, workloads.scratch() / "copy")
            model = copy / ("state" if flag == "--state" else "model.sluice")
            costs.append(meter.run(*meter.SLUICE, "run", source, flag, model))
        tenth, whole = costs
        name = f"`sluice run {flag}`, {many:,} requests"
        yield Figure(name, many / whole.seconds, "a second")
        yield Figure(f"{name}, peak memory", whole.peak_megabytes, "MB", at_most=MAX_MEGABYTES)
        growth = whole.peak_megabytes / tenth.peak_megabytes
        yield Figure(f"{name}, peak against a tenth of them", growth, "×", at_most=1.1)


def _beside_the_usual(
    rows: Sequence[Change],
    requests: Sequence[Any],
    options: Options,
    *,
    parse_limit: float = 2,
    gazetteer: Sequence[Change] = (),
    fixed_cost: meter.Cost | None = None,
) -> Iterator[Figure]:
    """Learning is costed without start-up, which would flatter the larger job."""
    usual, large = workloads.model(SLUICE, SNIPS, options), _learn([*gazetteer, *rows])
    start_up = workloads.start_up_cost()
    each = (large.cost.cpu_seconds - (fixed_cost or start_up).cpu_seconds) / len(rows)
    usual_each = (usual.cost.cpu_seconds - start_up.cpu_seconds) / len(SNIPS.changes(options))
    yield Figure(f"`sluice learn` on {len(rows):,} examples", large.cost.seconds, "s")
    yield Figure("CPU time an example, CRF included", each * 1e6, "µs")
    yield Figure("That against the usual", each / usual_each, "×", at_most=2)
    note = f"usually {usual.cost.peak_megabytes:,.0f} MB"
    yield Figure("Peak memory", large.cost.peak_megabytes, "MB", at_most=MAX_MEGABYTES, note=note)
    yield Figure("Snapshot file", (large.folder / "model.sluice").stat().st_size / 1e6, "MB")
    entrants = {"usual": (usual, SNIPS.requests(options)), "large": (large, requests)}
    replies = timing.parse_in_turns(entrants, options)
    usual_parse, large_parse = (statistics.median(replies[key].seconds) for key in entrants)
    yield Figure("Median parse", large_parse * 1e6, "µs")
    yield Figure("That against the usual", large_parse / usual_parse, "×", at_most=parse_limit)


def _learn(changes: Sequence[Change]) -> Model:
    return harness.train_sluice(workloads.write("rows.jsonl", changes), workloads.scratch())


def _scaled(count: int, options: Options) -> int:
    return count // 100 if options.quick else count


MEASURES = {
    "scale-examples": many_examples,
    "scale-intents": many_intents,
    "scale-values": many_values,
    "scale-requests": many_requests,
}
