from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sluice.connectors.cli import options
from sluice.connectors.cli.run_options import PublishOptions, with_groups
from sluice.connectors.cli.signals import Stopper

_FILES = "JSON Lines or datasets; - for standard input."


@with_groups
def learn(
    files: Annotated[list[str], Argument(metavar="FILE", help=_FILES)],
    state: Annotated[Path, Option(metavar="DIR", help="The state folder; made if missing.")],
    format: options.Format = None,
    prune: Annotated[
        bool, Option("--prune", help="Retract the rows that are gone from an edited file.")
    ] = False,
    *,
    publishing: PublishOptions,
) -> None:
    """Learn from files, rebuild the CRF and exit.

    Of a file that was learnt before, only the new and the edited rows are applied. Bad rows are
    named, the rest are kept, and the exit status is 1.
    """
    stopper = Stopper()
    from sluice.connectors.cli.endpoints import Reading
    from sluice.connectors.cli.learning import learn_files

    learn_files(files, state, Reading(format, prune=prune), publishing, stopper)
