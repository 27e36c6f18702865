"""The public corpora as typed messages. docs/benchmarks.md lists them and their sources.

They are read from the folder in SLUICE_CORPORA, by default ../shared/data beside the checkout.
`python -m benchmarks.corpora` lists what is there.
"""

import gzip
import os
import random
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from sluice.engine.schema.messages import Example, ValueChange
from sluice.engine.schema.validation import read_message

CHECKOUT = Path(__file__).resolve().parents[1]
FOLDER = Path(os.environ.get("SLUICE_CORPORA") or CHECKOUT.parent / "shared" / "data")
MISSING = f"no corpora in {FOLDER}; set SLUICE_CORPORA to their folder (see docs/benchmarks.md)"

# Where a corpus has no dev split, this share of its training rows stands in for one.
HELD_OUT_SHARE = 0.1

Row = TypeVar("Row")


def available() -> bool:
    return FOLDER.is_dir()


def path(corpus: str, split: str) -> Path:
    return FOLDER / corpus / f"{split}.jsonl.gz"


def rows(corpus: str, split: str) -> list[dict[str, Any]]:
    """A split as plain data, with the keys that messages drop, such as DSTC2's `baseline`."""
    with gzip.open(path(corpus, split)) as lines:
        return [msgspec.json.decode(line) for line in lines]


@cache
def examples(corpus: str, split: str) -> tuple[Example, ...]:
    """A split in the order of its file."""
    return _typed(rows(corpus, split), Example)


@cache
def values(corpus: str) -> tuple[ValueChange, ...]:
    """The corpus's gazetteer, empty if it has none."""
    file = FOLDER / corpus / "values.jsonl"
    lines = file.read_bytes().splitlines() if file.exists() else []
    return _typed(map(msgspec.json.decode, lines), ValueChange)


def first(rows: Iterable[Row], count: int | None = None) -> list[Row]:
    """The first `count` rows, or all of them, after `random.Random(0).shuffle`."""
    shuffled = list(rows)
    random.Random(0).shuffle(shuffled)
    return shuffled[:count]


def train_and_test(corpus: str, *, dev: bool) -> tuple[list[Example], list[Example]]:
    """Rows to learn, in file order, and rows to score. With `dev`, no test split is opened."""
    # xSID has no training split in these languages, so its dev split is learnt.
    learnt = "train" if path(corpus, "train").exists() else "dev"
    train = examples(corpus, learnt)
    if not dev:
        return list(train), list(examples(corpus, "test"))
    if learnt == "train" and path(corpus, "dev").exists():
        return list(train), list(examples(corpus, "dev"))
    held_out = set(first(range(len(train)))[-round(len(train) * HELD_OUT_SHARE) :])
    return (
        [row for index, row in enumerate(train) if index not in held_out],
        [row for index, row in enumerate(train) if index in held_out],
    )


def _typed(rows: Iterable[dict[str, Any]], kind: type[Row]) -> tuple[Row, ...]:
    messages = []
    for row in rows:
        message = read_message(row)
        if not isinstance(message, kind):
            raise ValueError(f"expected every row to be of type {kind.__name__}, but got {row}")
        messages.append(message)
    return tuple(messages)


if __name__ == "__main__":
    if not available():
        raise SystemExit(MISSING)
    for file in sorted(FOLDER.glob("*/*.jsonl.gz")):
        corpus, split = file.parent.name, file.name.removesuffix(".jsonl.gz")
        print(f"{corpus:15} {split:11} {len(examples(corpus, split)):7,}")
