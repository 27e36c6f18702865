from pathlib import Path
from typing import Annotated

import typer

from sluice.connectors.cli import options
from sluice.connectors.cli.open_model import warn_if_compiling
from sluice.connectors.cli.stderr import counted, say


def export(
    folder: options.Folder,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Such as model.sluice.")],
) -> None:
    """Write a state folder's model as one snapshot file.

    It has every journalled change, even while the learner runs. If something was retracted since
    the last rebuild, the model is first relearnt without it.
    """
    from sluice.engine.storage.checkpoint import read_parser
    from sluice.engine.storage.snapshot import Snapshot
    from sluice.state.folder import StateFolder

    warn_if_compiling()
    snapshot = Snapshot(read_parser(StateFolder(folder), exact=True))
    snapshot.save(file)
    held, megabytes = counted(snapshot.examples, "example"), file.stat().st_size / 1e6
    say(f"{file}: version {snapshot.version:,}, learnt from {held}, {megabytes:.1f} MB.")
