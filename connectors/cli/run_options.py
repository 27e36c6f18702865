"""The groups of options that `run`, `serve` and `learn` share, and the checks that they fit."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, is_dataclass
from datetime import timedelta
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

from sluice.connectors.cli import options
from sluice.connectors.kafka.address import KafkaOptions, is_kafka


@dataclass(frozen=True)
class PublishOptions:
    publish: Annotated[
        str | None, Option(metavar="REGISTRY", help=f"Publish snapshots here. {options.REGISTRY}")
    ] = None
    guard: Annotated[
        Path | None,
        Option(metavar="FILE", help="Hold back a snapshot that does worse on these examples."),
    ] = None
    guard_tolerance: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            min=0,
            max=1,
            help="The share of the guard's examples that may be lost; by default 0.01.",
        ),
    ] = None
    retain: Annotated[
        int | None,
        Option(
            metavar="N",
            min=1,
            help="Keep the last N snapshots (5), and one from each of N minutes, hours and days.",
        ),
    ] = None

    def __post_init__(self) -> None:
        _needs("--publish", self.publish, {"--guard": self.guard, "--retain": self.retain})
        _needs("--guard", self.guard, {"--guard-tolerance": self.guard_tolerance})


@dataclass(frozen=True)
class RunOptions:
    state: Annotated[Path | None, Option(metavar="DIR", help="Learn into this state folder.")] = (
        None
    )
    model: Annotated[
        str | None, Option("--model", metavar="MODEL", help=f"Only answer. {options.MODEL}")
    ] = None
    out: Annotated[
        str, Option(metavar="SINK", help="A file to append to, or kafka://host:port/topic.")
    ] = "-"
    follow: Annotated[
        bool,
        Option("--follow", help="Keep reading files as they grow and rotate, as tail -F does."),
    ] = False
    keep_requests: Annotated[
        timedelta | None,
        Option(
            metavar="DURATION",
            parser=options.duration,
            help="Store requests this long (90s, 12h, 7d), so that `amend` can label them.",
        ),
    ] = None
    format: options.Format = None
    start: Annotated[
        Any,  # a Start, which as a union is beyond typer
        Option(
            "--from",
            metavar="WHEN",
            parser=options.start,
            help="Where to start a new topic: earliest (the default), latest, a time or an age.",
        ),
    ] = None
    group: Annotated[
        str | None,
        Option(metavar="NAME", help="The replicas' consumer group, or the learner's prefix."),
    ] = None
    accept_loss: Annotated[
        bool, Option("--accept-loss", help="Go on past expired records or a re-created topic.")
    ] = False
    dead_letters: Annotated[
        str | None, Option(metavar="TOPIC", help="Send bad messages to this kafka:// topic.")
    ] = None
    kafka_config: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            envvar="SLUICE_KAFKA_CONFIG",
            help="Settings for TLS and SASL, as KEY=VALUE lines.",
        ),
    ] = None

    @property
    def kafka(self) -> KafkaOptions:
        return KafkaOptions(self.kafka_config, self.group, self.start, self.accept_loss)

    def check(self, sources: Sequence[str], publishing: PublishOptions) -> None:
        if (self.state is None) == (self.model is None):
            raise BadParameter(
                "give either --state DIR, to learn, or --model MODEL, to only answer"
            )
        for_learner = {"--keep-requests": self.keep_requests, "--publish": publishing.publish}
        _needs("--state, as a replica stores and learns nothing", self.state, for_learner)
        for_topics = {"--group": self.group, "--from": self.start}
        for_topics["--accept-loss"] = self.accept_loss or None
        _needs("a kafka:// source", next(filter(is_kafka, sources), None), for_topics)
        if self.dead_letters is not None and not is_kafka(self.dead_letters):
            raise BadParameter("--dead-letters takes kafka://host:port/topic")


def with_groups(command: Callable[..., None]) -> Any:
    """typer has no groups of options, so a dataclass parameter stands for its fields."""
    own = inspect.signature(command).parameters
    groups = {name: own[name].annotation for name in own if is_dataclass(own[name].annotation)}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    def grouped(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field: given.pop(field) for field in fields[name]})
        command(**given)

    flat = [option for name in own for option in fields.get(name, {name: own[name]}).values()]
    flat = [option.replace(kind=option.KEYWORD_ONLY) for option in flat]
    grouped.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    return wraps(command)(grouped)


def _needs(what: str, given: object, options: Mapping[str, object]) -> None:
    for name, value in options.items():
        if value is not None and given is None:
            raise BadParameter(f"{name} needs {what}")
