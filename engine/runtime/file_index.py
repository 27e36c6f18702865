"""What the journal knows of the files that it has learnt. It is `Engine.files`."""

from collections.abc import Iterator
from pathlib import Path

from sluice.engine.runtime.recorder import Recorder
from sluice.engine.runtime.transaction import Writer
from sluice.engine.schema.limits import message_sized
from sluice.engine.schema.messages import ValueChange
from sluice.engine.storage.changelog import read_values

Form = tuple[str, str, str]  # a category, a value, and one way to say it


class FileIndex:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer

    def register(self, path: Path) -> str:
        """The key under which the journal keeps a file's position and scopes its ids."""
        return self._writer.commit(lambda recorder: recorder.journal.file_key(path))

    def ids(self, prefix: str) -> list[str]:
        with self._writer.reading() as journal:
            return journal.example_ids(prefix)

    def revise_values(self, key: str, changes: list[ValueChange], prune: bool) -> tuple[int, int]:
        """Make a dataset's gazetteer current, and count its values that are new and that are gone.

        What it supplied before is not supplied again, so a removal since then stands. `prune`
        takes what is gone out of those earlier changes, as if it had never been there.
        """
        listed = dict.fromkeys(form for change in changes for form in _forms(change))

        def revise(recorder: Recorder) -> tuple[int, int]:
            supplied: set[Form] = set()
            for version, body in recorder.journal.values_from(key):
                forms = list(_forms(read_values(body)))
                supplied.update(forms)
                staying = [form for form in forms if form in listed]
                if prune and len(staying) < len(forms):
                    recorder.revise_values(key, _change(staying), version)
            new = {form[:2] for form in listed if form not in supplied}
            for part in message_sized(form for form in listed if form[:2] in new):
                recorder.revise_values(key, _change(part))
            return len(new), len({form[:2] for form in supplied if form not in listed})

        return self._writer.commit(revise)


def _forms(change: ValueChange) -> Iterator[Form]:
    for category, values in change.values.items():
        for value, forms in values.items():
            yield from ((category, value, form) for form in forms or (value,))


def _change(forms: list[Form]) -> ValueChange:
    values: dict[str, dict[str, tuple[str, ...]]] = {}
    for category, value, form in forms:
        known = values.setdefault(category, {})
        known[value] = (*known.get(value, ()), form)
    return ValueChange(values)
