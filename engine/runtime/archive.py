"""Look-ups in a learner's journal, for people and for connectors. It is `Engine.archive`."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from sluice.engine.runtime.review import Doubt, folded, read_kept
from sluice.engine.runtime.transaction import Intake
from sluice.engine.schema.messages import Example, ValueChange
from sluice.engine.storage.changelog import read_example, read_values
from sluice.state.retention import Rejection

_VALUES_A_CHANGE = 10_000  # keeps each one well under the size limit of a message
Form = tuple[str, str, str]  # a category, a value, and one way to say it


class Archive:
    """Each call waits for the batch in hand, so a server should make it from a worker thread."""

    def __init__(self, intake: Intake) -> None:
        self._recording = intake.recording

    def example(self, id: str) -> Example | None:
        with self._recording() as recorder:
            body = recorder.journal.example(id)
        return None if body is None else read_example(body)

    def search(self, query: str = "", *, limit: int = 50, offset: int = 0) -> list[Example]:
        """The examples that contain these words, or have this id or intent, the newest first."""
        with self._recording() as recorder:
            bodies = recorder.journal.search(query, folded(query), limit, offset)
        return [read_example(body) for body in bodies]

    def least_certain(self, limit: int = 50) -> list[Doubt]:
        """Kept requests, one for each wording that no example has, the least certain first."""
        with self._recording() as recorder:
            rows = recorder.journal.requests.least_certain(recorder.now, limit)
        return [Doubt(read_kept(body), certainty, count) for body, certainty, count in rows]

    def dismiss(self, text: str) -> None:
        """Take these words off the queue until they are said again. Their requests stay kept."""
        with self._recording() as recorder:
            recorder.journal.requests.dismiss(folded(text))

    def rejections(self, limit: int = 50) -> list[Rejection]:
        """The latest messages that were set aside, the newest first."""
        with self._recording() as recorder:
            return recorder.journal.rejected.latest(limit)

    def file_key(self, path: Path) -> str:
        """The name under which the journal keeps a file's position and scopes its ids."""
        with self._recording() as recorder:
            return recorder.journal.file_key(path)

    def ids(self, prefix: str) -> list[str]:
        with self._recording() as recorder:
            return recorder.journal.example_ids(prefix)

    def revise_values(
        self, origin: str, changes: list[ValueChange], *, prune: bool
    ) -> tuple[int, int]:
        """Make a dataset's gazetteer current, and count its values that are new and that are gone.

        What it supplied before is not supplied again, so a removal since then stands. `prune`
        takes what is gone out of those earlier changes, as if it had never been there.
        """
        listed = dict.fromkeys(form for change in changes for form in _forms(change))
        with self._recording() as recorder:
            supplied: set[Form] = set()
            for version, body in recorder.journal.values_from(origin):
                forms = list(_forms(read_values(body)))
                supplied.update(forms)
                staying = [form for form in forms if form in listed]
                if prune and len(staying) < len(forms):
                    recorder.rewrite_values(version, _change(staying))
            new = {form[:2] for form in listed if form not in supplied}
            wanted = (form for form in listed if form[:2] in new)
            while part := list(islice(wanted, _VALUES_A_CHANGE)):
                recorder.add_values(_change(part), origin)
        return len(new), len({form[:2] for form in supplied if form not in listed})


def _forms(change: ValueChange) -> Iterator[Form]:
    for category, values in change.values.items():
        for value, forms in values.items():
            for form in forms or (value,):
                yield category, value, form


def _change(forms: list[Form]) -> ValueChange:
    values: dict[str, dict[str, tuple[str, ...]]] = {}
    for category, value, form in forms:
        known = values.setdefault(category, {})
        known[value] = (*known.get(value, ()), form)
    return ValueChange(values)
