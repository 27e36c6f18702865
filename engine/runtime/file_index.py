"""What the journal knows of the files that it has learnt. It is `Engine.files`."""

from collections.abc import Iterable
from pathlib import Path

from sluice.engine.runtime import renaming, rereading
from sluice.engine.runtime.recorder import Recorder
from sluice.engine.runtime.redundancy import Form, change_of, forms_in
from sluice.engine.runtime.transaction import Writer
from sluice.engine.schema.limits import message_sized
from sluice.engine.schema.messages import Example, ValueChange
from sluice.engine.storage.changelog import read_values
from sluice.engine.streaming.protocols import Record


class FileIndex:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer

    def register(self, path: Path, records: Iterable[Record] = ()) -> str:
        """The key under which the journal keeps a file's position and scopes its ids.

        The `records` are read only if the path is new, and some known file is missing.
        """
        with self._writer.reading() as journal:
            is_new = journal.rows.key_of(path) is None
            missing = renaming.missing_files(journal) if is_new else []
        same = renaming.likest(missing, records) if missing else None
        return self._writer.commit(lambda recorder: recorder.journal.rows.register(path, same))

    def start_over(self, key: str) -> None:
        """Get ready to read a file from its start. The rows that it had before then do nothing."""

        def start_over(recorder: Recorder) -> None:
            recorder.journal.rows.start_over(key)
            recorder.journal.drop_position(f"file:{key}")

        self._writer.commit(start_over)

    def lacks_rows(self, key: str) -> bool:
        """Whether it was read before the journal kept rows, and so needs `remember`."""
        with self._writer.reading() as journal:
            return f"rowless:file:{key}" in journal.positions()

    def remember(self, key: str, records: Iterable[Record], *, were_read: bool) -> None:
        def remember(recorder: Recorder) -> None:
            for record in records:
                rereading.remember(record, recorder.journal, was_read=were_read)
            recorder.journal.drop_position(f"rowless:file:{key}")

        self._writer.commit(remember)

    def gone(self, key: str) -> list[str]:
        """The ids of the held examples that a file, now read to its end, no longer has."""
        with self._writer.reading() as journal:
            return journal.rows.gone(key)

    def to_replay(self, key: str, records: Iterable[Record]) -> list[Record]:
        """Of a file's records, those of each example whose lines were deleted or moved.

        They count as new, so applying them gives what a first reading would.
        """
        with self._writer.reading() as journal:
            ids = set(rereading.rearranged(key, journal))
        if not ids:
            return []
        records = [record for record in records if rereading.id_of(record.message) in ids]
        ids = {r.message.id for r in records if isinstance(r.message, Example) and r.message.id}
        self._writer.commit(lambda recorder: recorder.journal.rows.forget(key, ids))
        return [record for record in records if rereading.id_of(record.message) in ids]

    def finish(self, key: str) -> None:
        self._writer.commit(lambda recorder: recorder.journal.rows.drop_unseen(key))

    def revise_values(self, key: str, changes: list[ValueChange], prune: bool) -> tuple[int, int]:
        """Make a dataset's gazetteer current, and count its values that are new and that are gone.

        What it supplied before is not supplied again, so a removal since then stands. `prune`
        takes what is gone out of those earlier changes, as if it had never been there.
        """
        listed = dict.fromkeys(form for change in changes for form in forms_in(change))

        def revise(recorder: Recorder) -> tuple[int, int]:
            supplied: set[Form] = set()
            copied: set[Form] = set()  # as by `sluice examples`, which does not say from where
            for version, origin, body in recorder.journal.edits():
                forms = list(forms_in(read_values(body))) if origin in (key, None) else []
                (supplied if origin else copied).update(forms)
                staying = [form for form in forms if form in listed]
                if prune and origin and len(staying) < len(forms):
                    recorder.revise_values(key, change_of(staying), version)
            new = {form[:2] for form in listed if form not in supplied and form not in copied}
            for part in message_sized(form for form in listed if form[:2] in new):
                recorder.revise_values(key, change_of(part))
            return len(new), len({form[:2] for form in supplied if form not in listed})

        return self._writer.commit(revise)
