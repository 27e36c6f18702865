"""A source without its requests, for `sluice learn`."""

from collections import Counter

from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.messages import Request, Skipped
from sluice.engine.streaming.protocols import Batch, Positions, Source


class LessonsOnly:
    def __init__(self, source: Source) -> None:
        self.finite = source.finite
        self.tally: Counter[str] = Counter()  # "labelled" and "unlabelled" rows
        self._source = source

    def open(self, positions: Positions) -> None:
        self._source.open(positions)

    def poll(self, timeout: float) -> Batch | None:
        if (batch := self._source.poll(timeout)) is None:
            return None
        records = [record for record in batch.records if not isinstance(record.message, Request)]
        self.tally["unlabelled"] += len(batch.records) - len(records)
        self.tally["labelled"] += sum(
            not isinstance(record.message, Skipped | MessageError) for record in records
        )
        # A file with nothing to learn was probably given by mistake: leave it unread, for `run`.
        is_mistake = batch.records and not self.tally["labelled"]
        return Batch(records, {} if is_mistake else batch.positions)

    def commit(self, positions: Positions) -> None:
        self._source.commit(positions)

    def close(self) -> None:
        self._source.close()
