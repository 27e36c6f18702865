"""The status of a learner, a replica or a stored model. Reading one loads no model."""

from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec

from sluice.state import container
from sluice.state.folder import StateFolder
from sluice.state.registry.index import Listing
from sluice.state.retention import Rejection

RECENT_REJECTIONS = 10


class Status(msgspec.Struct, frozen=True, kw_only=True):
    """A report of one moment, in Unix times. `answered` and `skipped` count from the start."""

    kind: str = "state"  # or "snapshot", "registry" or "replica"
    version: int = 0
    examples: int = 0
    rejected: int = 0
    running: bool = False
    answered: int = 0
    skipped: int = 0
    accuracy: float | None = None  # of recent examples, each parsed before it was learnt
    scored: int = 0
    drifts: int = 0
    drifted_at: float | None = None
    rebuilds: int = 0
    rebuilding: bool = False
    rebuild_seconds: float = 0.0
    rebuild_error: str | None = None
    crf_version: int = 0  # the last change that the CRF was fitted to
    crf_built_at: float | None = None
    relearn_pending: bool = False  # something retracted or replaced still has weight
    lag: dict[str, int] = {}
    notes: dict[str, str] = {}
    rejections: list[Rejection] = []  # the latest few, newest first

    def to_dict(self) -> dict[str, Any]:
        status: dict[str, Any] = msgspec.to_builtins(self)
        return status


class Reporter:
    """What connectors add to a status. Each change is one atomic operation, so needs no lock."""

    def __init__(self) -> None:
        self._notes: dict[str, str] = {}
        self._lag: dict[str, int] = {}

    def note(self, topic: str, text: str | None) -> None:
        """Show a line in the status until it is replaced, or cleared with None."""
        _set(self._notes, topic, text)

    def report_lag(self, stream: str, records: int | None) -> None:
        """Show how many records of a stream are still unread."""
        _set(self._lag, stream, records)


def read_status(path: Path) -> Status:
    """The status of a state folder, whether or not its learner is running, or of a snapshot."""
    if not path.is_dir():
        return _snapshot_status(path)
    folder = StateFolder(path)
    activity = load_activity(folder) or Status()
    with closing(folder.read_journal()) as journal, journal.transaction():
        totals, rejections = journal.totals, journal.rejected.latest(RECENT_REJECTIONS)
    running = folder.has_writer()
    return msgspec.structs.replace(
        activity,
        version=totals.version,
        examples=totals.examples,
        rejected=totals.rejected,
        rejections=rejections,
        running=running,
        rebuilding=running and activity.rebuilding,
        relearn_pending=activity.relearn_pending or totals.last_removal > activity.crf_version,
    )


def _snapshot_status(path: Path) -> Status:
    data = container.read_file(path, "snapshot")
    _, summary = container.unpack_summary("snapshot", data, str(path))
    try:
        return msgspec.convert({**summary, "kind": "snapshot"}, Status)
    except msgspec.ValidationError as error:
        raise container.damaged(path, error) from None


def registry_status(listing: Listing) -> Status:
    """That of the snapshot that it points to."""
    notes = {"guard": listing.held_back} if listing.held_back else {}
    if (served := listing.served) is None:
        return Status(kind="registry", notes={"snapshot": "none yet", **notes})
    pointer = f"{served.number}, of {len(listing.snapshots)} kept"
    if listing.rolled_back:
        pointer += "; rolled back to it until `sluice rollback --release`"
    return Status(
        kind="registry",
        version=served.version,
        examples=served.examples,
        crf_version=served.crf_version,
        notes={"snapshot": pointer, **notes},
    )


def load_activity(folder: StateFolder) -> Status | None:
    """What the learner last said of itself. It gives only hints, so it may be missing."""
    try:
        return msgspec.json.decode(folder.activity.read_bytes(), type=Status)
    except (OSError, ValueError):
        return None


def save_activity(folder: StateFolder, activity: Status) -> None:
    """This is a file apart from the journal, so that a stalled batch cannot hide its cause."""
    folder.write(folder.activity, [msgspec.json.encode(activity)])


def _set(entries: dict[str, Any], key: str, value: object) -> None:
    if value is None:
        entries.pop(key, None)
    else:
        entries[key] = value
