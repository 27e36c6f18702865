"""What the commands that run the loop share: signals, and telling of bad messages."""

import signal
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from sluice.connectors.cli.console import counted, say

if TYPE_CHECKING:
    from sluice.engine.engine import Engine
    from sluice.engine.errors import MessageError
    from sluice.engine.streams import Record

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Stopper:
    """Ctrl-C or SIGTERM asks for a clean stop. A second one ends the process, which is safe too."""

    def __init__(self) -> None:
        self.asked = False
        self._action: Callable[[], None] = lambda: None
        for number in _SIGNALS:
            signal.signal(number, self._handle)

    def will(self, action: Callable[[], None]) -> None:
        """Say how to stop what happens from now on."""
        self._action = action
        if self.asked:
            action()

    def rebuild(self, engine: "Engine") -> None:
        """Rebuild, unless a stop is asked for before or meanwhile."""
        with suppress(KeyboardInterrupt):
            try:
                self.will(_interrupt)
                engine.rebuild()
            finally:
                self._action = lambda: None

    def _handle(self, number: int, frame: object) -> None:
        self.asked = True
        for each in _SIGNALS:
            signal.signal(each, signal.SIG_DFL)
        self._action()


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


def _interrupt() -> None:
    raise KeyboardInterrupt
