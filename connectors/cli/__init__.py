"""The `sluice` command.

A command's module declares its options. The function imports what does the work, so that `--help`
and `status` start without numba.
"""

import gc
import os
import sys

import typer

from sluice.connectors.cli import export, learn, parse, registry, run, serve, status
from sluice.connectors.cli.eval.command import evaluate
from sluice.connectors.cli.stderr import say, show_logs
from sluice.state.errors import SluiceError

app = typer.Typer(
    help="Spoken language understanding that learns from a stream of labelled messages.",
    callback=show_logs,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (learn.learn, parse.parse, run.run, serve.serve, export.export, status.status):
    app.command()(_command)
for _command in (registry.snapshots, registry.rollback, export.examples):
    app.command()(_command)
app.command("eval")(evaluate)  # a function of that name would hide the builtin


def main() -> None:
    # Sluice does no dense algebra, and idle BLAS threads spin on every core as numpy starts.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing numba and River makes many objects and no garbage; collecting as they load is waste.
    gc.set_threshold(20_000)
    # Compiled code and SQLite give up the interpreter's lock, and wait this long to get it back.
    sys.setswitchinterval(0.0005)
    try:
        app(prog_name="sluice")
    except SluiceError as error:
        say(f"error: {error}")
        sys.exit(1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        say(f"error: {place}{error.strerror or error}")
        sys.exit(1)
    finally:
        gc.freeze()  # Nor is there any use in collecting them on the way out.
