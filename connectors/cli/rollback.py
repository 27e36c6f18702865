from typing import Annotated

import typer

from sluice.connectors.cli import options
from sluice.connectors.cli.open_model import open_registry
from sluice.connectors.cli.stderr import say


def rollback(
    registry: options.RegistryArgument,
    snapshot: Annotated[
        int | None,
        typer.Argument(
            metavar="SNAPSHOT", help="Its number; by default, the one before the served one."
        ),
    ] = None,
    release: Annotated[
        bool, typer.Option("--release", help="Serve the newest snapshot again.")
    ] = False,
) -> None:
    """Point a registry's replicas back to an earlier snapshot.

    They stay there until --release, while the learner goes on learning and publishing.
    """
    if release and snapshot is not None:
        raise typer.BadParameter("give either SNAPSHOT or --release")
    opened = open_registry(registry)
    entry = opened.release() if release else opened.roll_back(snapshot)
    if entry is None:
        say(f"{registry}: has no snapshot yet.")
    else:
        until = "and each newer one" if release else "until `sluice rollback --release`"
        say(f"{registry}: serves snapshot {entry.number} (version {entry.version:,}), {until}.")
