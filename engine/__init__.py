"""Messages, models, the parser and the event loop. docs/architecture.md has the layers."""

import importlib
from typing import TYPE_CHECKING, Any

from sluice.engine.runtime.schedule import Schedule
from sluice.engine.schema.errors import MessageError, RebuildError
from sluice.engine.schema.results import (
    ActScore,
    Alternative,
    IntentScore,
    Result,
    Segment,
    SlotValue,
)
from sluice.engine.storage.status import Status
from sluice.engine.streaming.protocols import Receipt
from sluice.state.errors import SluiceError, StateError

if TYPE_CHECKING:
    from sluice.engine.runtime.engine import Engine
    from sluice.engine.storage.snapshot import Snapshot

__all__ = ["Engine", "Receipt", "Schedule", "Snapshot", "Status"]
__all__ += ["ActScore", "Alternative", "IntentScore", "Result", "Segment", "SlotValue"]
__all__ += ["MessageError", "RebuildError", "SluiceError", "StateError"]
_NEED_NUMBA = {"Engine": "runtime.engine", "Snapshot": "storage.snapshot"}  # loaded on first use


def __getattr__(name: str) -> Any:
    if name not in _NEED_NUMBA:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_NEED_NUMBA[name]}"), name)


def __dir__() -> list[str]:
    return __all__
