from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sluice.connectors.cli import options
from sluice.connectors.cli.open_model import warn_if_compiling
from sluice.connectors.cli.outcomes import EFFECTS, Complaints, summary
from sluice.connectors.cli.run_options import PublishOptions
from sluice.connectors.cli.signals import Stopper
from sluice.connectors.cli.stderr import counted, say
from sluice.connectors.cli.wiring import publish_last
from sluice.state.errors import SluiceError, StateError

if TYPE_CHECKING:
    from sluice.connectors.cli.endpoints import Reading
    from sluice.engine.runtime.engine import Engine

_INTERRUPTED = 130
_PHRASES = EFFECTS | {
    "new values": ("value", "added"),
    "pruned values": ("value", "withdrawn"),
    "unlabelled": ("unlabelled row", "left out"),
    "gone": ("row", "gone from the file (--prune retracts)"),
    "gone values": ("value", "gone from the file (--prune withdraws)"),
}


def learn(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE", help="JSON Lines or datasets; - for standard input."),
    ],
    state: Annotated[Path, typer.Option(metavar="DIR", help="The state folder; made if missing.")],
    format: options.Format = None,
    prune: Annotated[
        bool, typer.Option("--prune", help="Retract the rows that are gone from an edited dataset.")
    ] = False,
    publish: options.Publish = None,
    guard: options.Guard = None,
    guard_tolerance: options.GuardTolerance = None,
    retain: options.Retain = None,
) -> None:
    """Learn from files, rebuild the CRF and exit.

    JSON Lines resumes after what was read before. Any other format is a dataset, of which only
    the edits are applied. Bad rows are named, the rest are kept, and the exit status is 1.
    """
    publish_options = PublishOptions(publish, guard, guard_tolerance, retain)
    publish_options.check()
    stopper = Stopper()
    from sluice.connectors.cli.endpoints import Reading, check_endpoints

    reading = Reading(format, prune=prune)
    check_endpoints(files, "-", reading)
    publishing = publish_options.open(state)
    warn_if_compiling()
    from sluice.engine.runtime.engine import Engine
    from sluice.engine.runtime.trainer import train_here

    total: Counter[str] = Counter()
    # Nobody waits for an answer, so there is one rebuild, at the end, and in this process.
    with Engine(state, schedule=None, trainer=train_here) as engine:
        for file in files:
            if not stopper.asked:
                total += _learn_file(engine, file, reading, stopper)
        stopper.rebuild(engine)
        if publishing and not stopper.asked:
            publish_last(publishing.of(engine))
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


def _learn_file(engine: "Engine", file: str, reading: "Reading", stopper: Stopper) -> Counter[str]:
    from sluice.connectors.cli.endpoints import open_source
    from sluice.connectors.cli.learning import LessonsOnly
    from sluice.connectors.files.datasets import DatasetSource
    from sluice.connectors.files.jsonl import FileSource
    from sluice.connectors.files.sinks import NoSink
    from sluice.connectors.lines import input_name
    from sluice.engine.streaming.loop import Loop

    source = open_source(file, reading, engine.files)
    lessons = LessonsOnly(source)
    loop = Loop(engine, [lessons], NoSink(), [Complaints()])
    stopper.will(loop.stop)
    try:
        loop.run()
    except StateError:
        raise
    except SluiceError as error:  # One unreadable file costs the others nothing.
        say(f"error: {error}")
        loop.tally["unreadable"] += 1
    tally = loop.tally + lessons.tally
    if isinstance(source, DatasetSource):
        tally += source.tally
        tally["labelled"] += source.tally["unchanged"] + source.tally["gazetteers"]
        if reading.prune and tally["rejected"]:
            say(f"{file}: nothing was pruned, because a bad row may be one that is still wanted")
    elif isinstance(source, FileSource) and source.resumed and not tally["unlabelled"]:
        tally["labelled"] += 1
    if reading.prune and not isinstance(source, DatasetSource):
        say(f'{file}: nothing was pruned, because JSON Lines is a stream; send {{"retract": ID}}')
    if (done := summary(tally, _PHRASES)) or not tally["unreadable"]:
        say(f"{input_name(Path(file))}: {done or 'nothing new'}.")
    return tally
