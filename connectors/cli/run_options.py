"""The options that `run` and `serve` share, and the checks that they fit together."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import typer

from sluice.connectors.cli import options
from sluice.connectors.kafka.address import is_kafka
from sluice.connectors.kafka.options import KafkaOptions

if TYPE_CHECKING:
    from sluice.connectors.cli.publishing import Publishing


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
        from sluice.connectors.cli.publishing import Publishing

        return Publishing(self.registry, state, self.guard, self.tolerance, self.retain)


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Making one checks that the options fit together."""

    sources: Sequence[str]
    state: Path | None
    model: str | None
    out: str
    follow: bool
    format: str | None
    keep_requests: timedelta | None
    dead_letters: str | None
    kafka: KafkaOptions
    publish: PublishOptions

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


Planner = Callable[[Sequence[str]], Plan]  # from a command's sources


def _plan(
    sources: Sequence[str],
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
) -> Plan:
    return Plan(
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


def with_plan_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options of `_plan` to a command, whose first parameter receives a Planner."""
    _, *own = inspect.signature(command).parameters.values()
    _, *shared = inspect.signature(_plan).parameters.values()

    @wraps(command)
    def extended(**given: Any) -> None:
        chosen = {option.name: given.pop(option.name) for option in shared}
        command(partial(_plan, **chosen), **given)

    # typer reads a command's options from its signature.
    extended.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    return extended


def _needs(what: str, given: object, options: Mapping[str, object]) -> None:
    for name, value in options.items():
        if value is not None and given is None:
            raise typer.BadParameter(f"{name} needs {what}")
