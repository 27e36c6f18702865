"""Two tools for threads: a fair lock, and a periodic call."""

import logging
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress

log = logging.getLogger(__name__)


class FairLock:
    """A thread that releases a plain lock and at once asks again nearly always wins it, so a
    long batch would starve every parse. Here a waiter holds the turnstile, and so goes next.
    """

    def __init__(self) -> None:
        self._turnstile = threading.Lock()
        # Unlike a plain lock, this knows its owner, which makes `__enter__` safe to interrupt.
        self._lock = threading.RLock()

    def __enter__(self) -> None:
        try:
            with self._turnstile:
                self._lock.acquire()
        except BaseException:
            with suppress(RuntimeError):
                self._lock.release()
            raise

    def __exit__(self, *exception: object) -> None:
        self._lock.release()

    def is_free(self) -> bool:
        """A hint: another thread may take it in the next instant."""
        free = self._lock.acquire(blocking=False)
        if free:
            self._lock.release()
        return free


class Ticker:
    """Calls a method at intervals on a thread of its own, for as long as its object is in use."""

    def __init__(self, method: Callable[[], None], seconds: float) -> None:
        self._stopped = threading.Event()
        self._thread = threading.Thread(
            target=self._run,
            args=(weakref.WeakMethod(method), seconds),
            name=f"sluice-{method.__name__.strip('_')}",
            daemon=True,
        )
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _run(self, reference: Callable[[], Callable[[], None] | None], seconds: float) -> None:
        last_fault = None
        while not self._stopped.wait(seconds) and (method := reference()):
            try:
                method()
                last_fault = None
            except Exception as error:  # such as a full disk, which may pass
                if last_fault != str(error):
                    log.warning("%s", error)
                last_fault = str(error)
            del method
