from typing import Annotated

from typer import Argument

from sluice.connectors.cli.run_options import PublishOptions, RunOptions, with_groups
from sluice.connectors.cli.signals import Stopper
from sluice.connectors.cli.stderr import EFFECTS, say, summary

_SOURCES = "Files, kafka://host:port/topic, or - for standard input."


@with_groups
def run(
    sources: Annotated[list[str], Argument(metavar="SOURCE", help=_SOURCES)],
    options: RunOptions,
    publishing: PublishOptions,
) -> None:
    """Learn the examples in a stream and answer its requests.

    It ends when its sources do, with the model rebuilt and saved. After Ctrl-C or SIGTERM, the
    next run resumes where this one stopped.
    """
    options.check(sources, publishing)
    stopper = Stopper()
    from sluice.connectors.cli.wiring import wire

    with wire(sources, options, publishing, stopper) as (processor, engine, loop):
        loop.run()
        if engine is not None:
            stopper.interruptibly(engine.rebuild)
    ending, done = "Stopped" if stopper.asked else "Done", summary(loop.tally, EFFECTS)
    say(f"{ending} at version {processor.status().version:,}: {done or 'nothing new'}.")
