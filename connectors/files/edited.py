"""A learner's JSON Lines file, which may have been edited as well as added to."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from sluice.connectors.files.jsonl import FileSource, Position, ReportLag
from sluice.connectors.files.rereading import Rereading
from sluice.connectors.formats import read_records
from sluice.connectors.formats.records import records_of
from sluice.connectors.lines import read_lines
from sluice.engine.runtime.file_index import FileIndex
from sluice.engine.streaming.protocols import Batch, Positions, Record
from sluice.state.errors import SluiceError


def key_of(path: Path, files: FileIndex) -> str:
    def records() -> Iterator[Record]:
        with suppress(SluiceError):  # The reading that follows reports it.
            yield from read_records(path, "jsonl")

    return files.register(path, records())


class EditedFileSource(FileSource):
    def __init__(
        self, path: Path, files: FileIndex, report_lag: ReportLag | None, *, prune: bool
    ) -> None:
        self.tally: Counter[str] = Counter()
        self._files, self._key, self._prune = files, key_of(path, files), prune
        self._rereading: Rereading | None = None
        super().__init__(path, f"file:{self._key}", report_lag)

    def open(self, positions: Positions) -> None:
        super().open(positions)
        position = Position.find(positions, self._stream)
        if position and self._files.lacks_rows(self._key):
            read = read_lines(self._path)
            if self.resumed:
                read = takewhile(lambda line: line.number <= position.mark.line, read)
            records = records_of(read, str(self._path), self._stream)
            self._files.remember(self._key, records, were_read=self.resumed)
        if self.resumed and self._prune:  # Only a whole reading shows that no row is bad.
            self.close()
            super().open({})
        if not self.resumed:
            self._rereading = Rereading(
                self._files, self._key, self._stream, self._prune, self.tally
            )

    def poll(self, timeout: float) -> Batch | None:
        batch = super().poll(timeout)
        if self._rereading is None:
            return batch
        if batch is None:
            return self._rereading.end(
                records_of(read_lines(self._path), str(self._path), self._stream)
            )
        self._rereading.observe(batch.records)
        return batch
