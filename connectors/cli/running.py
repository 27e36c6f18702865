"""What the commands that run the loop share: signals, and telling of bad messages."""

import gc
import signal
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from sluice.connectors.cli.console import counted, say
from sluice.connectors.models import open_replica, warn_if_compiling

if TYPE_CHECKING:
    from sluice.engine.engine import Engine
    from sluice.engine.errors import MessageError
    from sluice.engine.replica import Replica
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


def check_role(state: Path | None, model: str | None, keep_requests: timedelta | None) -> None:
    if (state is None) == (model is None):
        raise typer.BadParameter(
            "give either --state DIR, to learn, or --model MODEL, to only answer"
        )
    if model is not None and keep_requests is not None:
        raise typer.BadParameter("--keep-requests needs --state, as a replica stores nothing")


def open_answerer(
    state: Path | None, model: str | None, keep_requests: timedelta | None
) -> "Engine | Replica":
    if model is not None:
        answerer: Engine | Replica = open_replica(model)
    else:
        warn_if_compiling()
        from sluice.engine import engine

        answerer = engine.Engine(state, keep_requests=keep_requests)
    gc.freeze()  # A full collection over the libraries' objects would pause every request.
    return answerer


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
