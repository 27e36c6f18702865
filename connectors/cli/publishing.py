"""From `--publish` and `--guard` to a learner's publisher."""

from pathlib import Path
from typing import TYPE_CHECKING

from sluice.connectors.cli.open_model import open_registry
from sluice.connectors.formats import read_records
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.messages import Example
from sluice.state.errors import SluiceError
from sluice.state.registry.index import RETAIN

if TYPE_CHECKING:  # These import River, which a process that only parses must not pay for.
    from sluice.engine.runtime.engine import Engine
    from sluice.engine.serving.publisher import Publisher


class Publishing:
    """It reads the guard and tries the registry at once, before anything is learnt."""

    def __init__(
        self,
        address: str,
        state: Path,
        guard: Path | None,
        tolerance: float | None,
        retain: int | None,
    ) -> None:
        self._examples = [] if guard is None else _guard_examples(guard)
        self._tolerance, self._retain = tolerance, retain or RETAIN
        self._registry = open_registry(address)
        if not self._registry.is_remote and Path(address).resolve() == state.resolve():
            raise SluiceError(f"{address}: is the state folder; publish to another folder")
        self._registry.open_index()

    def of(self, engine: "Engine") -> "Publisher":
        from sluice.engine.serving.publisher import Publisher
        from sluice.engine.serving.quality_gate import QualityGate

        guard = QualityGate(self._examples, self._tolerance) if self._examples else None
        return Publisher(engine, self._registry, guard, self._retain)


def _guard_examples(path: Path) -> list[tuple[str, Example]]:
    examples = []
    for record in read_records(path):
        if isinstance(record.message, MessageError):
            raise SluiceError(f"{record.place}: {record.message}")
        if isinstance(record.message, Example):
            examples.append((record.place, record.message))
    if not examples:
        raise SluiceError(
            f'{path}: has no example to guard; give rows an "intent", "slots", "acts" '
            'or "out_of_scope"'
        )
    return examples
