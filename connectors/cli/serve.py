import re
import time
from typing import Annotated

from typer import Argument, BadParameter, Option

from sluice.connectors.cli.run_options import PublishOptions, RunOptions, with_groups
from sluice.connectors.cli.signals import Stopper
from sluice.connectors.cli.stderr import say
from sluice.connectors.extras import require

_STOP_SECONDS = 0.2  # how long a signal can go unnoticed
_TOKEN = "Require this for everything but the health checks."
_PARSE_TOKEN = "A second token, which may only parse."


@with_groups
def serve(
    sources: Annotated[
        list[str] | None, Argument(metavar="SOURCE", help="Streams to read meanwhile.")
    ] = None,
    host: Annotated[
        str, Option("--host", metavar="HOST", help="Any but loopback needs --token.")
    ] = "127.0.0.1",
    port: Annotated[
        int, Option("--port", metavar="PORT", min=0, max=65535, help="0 takes any free one.")
    ] = 8000,
    token: Annotated[
        str | None, Option(metavar="SECRET", envvar="SLUICE_TOKEN", help=_TOKEN)
    ] = None,
    parse_token: Annotated[
        str | None, Option(metavar="SECRET", envvar="SLUICE_PARSE_TOKEN", help=_PARSE_TOKEN)
    ] = None,
    *,
    options: RunOptions,
    publishing: PublishOptions,
) -> None:
    """Parse and learn over HTTP, with a console for corrections.

    It also stands in for Rasa's NLU server. It runs until Ctrl-C or SIGTERM, even if its sources
    end.
    """
    options.check(sources := sources or [], publishing)
    stopper = Stopper()
    for module in ("starlette", "uvicorn", "httptools", "uvloop", "prometheus_client"):
        require(module, "http", "serve")
    from sluice.connectors.cli.wiring import wire
    from sluice.connectors.http.auth import Tokens, is_loopback
    from sluice.connectors.http.server import address_of, reserve, serving

    _check_tokens(token, parse_token, is_exposed=not is_loopback(host))
    with (
        reserve(host, port) as listener,
        wire(sources, options, publishing, stopper, serving=True) as (processor, _, loop),
        serving(processor, Tokens(token, parse_token), listener, on_end=loop.stop),
    ):
        say(f"Serving version {processor.status().version:,} at {address_of(listener)}")
        loop.run()
        while not loop.stopped:
            time.sleep(_STOP_SECONDS)
    say(f"Stopped at version {processor.status().version:,}.")


def _check_tokens(token: str | None, parse_token: str | None, *, is_exposed: bool) -> None:
    for secret in (token, parse_token):
        if secret is not None and not re.fullmatch(r"[!-~]+", secret):
            raise BadParameter("a token must be printable ASCII with no space, and not empty")
    if parse_token is not None and token in (None, parse_token):
        raise BadParameter("--parse-token needs a different --token to guard everything else")
    if is_exposed and token is None:
        raise BadParameter(
            "anyone who can reach that --host could teach and read this model; "
            "set a secret in SLUICE_TOKEN or --token, or stay on 127.0.0.1"
        )
