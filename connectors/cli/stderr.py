"""Progress and errors, for people, on standard error."""

import logging
import re
import sys
from collections.abc import Mapping

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
EFFECTS = {
    "answered": ("request", "answered"),
    "learnt": ("example", "learnt"),
    "replaced": ("example", "relabelled"),
    "retracted": ("example", "retracted"),
    "values": ("value change", "applied"),
    "settings": ("settings change", "applied"),
    "kept": ("amendment", "kept"),
    "unchanged": ("row", "unchanged"),
    "skipped": ("row", "skipped"),
    "rejected": ("row", "rejected"),
}


def printable(text: str) -> str:
    """The text with control characters spelt out, so that it cannot drive the terminal."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def summary(tally: Mapping[str, int], phrases: Mapping[str, tuple[str, str]]) -> str:
    """Such as "3 examples learnt, 1 row rejected", leaving out what did not happen."""
    return ", ".join(
        f"{counted(tally[key], noun)} {verb}"
        for key, (noun, verb) in phrases.items()
        if tally.get(key)
    )


class _Sayer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        say(prefix + record.getMessage())


def show_logs() -> None:
    """Show what any `sluice.*` logger says at INFO or above."""
    logger = logging.getLogger("sluice")
    logger.handlers = [_Sayer()]
    logger.setLevel(logging.INFO)
    logger.propagate = False
