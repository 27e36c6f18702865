"""Vowpal Wabbit: one pass of one-against-all over words and word pairs. It finds no slots."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from vowpalwabbit import Workspace

# These two characters are syntax in its input format.
_PLAIN = str.maketrans(":|", "  ")


def train(rows: list[dict[str, Any]], folder: Path) -> None:
    intents = sorted({row["intent"] for row in rows})
    numbers = {intent: number for number, intent in enumerate(intents, 1)}
    model = Workspace(oaa=len(intents), ngram=2, loss_function="logistic", quiet=True)
    for row in rows:
        model.learn(f"{numbers[row['intent']]} {_features(row['text'])}")
    model.save(folder / "model.vw")
    (folder / "intents.json").write_text(json.dumps(intents))


def load(folder: Path) -> Callable[[str], str]:
    intents = json.loads((folder / "intents.json").read_text())
    model = Workspace(arg_list=["-i", str(folder / "model.vw"), "--testonly", "--quiet"])
    return lambda text: intents[model.predict(_features(text)) - 1]


def frame(intent: str) -> tuple[str, list[Any]]:
    return intent, []


def _features(text: str) -> str:
    return f"| {text.lower().translate(_PLAIN)}"
