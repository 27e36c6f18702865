"""Arguments and options that several commands share."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, cast

import typer

from sluice.connectors.kafka.address import Start

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_PART = r"(\d{1,9}(?:\.\d+)?)([smhdw]|$)"


def duration(text: str) -> timedelta:
    text = text.lower().replace(" ", "")
    seconds = sum(float(count) * _SECONDS[unit] for count, unit in re.findall(_PART, text))
    if not re.fullmatch(f"(?:{_PART})+", text) or not 0 < seconds < timedelta.max.total_seconds():
        raise typer.BadParameter(f"{text!r} is not a duration such as 90s, 15m, 12h or 7d")
    return timedelta(seconds=seconds)


def start(text: str) -> Start:
    if text in ("earliest", "latest"):
        return cast(Start, text)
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


MODEL = "A state folder, a snapshot file or a registry."
REGISTRY = "A folder, or s3://bucket/prefix."

Model = Annotated[str, typer.Argument(metavar="MODEL", help=MODEL)]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A state folder.")]
Registry = Annotated[str, typer.Argument(metavar="REGISTRY", help=REGISTRY)]
Format = Annotated[
    str | None, typer.Option(metavar="NAME", help="The files' format, if it is not recognised.")
]
