"""`sluice export` and `sluice examples`: a state folder's model, and its data."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from sluice.connectors.cli import options
from sluice.connectors.cli.stderr import counted, say


def export(
    folder: options.Folder,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Such as model.sluice.")],
) -> None:
    """Write a state folder's model as one snapshot file.

    It has every journalled change, even while the learner runs. If something was retracted since
    the last rebuild, the model is first relearnt without it.
    """
    from sluice.connectors.cli.open_model import warn_if_compiling
    from sluice.engine.storage.checkpoint import read_parser
    from sluice.engine.storage.snapshot import Snapshot
    from sluice.state.folder import StateFolder

    warn_if_compiling()
    snapshot = Snapshot(read_parser(StateFolder(folder), exact=True))
    snapshot.save(file)
    held, megabytes = counted(snapshot.examples, "example"), file.stat().st_size / 1e6
    say(f"{file}: version {snapshot.version:,}, learnt from {held}, {megabytes:.1f} MB.")


def examples(folder: options.Folder) -> None:
    """Print the held examples and values as JSON Lines.

    They come in the order of learning, so `sluice learn` reads them back to the same model.
    """
    from sluice.engine.schema.messages import to_wire
    from sluice.engine.storage.changelog import body_of, contents
    from sluice.state.folder import StateFolder

    for message in contents(StateFolder(folder)):
        sys.stdout.buffer.write(f"{body_of(to_wire(message))}\n".encode())
    sys.stdout.buffer.flush()
