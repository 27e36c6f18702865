"""Two tools for threads: a fair lock, and a periodic call."""

import logging
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress

from sluice.engine.runtime.schedule import rest_after

log = logging.getLogger(__name__)


class FairLock:
    """A thread that releases a plain lock and at once asks again nearly always wins it, so a
    long batch would starve every parse. Here a waiter holds the turnstile, and so goes next.
    """

    def __init__(self) -> None:
        self._turnstile = threading.Lock()
        # Unlike a plain lock, this knows its owner, which makes `__enter__` safe to interrupt.
        self._lock = threading.RLock()
        self.owner: int | None = None

    def __enter__(self) -> None:
        if self.owner == threading.get_ident():
            raise RuntimeError("the engine was called again from within one of its own calls")
        try:
            with self._turnstile:
                self._lock.acquire()
            self.owner = threading.get_ident()
        except BaseException:
            with suppress(RuntimeError):
                self._lock.release()
            raise

    def __exit__(self, *exception: object) -> None:
        self.owner = None
        self._lock.release()


class Ticker:
    """Calls a method at intervals on a thread of its own, for as long as its object is in use."""

    def __init__(
        self, method: Callable[[], object], seconds: float, *, rest: float = 0.0, pause: float = 0.0
    ) -> None:
        """After each call it rests for `rest` times the call's CPU time, if that is longer.

        After one that failed or returned a true value, it waits for at least `pause` seconds.
        """
        self._seconds, self._rest, self._pause = seconds, rest, max(pause, seconds)
        self._stopped = threading.Event()
        name, reference = f"sluice-{method.__name__.strip('_')}", weakref.WeakMethod(method)
        self._thread = threading.Thread(target=self._run, args=[reference], name=name, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _run(self, reference: Callable[[], Callable[[], object] | None]) -> None:
        wait, last_fault = self._seconds, None
        while not self._stopped.wait(wait) and (method := reference()):
            start, least = time.thread_time(), self._pause
            try:
                least, last_fault = self._pause if method() else self._seconds, None
            except Exception as error:  # such as a full disk, which may pass
                if last_fault != str(error):
                    log.warning("%s", error)
                last_fault = str(error)
            del method
            wait = rest_after(time.thread_time() - start, self._rest, least)
