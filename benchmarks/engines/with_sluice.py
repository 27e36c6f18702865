"""Sluice, through `Snapshot.parse(request).to_dict()`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from sluice.engine import Snapshot


def load(folder: Path) -> Callable[[Any], Any]:
    snapshot = Snapshot.load(folder / "model.sluice")
    return lambda request: snapshot.parse(request).to_dict()


def frame(answer: Any) -> tuple[str | None, list[Any]]:
    intent = answer["intents"][0]["name"] if answer["intents"] else None
    return intent, [(slot["slot"], slot["start"], slot["end"]) for slot in answer["slots"]]
