"""Messages, models, the parser and the event loop.

Names load on first use, so that a process that only parses never imports River or crfsuite.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sluice.engine.runtime.engine import Engine as Engine
    from sluice.engine.runtime.schedule import Schedule as Schedule
    from sluice.engine.runtime.trainer import RebuildError as RebuildError
    from sluice.engine.schema.errors import MessageError as MessageError
    from sluice.engine.schema.results import ActScore as ActScore
    from sluice.engine.schema.results import Alternative as Alternative
    from sluice.engine.schema.results import IntentScore as IntentScore
    from sluice.engine.schema.results import Result as Result
    from sluice.engine.schema.results import SlotValue as SlotValue
    from sluice.engine.storage.snapshot import Snapshot as Snapshot
    from sluice.engine.storage.status import Status as Status
    from sluice.engine.streaming.protocols import Receipt as Receipt
    from sluice.state.errors import SluiceError as SluiceError
    from sluice.state.errors import StateError as StateError

_HOMES = {
    "engine.runtime.engine": ["Engine"],
    "engine.runtime.schedule": ["Schedule"],
    "engine.runtime.trainer": ["RebuildError"],
    "engine.schema.errors": ["MessageError"],
    "engine.schema.results": ["ActScore", "Alternative", "IntentScore", "Result", "SlotValue"],
    "engine.storage.snapshot": ["Snapshot"],
    "engine.storage.status": ["Status"],
    "engine.streaming.protocols": ["Receipt"],
    "state.errors": ["SluiceError", "StateError"],
}
_MODULES = {name: f"sluice.{home}" for home, names in _HOMES.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
