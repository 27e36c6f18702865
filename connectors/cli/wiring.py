"""From the options of `run` and `serve` to a loop, with everything around it open."""

import gc
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import typer

from sluice.connectors.cli.console import say
from sluice.connectors.cli.running import Complaints, Stopper
from sluice.connectors.kafka.address import is_kafka
from sluice.connectors.kafka.options import KafkaOptions
from sluice.connectors.models import open_replica, registry_at, warn_if_compiling

if TYPE_CHECKING:
    from sluice.connectors.publishing import Publishing
    from sluice.engine.engine import Engine
    from sluice.engine.loop import Loop
    from sluice.engine.publisher import Publisher
    from sluice.engine.replica import Replica
    from sluice.engine.streams import RejectSink

_WAITING_SECONDS = 0.2
_GRACE_SECONDS = 5.0


class PublishOptions(NamedTuple):
    registry: str | None = None
    guard: Path | None = None
    tolerance: float | None = None
    retain: int | None = None

    def check(self) -> None:
        _needs("--publish", self.registry, {"--guard": self.guard, "--retain": self.retain})
        _needs("--guard", self.guard, {"--guard-tolerance": self.tolerance})

    def open(self, state: Path) -> "Publishing | None":
        if self.registry is None:
            return None
        from sluice.connectors.publishing import Publishing

        return Publishing(self.registry, state, self.guard, self.tolerance, self.retain)


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Making one checks that the options fit together."""

    sources: Sequence[str]
    state: Path | None
    model: str | None
    out: str = "-"
    follow: bool = False
    format: str | None = None
    keep_requests: timedelta | None = None
    dead_letters: str | None = None
    kafka: KafkaOptions = field(default_factory=KafkaOptions)
    publish: PublishOptions = field(default_factory=PublishOptions)

    def __post_init__(self) -> None:
        if (self.state is None) == (self.model is None):
            raise typer.BadParameter(
                "give either --state DIR, to learn, or --model MODEL, to only answer"
            )
        for_learner = {"--keep-requests": self.keep_requests, "--publish": self.publish.registry}
        _needs("--state, as a replica stores and learns nothing", self.state, for_learner)
        self.publish.check()
        kafka = self.kafka
        for_topics = {"--group": kafka.group, "--from": kafka.start}
        for_topics["--accept-loss"] = "given" if kafka.accept_loss else None
        _needs("a kafka:// source", next(filter(is_kafka, self.sources), None), for_topics)
        if self.dead_letters is not None and not is_kafka(self.dead_letters):
            raise typer.BadParameter("--dead-letters takes kafka://host:port/topic")


class Wired(NamedTuple):
    answerer: "Engine | Replica"
    engine: "Engine | None"  # the answerer, if it learns
    loop: "Loop"


@contextmanager
def wire(plan: Plan, stopper: Stopper, *, serving: bool = False) -> Iterator[Wired]:
    """The caller runs the loop. Unless that raises, the model is then published a last time."""
    from sluice.connectors import endpoints
    from sluice.engine.loop import Loop

    reading = endpoints.Reading(plan.format, plan.follow)
    topics = None
    if any(map(is_kafka, [*plan.sources, plan.out, plan.dead_letters or ""])):
        topics = endpoints.open_topics(plan.sources, plan.out, plan.dead_letters, plan.kafka)
    files = [source for source in plan.sources if not is_kafka(source)]
    endpoints.check_endpoints(files, "-" if is_kafka(plan.out) else plan.out, reading, plan.model)
    publishing = plan.publish.open(plan.state) if plan.state else None
    with ExitStack() as opened:
        engine = opened.enter_context(_open_engine(plan)) if plan.model is None else None
        answerer = engine or opened.enter_context(_open_replica(plan, stopper))
        # The sink opens second: a refused second writer must not mend the first one's results file.
        if topics and is_kafka(plan.out):
            sink = topics.sink(answerer, lambda: stopper.asked)
        else:
            sink = endpoints.open_sink(plan.out)
        opened.enter_context(closing(sink))
        rejects: list[RejectSink] = [Complaints()]
        if topics and plan.dead_letters:
            letters = topics.dead_letters(answerer, lambda: stopper.asked)
            rejects.append(opened.enter_context(closing(letters)))
        archive = engine.archive if engine else None
        sources = [
            topics.source(name, answerer, engine)
            if topics and is_kafka(name)
            else endpoints.open_source(name, reading, archive, answerer.report_lag)
            for name in plan.sources
        ]
        publisher = publishing.of(engine) if publishing and engine else None
        # Part of a file is no model that anyone asked for.
        is_live = serving or not all(source.finite for source in sources)
        if publisher and is_live:
            opened.callback(publisher.close)
            publisher.start()
        gc.freeze()  # A full collection over the libraries' objects would pause every request.
        yield Wired(answerer, engine, Loop(answerer, sources, sink, rejects))
        if publisher and (is_live or not stopper.asked):
            publish_last(publisher)


def publish_last(publisher: "Publisher") -> None:
    publisher.close()
    if entry := publisher.publish():
        say(f"Published version {entry.version:,} as snapshot {entry.number}.")


def _open_engine(plan: Plan) -> "Engine":
    warn_if_compiling()
    from sluice.engine.engine import Engine

    return Engine(plan.state, keep_requests=plan.keep_requests)


def _open_replica(plan: Plan, stopper: Stopper) -> "Replica":
    """A replica that starts beside a new learner waits for its first snapshot."""
    model = plan.model or ""
    # The learner may not have made the folder yet. Or the path is mistyped, so this wait is short.
    deadline = time.monotonic() + _GRACE_SECONDS * any(map(is_kafka, plan.sources))
    while not (registry_at(model) or Path(model).exists()) and time.monotonic() < deadline:
        time.sleep(_WAITING_SECONDS)
    if (registry := registry_at(model)) and registry.listing().served is None:
        say(f"{model}: waiting for its first snapshot.")
        while registry.listing().served is None:
            if stopper.asked:
                raise typer.Exit
            time.sleep(_WAITING_SECONDS)
    return open_replica(model)


def _needs(what: str, given: object, options: Mapping[str, object]) -> None:
    for name, value in options.items():
        if value is not None and given is None:
            raise typer.BadParameter(f"{name} needs {what}")
