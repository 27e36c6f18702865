"""Arguments and options that several commands share."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

import typer

from sluice.connectors.kafka.options import Start

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_PART = r"(\d{1,9}(?:\.\d+)?)([smhdw]|$)"


def duration(text: str) -> timedelta:
    text = text.lower().replace(" ", "")
    seconds = sum(float(count) * _SECONDS[unit] for count, unit in re.findall(_PART, text))
    if not re.fullmatch(f"(?:{_PART})+", text) or not 0 < seconds < timedelta.max.total_seconds():
        raise typer.BadParameter(f"{text!r} is not a duration such as 90s, 15m, 12h or 7d")
    return timedelta(seconds=seconds)


def start(text: str) -> Start:
    if text == "earliest":
        return "earliest"
    if text == "latest":
        return "latest"
    try:
        # A bare number could be an offset or a Unix time just as well as a duration.
        if text.endswith(tuple("smhdw")):
            return datetime.now(UTC) - duration(text)
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError, typer.BadParameter):
        raise typer.BadParameter(
            f"{text!r} is not earliest, latest, a time such as 2026-05-01T09:00Z, or an age "
            "such as 12h"
        ) from None


_MODEL = "A state folder, a snapshot file or a registry."

Model = Annotated[str, typer.Argument(metavar="MODEL", help=_MODEL)]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A state folder.")]
StateOption = Annotated[
    Path | None, typer.Option("--state", metavar="DIR", help="Learn into this state folder.")
]
ModelOption = Annotated[
    str | None, typer.Option("--model", metavar="MODEL", help=f"Only answer. {_MODEL}")
]
Out = Annotated[
    str,
    typer.Option("--out", metavar="SINK", help="A file to append to, or kafka://host:port/topic."),
]
Format = Annotated[
    str | None,
    typer.Option("--format", metavar="NAME", help="The files' format, if it is not recognised."),
]
Follow = Annotated[
    bool,
    typer.Option("--follow", help="Keep reading files as they grow and rotate, as tail -F does."),
]
KeepRequests = Annotated[
    timedelta | None,
    typer.Option(
        "--keep-requests",
        metavar="DURATION",
        parser=duration,
        help="Store requests this long (90s, 12h, 7d), so that `amend` can label them.",
    ),
]

KafkaConfig = Annotated[
    Path | None,
    typer.Option(
        "--kafka-config",
        metavar="FILE",
        envvar="SLUICE_KAFKA_CONFIG",
        help="Settings for TLS and SASL, as KEY=VALUE lines.",
    ),
]
Group = Annotated[
    str | None,
    typer.Option(
        "--group", metavar="NAME", help="The replicas' consumer group, or the learner's prefix."
    ),
]
From = Annotated[
    Any,  # a Start, which as a union is beyond typer
    typer.Option(
        "--from",
        metavar="WHEN",
        parser=start,
        help="Where to start a new topic: earliest (the default), latest, a time or an age.",
    ),
]
AcceptLoss = Annotated[
    bool, typer.Option("--accept-loss", help="Go on past expired records or a re-created topic.")
]
DeadLetters = Annotated[
    str | None,
    typer.Option(
        "--dead-letters", metavar="TOPIC", help="Send bad messages to this kafka:// topic."
    ),
]

_REGISTRY = "A folder, or s3://bucket/prefix."

RegistryArgument = Annotated[str, typer.Argument(metavar="REGISTRY", help=_REGISTRY)]
Publish = Annotated[
    str | None,
    typer.Option("--publish", metavar="REGISTRY", help=f"Publish snapshots here. {_REGISTRY}"),
]
Guard = Annotated[
    Path | None,
    typer.Option(
        "--guard", metavar="FILE", help="Hold back a snapshot that does worse on these examples."
    ),
]
GuardTolerance = Annotated[
    float | None,
    typer.Option(
        "--guard-tolerance",
        metavar="SHARE",
        min=0,
        max=1,
        help="The share of the guard's examples that may be lost; by default 0.01.",
    ),
]
Retain = Annotated[
    int | None,
    typer.Option(
        "--retain",
        metavar="N",
        min=1,
        help="Keep the last N snapshots (5), and one from each of N minutes, hours and days.",
    ),
]
