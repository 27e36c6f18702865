from typing import Annotated

import typer

from sluice.connectors.cli import options
from sluice.connectors.cli.console import say
from sluice.connectors.cli.running import EFFECTS, Stopper, summary
from sluice.connectors.cli.wiring import Plan, PublishOptions, wire
from sluice.connectors.kafka.options import KafkaOptions


def run(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...", help="Files, kafka://host:port/topic, or - for standard input."
        ),
    ],
    state: options.StateOption = None,
    model: options.ModelOption = None,
    out: options.Out = "-",
    follow: options.Follow = False,
    keep_requests: options.KeepRequests = None,
    format: options.Format = None,
    start: options.From = None,
    group: options.Group = None,
    accept_loss: options.AcceptLoss = False,
    dead_letters: options.DeadLetters = None,
    kafka_config: options.KafkaConfig = None,
    publish: options.Publish = None,
    guard: options.Guard = None,
    guard_tolerance: options.GuardTolerance = None,
    retain: options.Retain = None,
) -> None:
    """Learn the examples in a stream and answer its requests.

    It ends when its sources do, with the model rebuilt and saved. After Ctrl-C or SIGTERM, the
    next run resumes where this one stopped.
    """
    plan = Plan(
        sources=sources,
        state=state,
        model=model,
        out=out,
        follow=follow,
        format=format,
        keep_requests=keep_requests,
        dead_letters=dead_letters,
        kafka=KafkaOptions(kafka_config, group, start, accept_loss),
        publish=PublishOptions(publish, guard, guard_tolerance, retain),
    )
    stopper = Stopper()
    with wire(plan, stopper) as (answerer, engine, loop):
        stopper.will(loop.stop)
        loop.run()
        if engine is not None:
            stopper.rebuild(engine)
        version = answerer.status().version
    ending = "Stopped" if stopper.asked else "Done"
    say(f"{ending} at version {version:,}: {summary(loop.tally, EFFECTS) or 'nothing new'}.")
