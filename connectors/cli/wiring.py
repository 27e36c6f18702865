"""From the options of `run` or `serve` to a loop, with everything around it open."""

import gc
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import typer

from sluice.connectors.cli import endpoints
from sluice.connectors.cli.endpoints import Complaints
from sluice.connectors.cli.open_model import open_replica, registry_at, warn_if_compiling
from sluice.connectors.cli.publishing import open_publishing, publish_last
from sluice.connectors.cli.run_options import PublishOptions, RunOptions
from sluice.connectors.cli.signals import Stopper
from sluice.connectors.cli.stderr import say
from sluice.connectors.kafka.address import is_kafka
from sluice.engine.runtime.engine import Engine
from sluice.engine.serving.backlog import Backlog
from sluice.engine.streaming.loop import Loop
from sluice.engine.streaming.protocols import Processor, RejectSink
from sluice.state.folder import StateFolder

_WAITING_SECONDS = 0.2
_GRACE_SECONDS = 5.0


@contextmanager
def wire(
    names: Sequence[str],
    options: RunOptions,
    publishing: PublishOptions,
    stopper: Stopper,
    serving: bool = False,
) -> Iterator[tuple[Processor, Engine | None, Loop]]:
    """The caller runs the loop. Unless that raises, the model is then published a last time."""
    reading, out, topics = endpoints.Reading(options.format, options.follow), options.out, None
    if any(map(is_kafka, [*names, out, options.dead_letters or ""])):
        topics = endpoints.open_topics(names, out, options.dead_letters, options.kafka)
    files = [name for name in names if not is_kafka(name)]
    endpoints.check_endpoints(files, "-" if is_kafka(out) else out, reading, options.model)
    publisher_of = open_publishing(publishing, options.state)
    with ExitStack() as opened:
        engine, model, keep = None, options.model or "", options.keep_requests
        if options.state is None:
            _wait_for(model, stopper, serving or options.follow or any(map(is_kafka, names)))
        else:
            warn_if_compiling()
            engine = opened.enter_context(Engine(options.state, keep_requests=keep))
        processor = engine or opened.enter_context(open_replica(model))
        # The sink opens second: a refused second writer must not mend the first one's results file.
        to_topic = topics and is_kafka(out) and topics.sink(processor, lambda: stopper.asked)
        sink = opened.enter_context(closing(to_topic or endpoints.open_sink(out)))
        rejects: list[RejectSink] = [Complaints()]
        if topics and options.dead_letters:
            letters = topics.dead_letters(processor, lambda: stopper.asked)
            rejects.append(opened.enter_context(closing(letters)))
        index = engine.files if engine else None
        sources = [
            topics.source(name, processor, engine)
            if topics and is_kafka(name)
            else endpoints.open_source(name, reading, index, processor.report_lag)
            for name in names
        ]
        publisher = None
        if publisher_of and engine:
            backlog = Backlog()
            sources = list(map(backlog.watch, sources))
            publisher = publisher_of(engine, caught_up=backlog.is_read)
        # Part of a file is no model that anyone asked for.
        is_live = serving or not all(source.finite for source in sources)
        if publisher and is_live:
            opened.callback(publisher.close)
            publisher.start()
        gc.freeze()  # A full collection over the libraries' objects would pause every request.
        stopper.will((loop := Loop(processor, sources, sink, rejects)).stop)
        yield processor, engine, loop
        if publisher and (is_live or not stopper.asked):
            publish_last(publisher)


def _wait_for(model: str, stopper: Stopper, is_endless: bool) -> None:
    """A replica that starts beside a new learner waits for its first snapshot."""
    # The learner may not have made the folder yet. Or the path is mistyped, so this wait is short.
    path, deadline = Path(model), time.monotonic() + _GRACE_SECONDS * is_endless
    while not (registry_at(model) or path.is_file() or StateFolder(path).journal.exists()):
        if time.monotonic() >= deadline:
            return
        time.sleep(_WAITING_SECONDS)
    if (registry := registry_at(model)) and registry.listing().served is None:
        say(f"{model}: waiting for its first snapshot.")
        while registry.listing().served is None:
            if stopper.asked:
                raise typer.Exit
            time.sleep(_WAITING_SECONDS)
