"""Ctrl-C and SIGTERM, for the commands that run the loop."""

import signal
from collections.abc import Callable
from contextlib import suppress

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

    def interruptibly(self, work: Callable[[], None]) -> None:
        """Do the work, unless a stop is asked for before or meanwhile."""
        with suppress(KeyboardInterrupt):
            try:
                self.will(_interrupt)
                work()
            finally:
                self._action = lambda: None

    def _handle(self, number: int, frame: object) -> None:
        self.asked = True
        for each in _SIGNALS:
            signal.signal(each, signal.SIG_DFL)
        self._action()


def _interrupt() -> None:
    raise KeyboardInterrupt
