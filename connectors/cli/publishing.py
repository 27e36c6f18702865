"""From `--publish` and `--guard` to a learner's publisher."""

from functools import partial
from pathlib import Path

from sluice.connectors.cli.open_model import open_registry
from sluice.connectors.cli.run_options import PublishOptions
from sluice.connectors.cli.stderr import say
from sluice.connectors.formats import read_records
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.messages import Example
from sluice.engine.serving.publisher import Publisher
from sluice.engine.serving.quality_gate import QualityGate
from sluice.state.errors import SluiceError
from sluice.state.registry.index import RETAIN


def open_publishing(options: PublishOptions, state: Path | None) -> partial[Publisher] | None:
    """Read the guard and try the registry at once, before anything is learnt."""
    if options.publish is None or state is None:
        return None
    guard, tolerance = options.guard, options.guard_tolerance
    gate = QualityGate(_guard_examples(guard), tolerance) if guard else None
    registry = open_registry(options.publish)
    if not registry.is_remote and Path(options.publish).resolve() == state.resolve():
        raise SluiceError(f"{options.publish}: is the state folder; publish to another folder")
    registry.open_index()
    return partial(Publisher, registry=registry, guard=gate, retain=options.retain or RETAIN)


def publish_last(publisher: Publisher) -> None:
    publisher.close()
    if entry := publisher.publish():
        say(f"Published version {entry.version:,} as snapshot {entry.number}.")
    elif wait := publisher.waits_for():
        say(f"Nothing was published, as publishing {wait}.")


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
