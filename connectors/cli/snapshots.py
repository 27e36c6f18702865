import sys
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from sluice.connectors.cli import options
from sluice.connectors.cli.open_model import open_registry
from sluice.connectors.cli.stderr import say

if TYPE_CHECKING:
    from sluice.state.registry.index import Entry

_ROW = "{:>8} {:>10} {:>10} {:>8}  {:19}  {:>11}  {}"


def snapshots(
    registry: options.RegistryArgument,
    as_json: Annotated[bool, typer.Option("--json", help="JSON Lines, as when piped.")] = False,
) -> None:
    """List a registry's snapshots, oldest first."""
    import msgspec

    listing = open_registry(registry).listing()
    if as_json or not sys.stdout.isatty():
        for entry in listing.snapshots:
            served = entry == listing.served
            marks = {"served": served, "rolled_back": served and listing.rolled_back}
            typer.echo(msgspec.json.encode(msgspec.to_builtins(entry) | marks))
    elif listing.snapshots:
        typer.echo(_ROW.format("snapshot", "version", "examples", "MB", "published", "guard", ""))
        mark = "served, rolled back" if listing.rolled_back else "served"
        for entry in listing.snapshots:
            typer.echo(_row(entry, mark if entry == listing.served else ""))
    if not listing.snapshots:
        say(f"{registry}: has no snapshot yet.")
    if listing.held_back:
        say(f"{registry}: {listing.held_back}")


def _row(entry: "Entry", mark: str) -> str:
    published = f"{datetime.fromtimestamp(entry.published_at):%Y-%m-%d %H:%M:%S}"
    guard = f"{entry.guard.right}/{entry.guard.examples}" if entry.guard else "-"
    counts = (f"{entry.version:,}", f"{entry.examples:,}", f"{entry.size / 1e6:.1f}")
    return _ROW.format(entry.number, *counts, published, guard, mark).rstrip()
