"""Small cases of the faults that NLU engines are prone to. Run through `benchmarks.accuracy`."""

from collections.abc import Iterator
from typing import Any

import msgspec

from benchmarks import corpora
from benchmarks.figures import Figure, Options
from benchmarks.scoring import percent
from sluice.engine.evaluation import protocols
from sluice.engine.schema.results import Result
from sluice.engine.schema.validation import read_message, read_request

OVER_HALF = 50.1  # per cent


def probes(options: Options) -> Iterator[Figure]:
    lines = (corpora.FOLDER.parent / "probes.jsonl").read_bytes().splitlines()
    kinds = [msgspec.json.decode(line) for line in lines if line.strip()]
    passed = {kind["kind"]: _try(kind) for kind in kinds}
    yield _share("All probes", [hit for hits in passed.values() for hit in hits], 90)
    for name, hits in passed.items():
        yield _share(name, hits, OVER_HALF)


def passes(probe: dict[str, Any], result: Result) -> bool:
    if (result.intent and result.intent.name) != probe["intent"]:
        return False
    found = sorted([slot.slot, slot.value] for slot in result.slots)
    return "slots" not in probe or found == sorted(probe["slots"])


def _try(kind: dict[str, Any]) -> list[bool]:
    parser = protocols.train([read_message(message) for message in kind["learn"]])
    return [passes(probe, parser.parse(read_request(probe["request"]))) for probe in kind["probes"]]


def _share(name: str, hits: list[bool], target: float) -> Figure:
    return percent(name, sum(hits) / len(hits), target, f"{sum(hits)} of {len(hits)}")
