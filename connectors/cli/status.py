import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from sluice.connectors.cli import options
from sluice.connectors.cli.stderr import counted, printable

if TYPE_CHECKING:
    from sluice.engine.storage.status import Status

_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60))


def status(
    model: options.Model,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show what a model holds, and how its learner is doing."""
    import msgspec

    from sluice.connectors.cli.open_model import model_status

    found = model_status(model)
    if as_json:
        typer.echo(msgspec.json.encode(found))
    else:
        for name, text in _rows(found):
            typer.echo(printable(f"{name:10} {text}"))


def _rows(status: "Status") -> Iterator[tuple[str, str]]:
    yield "version", f"{status.version:,}"
    yield "examples", f"{status.examples:,}"
    if status.kind == "state":
        yield from _learner_rows(status)
    for stream, records in status.lag.items():
        yield "lag", f"{stream}: {counted(records, 'record')}"
    yield from status.notes.items()


def _learner_rows(status: "Status") -> Iterator[tuple[str, str]]:
    answered = counted(status.answered, "request")
    yield "learner", f"running, {answered} answered" if status.running else "stopped"
    if status.accuracy is not None:
        how = "each parsed before it was learnt"
        yield "accuracy", f"{status.accuracy:.1%} of recent examples, {how}"
    if status.drifted_at is not None:
        yield "drift", f"seen {counted(status.drifts, 'time')}, last {_ago(status.drifted_at)}"
    if status.crf_built_at is None:
        yield "CRF", "none yet"
    else:
        behind = counted(max(0, status.version - status.crf_version), "change")
        built = f"built {_ago(status.crf_built_at)} in {status.rebuild_seconds:.1f} s"
        yield "CRF", f"{built}, {behind} behind, {counted(status.rebuilds, 'rebuild')} in all"
    if status.rebuilding:
        yield "rebuild", "in progress"
    if status.relearn_pending:
        yield "rebuild", "needed, to unlearn what was retracted or replaced"
    if status.rebuild_error:
        yield "rebuild", f"failed: {status.rebuild_error}"
    yield "rejected", f"{status.rejected:,}"
    for rejection in status.rejections:
        yield "", f"{rejection.place}: {rejection.field}: {rejection.reason}"


def _ago(moment: float) -> str:
    seconds = max(0, time.time() - moment)
    unit, size = next((unit for unit in _UNITS if seconds >= 2 * unit[1]), ("second", 1))
    return f"{counted(int(seconds // size), unit)} ago"
