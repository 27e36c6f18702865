from contextlib import closing
from typing import Annotated

import typer

from sluice.connectors.cli import options
from sluice.connectors.cli.console import say
from sluice.connectors.cli.running import (
    EFFECTS,
    Complaints,
    Stopper,
    check_role,
    open_answerer,
    summary,
)


def run(
    sources: Annotated[
        list[str], typer.Argument(metavar="SOURCE...", help="Files, or - for standard input.")
    ],
    state: options.StateOption = None,
    model: options.ModelOption = None,
    out: options.Out = "-",
    follow: options.Follow = False,
    keep_requests: options.KeepRequests = None,
    format: options.Format = None,
) -> None:
    """Learn the examples in a stream and answer its requests.

    It ends when its sources do, with the model rebuilt and saved. After Ctrl-C or SIGTERM, the
    next run resumes where this one stopped.
    """
    check_role(state, model, keep_requests)
    stopper = Stopper()
    from sluice.connectors.endpoints import Reading, check_endpoints, open_sink, open_source
    from sluice.engine.loop import Loop
    from sluice.engine.replica import Replica

    reading = Reading(format, follow)
    check_endpoints(sources, out, reading, model)
    # The sink opens second: a refused second writer must not mend the first one's results file.
    with open_answerer(state, model, keep_requests) as answerer, closing(open_sink(out)) as sink:
        engine = None if isinstance(answerer, Replica) else answerer
        archive = engine.archive if engine else None
        opened = [open_source(source, reading, archive) for source in sources]
        loop = Loop(answerer, opened, sink, [Complaints()])
        stopper.will(loop.stop)
        loop.run()
        if engine is not None:
            stopper.rebuild(engine)
        version = answerer.status().version
    ending = "Stopped" if stopper.asked else "Done"
    say(f"{ending} at version {version:,}: {summary(loop.tally, EFFECTS) or 'nothing new'}.")
