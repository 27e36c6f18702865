from typing import Annotated

import typer

from sluice.connectors.cli.outcomes import EFFECTS, summary
from sluice.connectors.cli.run_options import Planner, with_plan_options
from sluice.connectors.cli.signals import Stopper
from sluice.connectors.cli.stderr import say
from sluice.connectors.cli.wiring import wire


@with_plan_options
def run(
    planner: Planner,
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE", help="Files, kafka://host:port/topic, or - for standard input."
        ),
    ],
) -> None:
    """Learn the examples in a stream and answer its requests.

    It ends when its sources do, with the model rebuilt and saved. After Ctrl-C or SIGTERM, the
    next run resumes where this one stopped.
    """
    plan = planner(sources)
    stopper = Stopper()
    with wire(plan, stopper) as (processor, engine, loop):
        stopper.will(loop.stop)
        loop.run()
        if engine is not None:
            stopper.rebuild(engine)
        version = processor.status().version
    ending = "Stopped" if stopper.asked else "Done"
    say(f"{ending} at version {version:,}: {summary(loop.tally, EFFECTS) or 'nothing new'}.")
