from contextlib import closing
from typing import Annotated

import typer

from sluice.connectors.cli import options

_TEXTS, _INPUT = "Utterances, each in quotes.", "Requests in any format; - for standard input."


def parse(
    model: options.Model,
    texts: Annotated[list[str] | None, typer.Argument(metavar="TEXT", help=_TEXTS)] = None,
    input: Annotated[str | None, typer.Option(metavar="FILE", help=_INPUT)] = None,
    format: options.Format = None,
) -> None:
    """Parse texts, or each utterance in a file.

    There is one result for each input, in order. Labels in the file are ignored. A bad row gets
    an error as its result, and the exit status is then 1.
    """
    if bool(texts) == (input is not None):
        raise typer.BadParameter("give either TEXT... or --input FILE")
    from sluice.connectors.cli.endpoints import Complaints, open_requests, open_sink
    from sluice.connectors.cli.open_model import open_replica
    from sluice.engine.streaming.loop import Loop

    source = open_requests(texts or [], input, format)
    with open_replica(model, follow=False) as replica, closing(open_sink("-")) as sink:
        loop = Loop(replica, [source], sink, [Complaints()], answer_every_error=True)
        loop.run()
    if loop.tally["rejected"]:
        raise typer.Exit(1)
