"""Checkpoints, and the way back from a checkpoint and the journal to an up-to-date learner."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from sluice.engine.pipeline.parser import Parser
from sluice.engine.storage.changelog import Backlog, replay
from sluice.engine.storage.migrations import read_model
from sluice.engine.storage.status import load_activity
from sluice.engine.training.batch import fit
from sluice.engine.training.online import Learner
from sluice.state import container
from sluice.state.errors import FormatError, StateError
from sluice.state.folder import StateFolder
from sluice.state.journal import Journal, Totals
from sluice.state.migrations import Document

log = logging.getLogger(__name__)


class Stamp(msgspec.Struct, frozen=True):
    """A checkpoint's summary."""

    journal: str
    version: int
    crf_version: int  # A rebuild relearns if it must, so no removal up to here has left a trace.

    def fits(self, totals: Totals) -> bool:
        is_in_reach = totals.forgotten <= self.version <= totals.version
        return self.journal == totals.identity and is_in_reach


class Checkpoint(NamedTuple):
    stamp: Stamp
    model: Document

    def save(self, folder: StateFolder) -> None:
        pieces = container.pack("checkpoint", msgspec.structs.asdict(self.stamp), self.model)
        folder.write(folder.checkpoint, pieces)


def resume(folder: StateFolder | None, journal: Journal) -> tuple[Learner, Stamp] | None:
    """For the writer: the checkpoint's learner, brought to the journal's version, if it has one."""
    if folder is None or (checkpoint := _read_checkpoint(folder)) is None:
        return None
    if not checkpoint.stamp.fits(journal.totals):
        log.warning("%s: is not of this journal; relearning from the journal", folder.checkpoint)
        return None
    learner = _catch_up(folder, checkpoint, Backlog.after(checkpoint.stamp.version, journal))
    return None if learner is None else (learner, checkpoint.stamp)


def read_parser(folder: StateFolder, *, exact: bool = False) -> Parser:
    """A folder's model with every journalled change, read without disturbing its writer.

    With `exact`, no trace of a retracted or replaced example is left and the language is the one
    that was set, even if that takes a rebuild.
    """
    # The checkpoint is read first, so that it is not ahead. It can then be too far behind, if
    # the writer has just saved another and dropped the removals in between; hence a second try.
    for _ in range(2):
        if (checkpoint := _read_checkpoint(folder)) is None:
            break
        with closing(folder.read_journal()) as journal, journal.transaction():
            if not checkpoint.stamp.fits(journal.totals):
                continue
            backlog = Backlog.after(checkpoint.stamp.version, journal)
        if not exact or backlog.last_removal <= checkpoint.stamp.crf_version:
            parser = None
            if checkpoint.stamp.version == backlog.version:  # Then River is not needed.
                with suppress(StateError):
                    parser = Parser.load(checkpoint.model)
            if parser is None and (learner := _catch_up(folder, checkpoint, backlog)):
                parser = learner.parser
            if parser is not None and not (exact and parser.model.awaits_language()):
                return parser
        break
    return relearn(Backlog.of(folder), with_crf=exact or had_crf(folder)).parser


def relearn(backlog: Backlog, *, with_crf: bool, scratch: Path | None = None) -> Learner:
    """A new learner over the whole journal."""
    learner = replay(Learner.in_language(backlog.language()), backlog)
    if with_crf:
        learner.install(fit(backlog.changes(), scratch=scratch))
    return learner


def had_crf(folder: StateFolder) -> bool:
    """Where nothing says so either way, the model gets one."""
    activity = load_activity(folder)
    return activity is None or activity.crf_built_at is not None or activity.crf_version > 0


def _read_checkpoint(folder: StateFolder) -> Checkpoint | None:
    if (path := folder.checkpoint).exists():
        with _tolerating_damage(path):
            data = container.read_file(path, "checkpoint")
            summary, model = read_model("checkpoint", data, str(path))
            return Checkpoint(msgspec.convert(summary, Stamp), model)
    return None


def _catch_up(folder: StateFolder, checkpoint: Checkpoint, backlog: Backlog) -> Learner | None:
    learner = None
    if "learner" in checkpoint.model:  # Else a migration could not carry it over.
        with _tolerating_damage(folder.checkpoint):
            learner = Learner.load(checkpoint.model)
    return learner and replay(learner, backlog)


@contextmanager
def _tolerating_damage(path: Path) -> Iterator[None]:
    """The journal is the truth, so a damaged checkpoint costs only time. A newer one is kept."""
    try:
        yield
    except (StateError, msgspec.ValidationError) as error:
        fault = f"{path}: {str(error).removeprefix(f'{path}: ')}"
        if isinstance(error, FormatError):
            raise StateError(f"{fault}, or delete this file to relearn from the journal") from None
        log.warning("%s; relearning from the journal", fault.partition("; ")[0])
