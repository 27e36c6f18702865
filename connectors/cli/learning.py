"""The work of `sluice learn`: each file without its requests, then one rebuild."""

from collections import Counter
from pathlib import Path

import typer

from sluice.connectors.cli.endpoints import Complaints, Reading, check_endpoints, open_source
from sluice.connectors.cli.open_model import warn_if_compiling
from sluice.connectors.cli.publishing import open_publishing, publish_last
from sluice.connectors.cli.run_options import PublishOptions
from sluice.connectors.cli.signals import Stopper
from sluice.connectors.cli.stderr import EFFECTS, counted, say, summary
from sluice.connectors.files.datasets import DatasetSource
from sluice.connectors.files.edited import EditedFileSource
from sluice.connectors.lines import input_name
from sluice.engine.runtime.engine import Engine
from sluice.engine.runtime.trainer import train_here
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.messages import Request, Skipped
from sluice.engine.streaming.joining import Joining
from sluice.engine.streaming.loop import Loop
from sluice.engine.streaming.protocols import Batch, Positions, Sink, Source
from sluice.state.errors import SluiceError, StateError

_INTERRUPTED = 130
_PHRASES = EFFECTS | {
    "new values": ("value", "added"),
    "pruned values": ("value", "withdrawn"),
    "unlabelled": ("unlabelled row", "left out"),
    "gone": ("row", "gone from the file (--prune retracts)"),
    "gone values": ("value", "gone from the file (--prune withdraws)"),
}


class _WithoutRequests(Source):
    def __init__(self, source: Source) -> None:
        self.tally: Counter[str] = Counter()  # "labelled" and "unlabelled" rows
        self._source = source

    def open(self, positions: Positions) -> None:
        self._source.open(positions)

    def close(self) -> None:
        self._source.close()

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


def learn_files(
    files: list[str], state: Path, reading: Reading, options: PublishOptions, stopper: Stopper
) -> None:
    check_endpoints(files, "-", reading)
    publisher_of = open_publishing(options, state)
    warn_if_compiling()
    total: Counter[str] = Counter()
    # Nobody waits for an answer, so there is one rebuild, at the end, and in this process.
    with Engine(state, schedule=None, trainer=train_here) as engine:
        for file in files:
            if not stopper.asked:
                total += _learn_file(engine, file, reading, stopper)
        stopper.interruptibly(engine.rebuild)
        if publisher_of and not stopper.asked:
            publish_last(publisher_of(engine))
        status = engine.status()
    say(f"{state}: holds {counted(status.examples, 'example')}, at version {status.version:,}.")
    if stopper.asked:
        say("Stopped early; run the same command again to finish.")
        raise typer.Exit(_INTERRUPTED)
    if total["rejected"] or total["unreadable"]:
        raise typer.Exit(1)
    if not total["labelled"]:
        raise SluiceError(
            'no row has a label to learn; give "intent", "out_of_scope", "slots" or "acts", '
            "or use `sluice parse --input` to answer them"
        )


def _learn_file(engine: Engine, file: str, reading: Reading, stopper: Stopper) -> Counter[str]:
    source = open_source(file, reading, engine.files)
    labelled = _WithoutRequests(Joining(source))
    loop = Loop(engine, [labelled], Sink(), [Complaints()])
    stopper.will(loop.stop)
    try:
        loop.run()
    except StateError:
        raise
    except SluiceError as error:  # One unreadable file costs the others nothing.
        say(f"error: {error}")
        loop.tally["unreadable"] += 1
    tally = loop.tally + labelled.tally
    if isinstance(source, DatasetSource | EditedFileSource):
        tally += source.tally
        tally["labelled"] += source.tally["gazetteers"]
        if reading.prune and tally["rejected"]:
            say(f"{file}: nothing was pruned, because a bad row may be one that is still wanted")
    elif reading.prune:
        say(f'{file}: nothing was pruned, because a pipe is a stream; send {{"retract": ID}}')
    if isinstance(source, EditedFileSource) and source.resumed and not tally["unlabelled"]:
        tally["labelled"] += 1
    if (done := summary(tally, _PHRASES)) or not tally["unreadable"]:
        say(f"{input_name(Path(file))}: {done or 'nothing new'}.")
    return tally
