"""`sluice eval`: its options, and the checks that they fit together."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from sluice.connectors.cli import options

DEFAULT_FOLDS = 5


def evaluate(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE", help="Labelled examples, and any values.")
    ],
    test: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Learn FILE... and score this. Repeatable.")
    ] = None,
    folds: Annotated[
        int | None,
        Option(min=2, max=100, metavar="K", help=f"Cross-validate; {DEFAULT_FOLDS} by default."),
    ] = None,
    stream: Annotated[
        bool, Option("--stream", help="Parse each example, then learn it, in order.")
    ] = False,
    model: Annotated[
        str | None, Option("--model", metavar="MODEL", help="Score this model on FILE...")
    ] = None,
    unseen: Annotated[
        bool, Option("--unseen", help="Score only examples whose words were not learnt.")
    ] = False,
    robustness: Annotated[
        bool, Option("--robustness", help="Also score with punctuation, typos and other noise.")
    ] = False,
    ranking: Annotated[
        Literal["full", "crf", "hdpsm"],
        Option(help="Rank slots as Sluice does, by the CRF alone, or as the paper does."),
    ] = "full",
    candidates: Annotated[
        int | None, Option(min=1, max=1000, metavar="N", help="How many CRF paths to rank.")
    ] = None,
    features: Annotated[
        Literal["full", "paper"], Option(help="The CRF's features: Sluice's, or the HDPSM paper's.")
    ] = "full",
    seed: Annotated[int, Option(help="For the folds, the curve's samples and the noise.")] = 0,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw a learning curve, as .png, .svg or .pdf.")
    ] = None,
    mistakes: Annotated[
        Path | None, Option(metavar="FILE", help="Write each wrong answer beside its example.")
    ] = None,
    format: options.Format = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, as when output is piped.")] = False,
) -> None:
    """Measure accuracy: cross-validated, on a test file, or as a stream."""
    ways = {"--test": test, "--folds": folds, "--stream": stream, "--model": model}
    chosen = [flag for flag, given in ways.items() if given]
    if len(chosen) > 1:
        raise typer.BadParameter(f"{' and '.join(chosen)} are different ways to score; give one.")
    if model and (plot or unseen or features != "full"):
        raise typer.BadParameter(
            "--plot, --unseen and --features need the training files; "
            "give those, with --test, in place of --model."
        )
    if stream and unseen:
        raise typer.BadParameter("--unseen works with --test or --folds, but not with --stream.")
    for output in filter(None, (plot, mistakes)):
        _check_output(output, [*files, *(test or ())])
    from sluice.connectors.cli.eval import plot as plotting
    from sluice.connectors.cli.eval.job import Evaluation
    from sluice.engine.evaluation.protocols import Variant

    if plot:
        plotting.check(plot)
    variant = Variant(ranking, candidates, features)
    job = Evaluation(
        variant,
        format,
        seed=seed,
        unseen=unseen,
        wants_curve=plot is not None,
        wants_robustness=robustness,
    )
    if model:
        scores = job.saved_model(model, files)
    elif stream:
        scores = job.parse_then_learn(files)
    elif test:
        scores = job.held_out(files, test)
    else:
        scores = job.cross_validate(files, folds or DEFAULT_FOLDS)
    scores.show(as_json=as_json)
    if mistakes:
        scores.write_mistakes(mistakes)
    if plot:
        plotting.draw(scores.curve, scores.method, plot)
    if job.rejected:
        raise typer.Exit(1)


def _check_output(path: Path, inputs: list[Path]) -> None:
    """Before the work, which may take minutes."""
    if path.is_dir() or not path.parent.is_dir():
        raise typer.BadParameter(f"cannot write {path}; name a file in a folder that exists.")
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise typer.BadParameter(f"{path} is also an input; write to another file.")
