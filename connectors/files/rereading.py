"""A file that is read from its start, and then asked what it no longer has."""

from collections import Counter
from collections.abc import Iterable

from sluice.engine.runtime.file_index import FileIndex
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.messages import Request, Retraction, Skipped
from sluice.engine.streaming.protocols import Batch, Record


class Rereading:
    def __init__(
        self, files: FileIndex, key: str, stream: str, prune: bool, tally: Counter[str]
    ) -> None:
        """`tally` gets the number of rows that are "gone"."""
        self._files, self._key, self._stream, self._prune = files, key, stream, prune
        self._tally, self._has_labels, self._has_bad_row = tally, False, False
        self._replay_is_due = prune
        files.start_over(key)

    def observe(self, records: Iterable[Record]) -> None:
        for record in records:
            self._has_bad_row |= isinstance(record.message, MessageError)
            self._has_labels |= not isinstance(record.message, Request | Skipped | MessageError)

    def is_whole(self) -> bool:
        """A bad row may be a held example that was mistyped in an edit."""
        return self._has_labels and not self._has_bad_row

    def end(self, records: Iterable[Record]) -> Batch | None:
        """Once every batch is in the journal: what pruning takes, and after that, None.

        `records` are the file's once more, and are seldom read.
        """
        if not self.is_whole():
            return None
        if self._replay_is_due:
            self._replay_is_due = False
            if replayed := self._files.to_replay(self._key, records):
                return Batch(replayed, {})
        gone = self._files.gone(self._key)
        if gone and self._prune:
            return Batch(
                [Record(Retraction(id), self._key, source=self._stream) for id in gone], {}
            )
        self._tally["gone"] = len(gone)
        self._files.finish(self._key)
        return None
