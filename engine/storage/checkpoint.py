"""Checkpoints, and the way back from a checkpoint and the journal to an up-to-date learner."""

import logging
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from sluice.engine.storage.changelog import Backlog, replay
from sluice.engine.storage.status import load_activity
from sluice.state import container
from sluice.state.container import Document, FormatError
from sluice.state.errors import StateError
from sluice.state.folder import StateFolder
from sluice.state.journal import Journal, Totals

if TYPE_CHECKING:
    from sluice.engine.pipeline.parser import Parser
    from sluice.engine.training.online import Learner

log = logging.getLogger(__name__)


class Stamp(msgspec.Struct, frozen=True):
    """A checkpoint's summary."""

    journal: str
    version: int
    crf_version: int  # A rebuild relearns if it must, so no removal up to here has left a trace.

    def fits(self, totals: Totals) -> bool:
        return (
            self.journal == totals.identity and totals.forgotten <= self.version <= totals.version
        )


class Checkpoint(NamedTuple):
    stamp: Stamp
    model: Document

    def save(self, folder: StateFolder) -> None:
        pieces = container.pack("checkpoint", msgspec.structs.asdict(self.stamp), self.model)
        container.write_atomically(folder.checkpoint, pieces, scratch=folder.scratch)


class Recovered(NamedTuple):
    learner: "Learner"
    crf_version: int
    saved: Stamp | None  # of the checkpoint that it started from


def recover(folder: StateFolder | None, journal: Journal) -> Recovered:
    """The learner at the journal's version, for the folder's writer."""
    checkpoint = folder and _read_checkpoint(folder)
    if folder and checkpoint and not checkpoint.stamp.fits(journal.totals):
        log.warning("%s: is not of this journal; relearning from the journal", folder.checkpoint)
        checkpoint = None
    learner = folder and checkpoint and _load_learner(folder, checkpoint)
    if checkpoint and learner:
        backlog = Backlog.after(checkpoint.stamp.version, journal)
        return Recovered(
            replay(learner, backlog.steps()), checkpoint.stamp.crf_version, checkpoint.stamp
        )
    backlog = Backlog.after(0, journal)
    with_crf = folder is not None and _had_crf(folder)
    if folder:
        folder.checkpoint.unlink(missing_ok=True)
    return Recovered(relearn(backlog, with_crf=with_crf), backlog.version if with_crf else 0, None)


def read_parser(folder: StateFolder, *, exact: bool = False) -> "Parser":
    """A folder's model with every journalled change, read without disturbing its writer.

    With `exact`, no trace of a retracted or replaced example is left, even if that takes a rebuild.
    """
    from sluice.engine.pipeline.parser import Parser

    with closing(folder.read_journal()) as journal:
        if found := _checkpoint_and_backlog(folder, journal):
            checkpoint, backlog = found
            if not exact or backlog.last_removal <= checkpoint.stamp.crf_version:
                if checkpoint.stamp.version == backlog.version:  # Then River is not needed.
                    with suppress(StateError, KeyError):
                        return Parser.load(checkpoint.model["parser"])
                if learner := _load_learner(folder, checkpoint):
                    return replay(learner, backlog.steps()).parser
        with journal.transaction():
            backlog = Backlog.after(0, journal)
    return relearn(backlog, with_crf=exact or _had_crf(folder)).parser


def relearn(backlog: Backlog, *, with_crf: bool, scratch: Path | None = None) -> "Learner":
    """A new learner over the whole journal."""
    from sluice.engine.training.online import Learner

    learner = replay(Learner(), backlog.steps())
    if with_crf:
        from sluice.engine.training.batch import fit

        learner.install(fit(backlog.changes(), scratch=scratch))
    return learner


def _checkpoint_and_backlog(
    folder: StateFolder, journal: Journal
) -> tuple[Checkpoint, Backlog] | None:
    # The checkpoint is read first, so that it is not ahead. It can then be too far behind, if
    # the writer has just saved another and dropped the removals in between; hence a second try.
    for _ in range(2):
        if (checkpoint := _read_checkpoint(folder)) is None:
            break
        with journal.transaction():
            if checkpoint.stamp.fits(journal.totals):
                return checkpoint, Backlog.after(checkpoint.stamp.version, journal)
    return None


def _had_crf(folder: StateFolder) -> bool:
    return load_activity(folder).crf_version > 0


def _read_checkpoint(folder: StateFolder) -> Checkpoint | None:
    """The journal is the truth, so an old or damaged checkpoint costs only time."""
    path = folder.checkpoint
    if not path.exists():
        return None
    try:
        summary, model = container.unpack(
            "checkpoint", container.read_file(path, "checkpoint"), str(path)
        )
        return Checkpoint(msgspec.convert(summary, Stamp), model)
    except FormatError as error:
        if error.is_newer:
            raise StateError(f"{error}, or delete this file to relearn from the journal") from None
        log.info("%s: is of an older format; relearning from the journal", path)
    except (StateError, msgspec.ValidationError) as error:
        _warn_of_damage(folder, error)
    return None


def _load_learner(folder: StateFolder, checkpoint: Checkpoint) -> "Learner | None":
    from sluice.engine.training.online import Learner

    try:
        return Learner.load(checkpoint.model)
    except StateError as error:
        _warn_of_damage(folder, error)
        return None


def _warn_of_damage(folder: StateFolder, error: Exception) -> None:
    fault = str(error).removeprefix(f"{folder.checkpoint}: ").partition("; ")[0]
    log.warning("%s: %s; relearning from the journal", folder.checkpoint, fault)
