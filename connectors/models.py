"""From the MODEL of the command line to a snapshot, a feed of snapshots, or a status."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sluice.engine.replica import Feed, Replica
    from sluice.engine.status import Status

log = logging.getLogger(__name__)


def open_feed(model: str) -> "Feed":
    from sluice.engine.replica import PathFeed

    return PathFeed(Path(model))


def open_replica(model: str, *, follow: bool = True) -> "Replica":
    from sluice.engine.replica import Replica

    warn_if_compiling()
    return Replica(open_feed(model), every=1.0 if follow else None)


def model_status(model: str) -> "Status":
    from sluice.engine.status import read_status

    return read_status(Path(model))


def warn_if_compiling() -> None:
    from sluice.engine.compiled import is_cached

    if not is_cached():
        log.info("Compiling the models for this machine. This can take a minute, and happens once.")
