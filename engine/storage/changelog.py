"""From the journal's rows to a model: the steps that bring a learner up to date."""

from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from sluice.engine.schema.limits import message_sized
from sluice.engine.schema.messages import (
    Change,
    Example,
    FileMemory,
    SettingsChange,
    ValueChange,
    language_of,
)
from sluice.state import journal as stored
from sluice.state.errors import StateError
from sluice.state.folder import StateFolder

if TYPE_CHECKING:  # `sluice examples` reads the journal without loading numba.
    from sluice.engine.training.online import Learner

read_example = msgspec.json.Decoder(Example).decode
read_values = msgspec.json.Decoder(ValueChange).decode


class Step(NamedTuple):
    """One journal number: an example to forget, a change to learn, both, or neither."""

    version: int
    forget: str | None = None
    change: Change | None = None

    def apply(self, learner: "Learner") -> None:
        if self.forget is not None:
            learner.forget(self.forget, self.version)
        if self.change is not None:
            learner.apply(self.change, self.version)
        learner.parser.version = self.version


class Backlog(NamedTuple):
    """What the journal holds beyond some version. Taking it is quick; using it needs no lock."""

    removals: list[tuple[int, str]]
    pages: list[bytes]
    version: int
    last_removal: int
    name: str

    @classmethod
    def after(cls, version: int, journal: stored.Journal) -> "Backlog":
        removals, pages = journal.removals(version), journal.pages(version)
        totals = journal.totals
        return cls(removals, pages, totals.version, totals.last_removal, journal.database.name)

    @classmethod
    def of(cls, folder: StateFolder) -> "Backlog":
        """The whole journal, through a connection that does not hold up the folder's writer."""
        with closing(folder.read_journal()) as journal, journal.transaction():
            return cls.after(0, journal)

    def steps(self) -> Iterator[Step]:
        # Forgetting comes first, as a replacement has the id of the example that it replaces.
        yield from (Step(version, forget=id) for version, id in self.removals)
        for version, change in self.numbered():
            yield Step(version, change=change)
        yield Step(self.version)

    def changes(self) -> Iterator[Change]:
        return (change for _, change in self.numbered())

    def language(self) -> str | None:
        return language_of(change for _, change in self.numbered(with_examples=False))

    def numbered(self, *, with_examples: bool = True) -> Iterator[tuple[int, Change]]:
        try:
            for page in self.pages:
                for version, is_example, body in stored.rows(page):
                    if not is_example:
                        yield version, _read_edit(body)
                    elif with_examples:
                        yield version, read_example(body)
        except ValueError as error:
            raise StateError(
                f"{self.name}: is damaged ({error}); restore the folder from a backup"
            ) from None


def contents(folder: StateFolder) -> Iterator[Change | FileMemory]:
    """The messages that make a copy of what a folder holds."""
    with closing(folder.read_journal()) as journal, journal.transaction():
        backlog = Backlog.after(0, journal)
        last = {key: journal.last_edit_with(key) for key in ("values", "remove_values", "settings")}
        edits = backlog.numbered(with_examples=False)
        in_force = [n for n, edit in edits if all(last[key] <= n for key in reversals_of(edit))]
        overtaken = journal.rows.overtaken(in_force)
    yield from backlog.changes()
    for file, rows in groupby(overtaken, itemgetter(0)):
        spelt = ((name, number, digest.hex(), id) for _, (name, number, digest, id) in rows)
        yield from (FileMemory(file, part) for part in message_sized(spelt))


def reversals_of(edit: Change) -> list[str]:
    """The keys of the edits that could undo this one."""
    if not isinstance(edit, ValueChange):
        return ["settings"]
    return ["remove_values"] * bool(edit.values) + ["values"] * bool(edit.remove_values)


def _read_edit(body: msgspec.Raw) -> ValueChange | SettingsChange:
    is_settings = bytes(body).startswith(b'{"settings":')
    return msgspec.json.decode(body, type=SettingsChange) if is_settings else read_values(body)


def replay(learner: "Learner", backlog: Backlog) -> "Learner":
    for step in backlog.steps():
        step.apply(learner)
    return learner


def body_of(message: object) -> str:
    return msgspec.json.encode(message).decode()
