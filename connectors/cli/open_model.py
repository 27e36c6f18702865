"""From the MODEL of the command line to a registry, a replica or a status."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from sluice.connectors.extras import require
from sluice.engine.storage.status import Status, read_status, registry_status
from sluice.state.registry.index import Registry, is_registry
from sluice.state.registry.stores import S3_SCHEME

if TYPE_CHECKING:  # A status needs no numba.
    from sluice.engine.serving.replica import Replica

log = logging.getLogger(__name__)

# Seconds between a replica's looks for a newer model. A bucket charges for each.
_PATH_SECONDS, _FOLDER_SECONDS, _BUCKET_SECONDS = 1.0, 0.1, 0.5


def open_registry(address: str) -> Registry:
    if address.startswith(S3_SCHEME):
        require("obstore", "s3", S3_SCHEME)
    return Registry(address)


def registry_at(model: str) -> Registry | None:
    """None if MODEL is not a registry."""
    return open_registry(model) if is_registry(model) else None


def open_replica(model: str, *, follow: bool = True) -> "Replica":
    from sluice.engine.serving.feeds import PathFeed, RegistryFeed
    from sluice.engine.serving.replica import Replica

    warn_if_compiling()
    if (registry := registry_at(model)) is None:
        return Replica(PathFeed(Path(model)), every=_PATH_SECONDS if follow else None)
    every = _BUCKET_SECONDS if registry.is_remote else _FOLDER_SECONDS
    return Replica(RegistryFeed(registry, fall_back=follow), every=every if follow else None)


def model_status(model: str) -> Status:
    registry = registry_at(model)
    return read_status(Path(model)) if registry is None else registry_status(registry.listing())


def warn_if_compiling() -> None:
    from sluice.engine.numeric.jit import is_cached

    if not is_cached():
        log.info("Compiling the models for this machine. This can take a minute, and happens once.")
