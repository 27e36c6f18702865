"""A consumer that can be polled briefly while its group rebalances."""

from typing import Any

from kafka import KafkaConsumer, errors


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
