"""`sluice snapshots` and `sluice rollback`."""

import sys
from datetime import datetime
from typing import Annotated

import typer

from sluice.connectors.cli import options
from sluice.connectors.cli.stderr import say

_SNAPSHOT = "Its number; by default, the one before the served one."
_ROW = "{:>8} {:>10} {:>10} {:>8}  {:19}  {:>11}  {}"


def snapshots(
    registry: options.Registry,
    as_json: Annotated[bool, typer.Option("--json", help="JSON Lines, as when piped.")] = False,
) -> None:
    """List a registry's snapshots, oldest first."""
    import msgspec

    from sluice.connectors.cli.open_model import open_registry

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
            published = f"{datetime.fromtimestamp(entry.published_at):%Y-%m-%d %H:%M:%S}"
            guard = f"{entry.guard.right}/{entry.guard.examples}" if entry.guard else "-"
            counts = (f"{entry.version:,}", f"{entry.examples:,}", f"{entry.size / 1e6:.1f}")
            shown = mark if entry == listing.served else ""
            typer.echo(_ROW.format(entry.number, *counts, published, guard, shown).rstrip())
    if not listing.snapshots:
        say(f"{registry}: has no snapshot yet.")
    if listing.held_back:
        say(f"{registry}: {listing.held_back}")


def rollback(
    registry: options.Registry,
    snapshot: Annotated[int | None, typer.Argument(metavar="SNAPSHOT", help=_SNAPSHOT)] = None,
    release: Annotated[
        bool, typer.Option("--release", help="Serve the newest snapshot again.")
    ] = False,
) -> None:
    """Point a registry's replicas back to an earlier snapshot.

    They stay there until --release, while the learner goes on learning and publishing.
    """
    if release and snapshot is not None:
        raise typer.BadParameter("give either SNAPSHOT or --release")
    from sluice.connectors.cli.open_model import open_registry

    opened = open_registry(registry)
    entry = opened.release() if release else opened.roll_back(snapshot)
    if opened.undeleted:
        say(opened.undeleted)
    if entry is None:
        say(f"{registry}: has no snapshot yet.")
    else:
        until = "and each newer one" if release else "until `sluice rollback --release`"
        say(f"{registry}: serves snapshot {entry.number} (version {entry.version:,}), {until}.")
