"""From the plan of `run` or `serve` to a loop, with everything around it open."""

import gc
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import typer

from sluice.connectors.cli.open_model import open_replica, registry_at, warn_if_compiling
from sluice.connectors.cli.outcomes import Complaints
from sluice.connectors.cli.run_options import Plan
from sluice.connectors.cli.signals import Stopper
from sluice.connectors.cli.stderr import say
from sluice.connectors.kafka.address import is_kafka
from sluice.state.folder import StateFolder

if TYPE_CHECKING:
    from sluice.engine.runtime.engine import Engine
    from sluice.engine.serving.publisher import Publisher
    from sluice.engine.serving.replica import Replica
    from sluice.engine.streaming.loop import Loop
    from sluice.engine.streaming.protocols import RejectSink

_WAITING_SECONDS = 0.2
_GRACE_SECONDS = 5.0


class Wired(NamedTuple):
    processor: "Engine | Replica"
    engine: "Engine | None"  # the processor, if it learns
    loop: "Loop"


@contextmanager
def wire(plan: Plan, stopper: Stopper, *, serving: bool = False) -> Iterator[Wired]:
    """The caller runs the loop. Unless that raises, the model is then published a last time."""
    from sluice.connectors.cli import endpoints
    from sluice.engine.streaming.loop import Loop

    reading = endpoints.Reading(plan.format, plan.follow)
    topics = None
    if any(map(is_kafka, [*plan.sources, plan.out, plan.dead_letters or ""])):
        topics = endpoints.open_topics(plan.sources, plan.out, plan.dead_letters, plan.kafka)
    files = [source for source in plan.sources if not is_kafka(source)]
    endpoints.check_endpoints(files, "-" if is_kafka(plan.out) else plan.out, reading, plan.model)
    publishing = plan.publish.open(plan.state) if plan.state else None
    with ExitStack() as opened:
        engine = opened.enter_context(_open_engine(plan)) if plan.model is None else None
        processor = engine or opened.enter_context(_open_replica(plan, stopper, serving))
        # The sink opens second: a refused second writer must not mend the first one's results file.
        if topics and is_kafka(plan.out):
            sink = topics.sink(processor, lambda: stopper.asked)
        else:
            sink = endpoints.open_sink(plan.out)
        opened.enter_context(closing(sink))
        rejects: list[RejectSink] = [Complaints()]
        if topics and plan.dead_letters:
            letters = topics.dead_letters(processor, lambda: stopper.asked)
            rejects.append(opened.enter_context(closing(letters)))
        index = engine.files if engine else None
        sources = [
            topics.source(name, processor, engine)
            if topics and is_kafka(name)
            else endpoints.open_source(name, reading, index, processor.report_lag)
            for name in plan.sources
        ]
        publisher = publishing.of(engine) if publishing and engine else None
        # Part of a file is no model that anyone asked for.
        is_live = serving or not all(source.finite for source in sources)
        if publisher and is_live:
            opened.callback(publisher.close)
            publisher.start()
        gc.freeze()  # A full collection over the libraries' objects would pause every request.
        yield Wired(processor, engine, Loop(processor, sources, sink, rejects))
        if publisher and (is_live or not stopper.asked):
            publish_last(publisher)


def publish_last(publisher: "Publisher") -> None:
    publisher.close()
    if entry := publisher.publish():
        say(f"Published version {entry.version:,} as snapshot {entry.number}.")


def _open_engine(plan: Plan) -> "Engine":
    warn_if_compiling()
    from sluice.engine.runtime.engine import Engine

    return Engine(plan.state, keep_requests=plan.keep_requests)


def _open_replica(plan: Plan, stopper: Stopper, serving: bool) -> "Replica":
    """A replica that starts beside a new learner waits for its first snapshot."""
    model = plan.model or ""
    # The learner may not have made the folder yet. Or the path is mistyped, so this wait is short.
    is_endless = serving or plan.follow or any(map(is_kafka, plan.sources))
    deadline = time.monotonic() + _GRACE_SECONDS * is_endless
    while not _holds_anything(model) and time.monotonic() < deadline:
        time.sleep(_WAITING_SECONDS)
    if (registry := registry_at(model)) and registry.listing().served is None:
        say(f"{model}: waiting for its first snapshot.")
        while registry.listing().served is None:
            if stopper.asked:
                raise typer.Exit
            time.sleep(_WAITING_SECONDS)
    return open_replica(model)


def _holds_anything(model: str) -> bool:
    path = Path(model)
    return bool(registry_at(model)) or path.is_file() or StateFolder(path).journal.exists()
