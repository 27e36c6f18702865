"""A report as tables for a terminal. The summary comes last, where it stays in view."""

from collections.abc import Mapping

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sluice.connectors.cli.stderr import counted, printable
from sluice.engine.evaluation.report import NoisyReport, Report, Section


def show(report: Report, method: str) -> None:
    console = Console(highlight=False)
    sections = {"Intent": report.intents, "Slot": report.slots, "Item": report.items}
    scored = {kind: section for kind, section in sections.items() if section is not None}
    for kind, section in scored.items():
        if section.labels:
            console.print(_by_label(kind, section))
    console.print(f"{counted(report.examples, 'example')}, {method}", style="bold")
    summary = _table("", "All right", "Precision", "Recall", "F1", "Mean F1", "Calib. error")
    for kind, section in scored.items():
        shares = section.accuracy, section.precision, section.recall, section.f1, section.macro_f1
        error = "" if section.calibration_error is None else f"{section.calibration_error:.3f}"
        summary.add_row(f"{kind}s", *map(_percent, shares), error)
    if report.frames:
        summary.add_row("Frames", _percent(report.frames.accuracy))
    if decided := report.decided:
        summary.add_row("Decided intents", _percent(decided.intents.accuracy))
        if decided.frames:
            summary.add_row("Decided frames", _percent(decided.frames.accuracy))
    if summary.rows:
        console.print(summary)
    if (abstention := report.abstention) is not None:
        if abstention.answered is not None:
            examples = counted(abstention.in_scope, "example")
            console.print(f"Answered {_percent(abstention.answered)} of {examples} with an intent")
        if abstention.abstained is not None:
            examples = counted(abstention.out_of_scope, "out-of-scope example")
            console.print(f"Abstained on {_percent(abstention.abstained)} of {examples}")


def show_robustness(plain: Report, noisy: Mapping[str, NoisyReport]) -> None:
    # A heading takes two lines, so that all six fit in 80 columns.
    names = (name.removesuffix(" accuracy").capitalize() for name in plain.headlines())
    headings = (name.replace(" ", "\n").replace("f1", "F1") for name in names)
    table = _table("Noise", "Changed", *headings)
    table.add_row("plain", "", *map(_percent, plain.headlines().values()), style="bold")
    for kind, under in noisy.items():
        table.add_row(kind, f"{under.changed:,}", *map(_percent, under.report.headlines().values()))
    Console(highlight=False).print(table)


def _by_label(kind: str, section: Section) -> Table:
    table = _table(kind, "Precision", "Recall", "F1", "Labelled", "Predicted")
    for label, score in sorted(section.labels.items(), key=lambda entry: -entry[1].support):
        shares = map(_percent, (score.precision, score.recall, score.f1))
        table.add_row(Text(printable(label)), *shares, f"{score.support:,}", f"{score.predicted:,}")
    return table


def _table(first: str, *others: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column(first, overflow="fold")
    for heading in others:
        table.add_column(heading, justify="right", no_wrap=True)
    return table


def _percent(share: float) -> str:
    return f"{share:.1%}"
