"""Telling a person what became of a stream's messages."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from sluice.connectors.cli.stderr import counted, say

if TYPE_CHECKING:
    from sluice.engine.schema.errors import MessageError
    from sluice.engine.streaming.protocols import Record

EFFECTS = {
    "answered": ("request", "answered"),
    "learnt": ("example", "learnt"),
    "replaced": ("example", "relabelled"),
    "retracted": ("example", "retracted"),
    "values": ("value change", "applied"),
    "kept": ("amendment", "kept"),
    "unchanged": ("row", "unchanged"),
    "skipped": ("row", "skipped"),
    "rejected": ("row", "rejected"),
}


class Complaints:
    """Names each bad message on standard error."""

    def add(self, record: "Record", error: "MessageError") -> None:
        say(f"{record.place}: {error}")

    def flush(self) -> None:
        """Each is said as it comes."""


def summary(tally: Mapping[str, int], phrases: Mapping[str, tuple[str, str]]) -> str:
    """Such as "3 examples learnt, 1 row rejected", leaving out what did not happen."""
    return ", ".join(
        f"{counted(tally[key], noun)} {verb}"
        for key, (noun, verb) in phrases.items()
        if tally.get(key)
    )
