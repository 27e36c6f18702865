"""The event loop: from sources, through a learner or a replica, to a sink."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.results import Refusal, Result
from sluice.engine.streaming.joining import Joining
from sluice.engine.streaming.protocols import Batch, Outcome, Processor, RejectSink, Sink, Source

_IDLE_SECONDS = 0.2  # how long `stop` can go unnoticed
_SHARED_IDLE_SECONDS = 0.01  # how long a wait on one source can delay another


class Loop:
    """Opens and closes its sources, and calls them and its sinks only from the thread of `run`."""

    def __init__(
        self,
        processor: Processor,
        sources: Sequence[Source],
        sink: Sink,
        reject_sinks: Sequence[RejectSink] = (),
        *,
        answer_every_error: bool = False,
    ) -> None:
        """Unless `answer_every_error`, only a bad request whose id can be read gets an answer."""
        self.stopped = False
        self.tally: Counter[str] = Counter()  # "answered", "rejected" and each receipt's effect
        self._processor, self._sources, self._sink = processor, sources, sink
        self._reject_sinks, self._answer_every_error = reject_sinks, answer_every_error

    def stop(self) -> None:
        """Make `run` return after the batch in hand. Safe in a signal handler or another thread."""
        self.stopped = True

    def run(self) -> None:
        """Until every source has ended, or `stop`."""
        waiting, active = list(map(Joining, self._sources)), list[Joining]()
        idle = False
        with ExitStack() as opened:
            while (waiting or active) and not self.stopped:
                while waiting and not any(source.finite for source in active):
                    source = waiting.pop(0)
                    opened.callback(source.close)
                    source.open(self._processor.positions())
                    active.append(source)
                timeout = _IDLE_SECONDS if len(active) == 1 else _SHARED_IDLE_SECONDS * idle
                idle = True
                # One bounded batch from each in turn, so that none starves another.
                for source in list(active):
                    batch = source.poll(timeout)
                    if batch is None:
                        active.remove(source)
                    elif batch.records or batch.positions:
                        idle, timeout = False, 0.0
                        self._process(batch)
                        source.commit(batch.positions)
            for source in active:
                if (batch := source.leftovers()).records:
                    self._process(batch)

    def _process(self, batch: Batch) -> None:
        self._processor.process(batch, partial(self._deliver, batch))

    def _deliver(self, batch: Batch, outcomes: Sequence[Outcome]) -> None:
        for record, outcome in zip(batch.records, outcomes, strict=True):
            if isinstance(outcome, Result):
                self._sink.add(outcome, record.key)
                self.tally["answered"] += 1
            elif isinstance(outcome, MessageError):
                self.tally["rejected"] += 1
                if self._answer_every_error or (outcome.is_request and outcome.id is not None):
                    self._sink.add(Refusal.of(outcome), record.key)
                for reject_sink in self._reject_sinks:
                    reject_sink.add(record, outcome)
            else:
                self.tally[outcome.effect] += 1
        self._sink.flush()
        for reject_sink in self._reject_sinks:
            reject_sink.flush()
