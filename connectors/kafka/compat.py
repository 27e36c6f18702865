"""Workarounds that rest on the insides of kafka-python 3.0, which is why it has an upper bound."""

import logging
from contextlib import suppress
from typing import Any

from kafka import KafkaConsumer, KafkaProducer, errors

REFUSED_LOGIN = (errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError)


class GroupConsumer(KafkaConsumer):  # type: ignore[misc]
    """kafka-python 3.0 drops a join that ends between two polls, and may then never fetch again.

    Here a join runs to its end on the client's thread, and a poll only waits on it.
    """

    def __init__(self, **config: Any) -> None:
        super().__init__(**config)
        self._joining: Any = None
        self._coordinator.ensure_active_group = self._join

    def poll(self, timeout_ms: float, max_records: int) -> Any:
        if self._joining is not None and not self._join(timeout_ms):
            return {}
        return super().poll(timeout_ms, max_records)

    def _join(self, timeout_ms: float) -> bool:
        if self._joining is None:
            self._joining = self._manager.call_soon(self._coordinator.ensure_active_group_async)
        joining = self._joining
        try:
            return bool(self._manager.run(self._manager.wait_for, joining, timeout_ms))
        except errors.KafkaTimeoutError:
            return False
        finally:
            if joining.is_done:
                self._joining = None


class Producer(KafkaProducer):  # type: ignore[misc]
    def flush(self, timeout: float | None = None) -> None:
        """kafka-python's returns when a batch has failed, and raises when one was only split, so
        the futures are all there is to go by. Raising would also abort `close` halfway.
        """
        with suppress(errors.KafkaTimeoutError, errors.UnknownError):
            super().flush(timeout)


class Causes(logging.Handler):
    """kafka-python raises only a timeout when it cannot connect. The cause goes to its log."""

    last: str | None = None
    _logger = logging.getLogger("kafka.net.manager")

    def emit(self, record: logging.LogRecord) -> None:
        arguments = record.args if isinstance(record.args, tuple) else ()
        cause = next((each for each in arguments if isinstance(each, Exception)), None)
        if cause is None or not str(record.msg).startswith("Bootstrap connection"):
            return
        if isinstance(cause, REFUSED_LOGIN):
            raise cause  # This ends its retries, which could lock the account.
        # The deadline cuts the last attempt short, which says less than the ones before.
        if self.last is None or not isinstance(cause, errors.KafkaTimeoutError):
            self.last = str(cause).removeprefix("KafkaConnectionError: ")

    def __enter__(self) -> "Causes":
        self._logger.addHandler(self)
        return self

    def __exit__(self, *exception: object) -> None:
        self._logger.removeHandler(self)
