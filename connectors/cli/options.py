"""Arguments and options that several commands share."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_PART = r"(\d{1,9}(?:\.\d+)?)([smhdw]|$)"


def duration(text: str) -> timedelta:
    text = text.lower().replace(" ", "")
    seconds = sum(float(count) * _SECONDS[unit] for count, unit in re.findall(_PART, text))
    if not re.fullmatch(f"(?:{_PART})+", text) or not 0 < seconds < timedelta.max.total_seconds():
        raise typer.BadParameter(f"{text!r} is not a duration such as 90s, 15m, 12h or 7d")
    return timedelta(seconds=seconds)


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
    str, typer.Option("--out", metavar="SINK", help="Where results go. A file is appended to.")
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
