"""Datasets, which people edit by hand. Learning one again applies only the edits."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TypeGuard

import msgspec

from sluice.connectors.files.rereading import Rereading
from sluice.connectors.formats import read_dataset
from sluice.connectors.lines import input_name
from sluice.engine.runtime.file_index import FileIndex
from sluice.engine.runtime.rereading import digest_of
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.messages import (
    Amendment,
    Example,
    Request,
    Retraction,
    Skipped,
    ValueChange,
)
from sluice.engine.streaming.protocols import Batch, Positions, Record, Source

log = logging.getLogger(__name__)

_BATCH_RECORDS = 1024


class RecordsSource(Source):
    """Any records, read once."""

    finite = True

    def __init__(self, records: Iterable[Record] = ()) -> None:
        self._records = iter(records)

    def poll(self, timeout: float) -> Batch | None:
        records = list(islice(self._records, _BATCH_RECORDS))
        return Batch(records, {}) if records else None


class DatasetSource(RecordsSource):
    """A dataset is always read whole. The journal tells which of its rows are new or edited."""

    def __init__(self, path: Path, format: str, files: FileIndex, *, prune: bool = False) -> None:
        super().__init__()
        # Rows that are "gone"; "gazetteers"; "new", "gone" and "pruned values".
        self.tally: Counter[str] = Counter()
        self._path, self._format, self._files, self._prune = path, format, files, prune
        self._rereading: Rereading | None = None
        self._again: Iterable[Record] = ()

    def open(self, positions: Positions) -> None:
        dataset = read_dataset(self._path, self._format)
        for note in dataset.notes:
            log.info("%s: not used: %s", input_name(self._path), note)
        messages = [record.message for record in dataset.records]
        if all(isinstance(message, Request | Skipped | MessageError) for message in messages):
            self._records = iter(dataset.records)
            return
        key = self._files.register(
            dataset.origin, (row for row in dataset.records if not _is_gazetteer(row.message))
        )
        self._rereading = Rereading(self._files, key, f"dataset:{key}", self._prune, self.tally)
        self._rereading.observe(dataset.records)
        self._records, self._again = (_scoped(dataset.records, key) for _ in range(2))

        gazetteers = [message for message in messages if _is_gazetteer(message)]
        is_whole = self._rereading.is_whole()
        new, gone = self._files.revise_values(key, gazetteers, self._prune and is_whole)
        self.tally.update({"new values": new, "gazetteers": len(gazetteers)})
        self.tally["pruned values" if self._prune else "gone values"] = gone * is_whole

    def poll(self, timeout: float) -> Batch | None:
        batch = super().poll(timeout)
        return self._rereading.end(self._again) if batch is None and self._rereading else batch


def _scoped(records: list[Record], key: str) -> Iterator[Record]:
    """With ids that no other file's can be."""
    own_ids = {record.message.id for record in records if isinstance(record.message, Example)}
    for record in records:
        message = record.message
        if isinstance(message, Request | Skipped | MessageError):
            yield record
        elif not _is_gazetteer(message):
            digest = digest_of(message)
            if isinstance(message, Example | Amendment) and message.id in own_ids:
                message = msgspec.structs.replace(message, id=f"{key}#{message.id}")
            elif isinstance(message, Retraction) and message.retract in own_ids:
                message = Retraction(f"{key}#{message.retract}")
            yield record._replace(message=message, source=f"dataset:{key}", digest=digest)


def _is_gazetteer(message: object) -> TypeGuard[ValueChange]:
    return isinstance(message, ValueChange) and not message.remove_values
