from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from sluice.connectors.cli import options
from sluice.connectors.cli.open_model import open_replica
from sluice.connectors.cli.outcomes import Complaints

if TYPE_CHECKING:
    from sluice.engine.streaming.protocols import Record


def parse(
    model: options.Model,
    texts: Annotated[
        list[str] | None, typer.Argument(metavar="TEXT", help="Utterances, each in quotes.")
    ] = None,
    input: Annotated[
        str | None,
        typer.Option(
            "--input", metavar="FILE", help="Requests in any format; - for standard input."
        ),
    ] = None,
    format: options.Format = None,
) -> None:
    """Parse texts, or each utterance in a file.

    There is one result for each input, in order. Labels in the file are ignored. A bad row gets
    an error as its result, and the exit status is then 1.
    """
    if bool(texts) == (input is not None):
        raise typer.BadParameter("give either TEXT... or --input FILE")
    from sluice.connectors.cli.endpoints import Reading, check_endpoints, open_sink, open_source
    from sluice.connectors.files.datasets import RecordsSource
    from sluice.engine.streaming.loop import Loop

    reading = Reading(format, as_request=True)
    if input is not None:
        check_endpoints([input], "-", reading)
    source = RecordsSource(_records(texts or [])) if input is None else open_source(input, reading)
    with open_replica(model, follow=False) as replica, closing(open_sink("-")) as sink:
        loop = Loop(replica, [source], sink, [Complaints()], answer_every_error=True)
        loop.run()
    if loop.tally["rejected"]:
        raise typer.Exit(1)


def _records(texts: list[str]) -> Iterator["Record"]:
    from sluice.engine.schema.errors import MessageError
    from sluice.engine.schema.validation import read_request
    from sluice.engine.streaming.protocols import Record

    for number, text in enumerate(texts, 1):
        try:
            yield Record(read_request(text), f"text {number}")
        except MessageError as error:
            yield Record(error, f"text {number}")
