"""Datasets, which people edit by hand. Learning one again applies only the edits."""

import hashlib
import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TypeGuard

import msgspec

from sluice.connectors.formats import read_dataset
from sluice.connectors.lines import input_name
from sluice.engine.runtime.file_index import FileIndex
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
    """Any records, read once. `positions` go with the last batch."""

    finite = True

    def __init__(self, records: Iterable[Record] = ()) -> None:
        self._records: Iterator[Record] | None = iter(records)
        self._positions: Positions = {}

    def poll(self, timeout: float) -> Batch | None:
        if self._records is None:
            return None
        records = list(islice(self._records, _BATCH_RECORDS))
        if len(records) == _BATCH_RECORDS:
            return Batch(records, {})
        self._records = None
        return Batch(records, self._positions)


class DatasetSource(RecordsSource):
    """The rows of a dataset that differ from when it was last learnt.

    Its position is a digest of each row. Rows are compared with that, and not with what is held,
    so that a correction or a retraction made since then stands.
    """

    def __init__(self, path: Path, format: str, files: FileIndex, *, prune: bool = False) -> None:
        super().__init__()
        # Rows "unchanged" and "gone"; "gazetteers"; "new", "gone" and "pruned values".
        self.tally: Counter[str] = Counter()
        self._path, self._format, self._files, self._prune = path, format, files, prune

    def open(self, positions: Positions) -> None:
        dataset = read_dataset(self._path, self._format)
        for note in dataset.notes:
            log.info("%s: not used: %s", input_name(self._path), note)
        messages = [record.message for record in dataset.records]
        if all(isinstance(message, Request | Skipped | MessageError) for message in messages):
            self._records = iter(dataset.records)
            return
        # A bad row may be a held example that was mistyped in an edit.
        is_whole = not any(isinstance(message, MessageError) for message in messages)
        prune = self._prune and is_whole
        key = self._files.register(dataset.origin)
        stream, scope = f"dataset:{key}", f"{key}#"
        before = positions.get(stream, {})
        edits, digests = self._compare(dataset.records, scope, before)

        gone = [id for id in self._files.ids(scope) if id not in digests]
        if prune:
            edits += [Record(Retraction(id), input_name(self._path)) for id in gone]
        elif is_whole:
            digests |= {id: before[id] for id in gone if id in before}
        else:
            digests = before | digests
        gazetteers = [message for message in messages if _is_gazetteer(message)]
        new_values, gone_values = self._files.revise_values(key, gazetteers, prune)
        self.tally["new values"] = new_values
        self.tally["gazetteers"] = len(gazetteers)
        if prune:
            self.tally["pruned values"] = gone_values
        elif is_whole:
            self.tally.update({"gone": len(gone), "gone values": gone_values})
        self._records = (edit._replace(source=stream) for edit in edits)
        self._positions = {stream: digests}

    def _compare(
        self, records: list[Record], scope: str, before: dict[str, bytes]
    ) -> tuple[list[Record], dict[str, bytes]]:
        """The records to act on, and each row's digest by its scoped id."""
        own_ids = {record.message.id for record in records if isinstance(record.message, Example)}
        edits, digests = [], {}
        for record in records:
            message = record.message
            if isinstance(message, Request | Skipped | MessageError):
                edits.append(record)
            elif not _is_gazetteer(message):
                digest = hashlib.blake2b(msgspec.json.encode(message), digest_size=8).digest()
                row = f"{scope}{message.id}" if isinstance(message, Example) else digest.hex()
                digests[row] = digest
                if before.get(row) == digest:
                    self.tally["unchanged"] += 1
                    continue
                if isinstance(message, Example | Amendment) and message.id in own_ids:
                    message = msgspec.structs.replace(message, id=f"{scope}{message.id}")
                elif isinstance(message, Retraction) and message.retract in own_ids:
                    message = Retraction(scope + message.retract)
                edits.append(record._replace(message=message))
        return edits, digests


def _is_gazetteer(message: object) -> TypeGuard[ValueChange]:
    return isinstance(message, ValueChange) and not message.remove_values
