"""Progress and errors, for people, on standard error."""

import logging
import sys

from sluice.connectors.cli.terminal import printable


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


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
