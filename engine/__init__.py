"""Messages, models, the parser and the event loop.

Names load on first use, so that a process that only parses never imports River or crfsuite.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sluice.engine.engine import Engine as Engine
    from sluice.engine.errors import MessageError as MessageError
    from sluice.engine.results import ActScore as ActScore
    from sluice.engine.results import Alternative as Alternative
    from sluice.engine.results import IntentScore as IntentScore
    from sluice.engine.results import Result as Result
    from sluice.engine.results import SlotValue as SlotValue
    from sluice.engine.snapshot import Snapshot as Snapshot
    from sluice.engine.status import Status as Status
    from sluice.engine.streams import Receipt as Receipt
    from sluice.engine.trainer import RebuildError as RebuildError
    from sluice.state.errors import SluiceError as SluiceError
    from sluice.state.errors import StateError as StateError

_HOMES = {
    "engine.engine": ["Engine"],
    "engine.errors": ["MessageError"],
    "engine.results": ["ActScore", "Alternative", "IntentScore", "Result", "SlotValue"],
    "engine.snapshot": ["Snapshot"],
    "engine.status": ["Status"],
    "engine.streams": ["Receipt"],
    "engine.trainer": ["RebuildError"],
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
