"""The one way that benchmarks report, and their shared command line.

A measure is a function from `Options` to `Figure`s. A module lists its own by name in
`MEASURES`, and `main("NAME", MEASURES)` makes a command of them. `make bench` runs those of the
modules that `benchmarks.speed` names, and of every benchmarks/kafka_*.py and http_*.py.
"""

import argparse
import os
import platform
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

import msgspec

from benchmarks import corpora


class Options(msgspec.Struct, frozen=True):
    dev: bool = False  # open no test split
    quick: bool = False  # tiny sizes, to see that a measure runs
    retrain: bool = False
    without: tuple[str, ...] = ()  # peers to leave out

    @property
    def rows(self) -> int | None:
        """The most rows to take from a corpus."""
        return 150 if self.quick else None

    @property
    def folds(self) -> int:
        return 2 if self.quick else 10


class Figure(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    value: float
    unit: str = ""
    at_least: float | None = None  # the project's target
    at_most: float | None = None
    note: str = ""

    def target(self) -> str:
        if self.at_least is not None:
            return f"≥ {self.at_least:g}" + (", missed" if self.value < self.at_least else "")
        if self.at_most is not None:
            return f"≤ {self.at_most:g}" + (", missed" if self.value > self.at_most else "")
        return ""


Measure = Callable[[Options], Iterable[Figure]]
Results = dict[str, list[Figure]]


def run_each(measures: Mapping[str, Measure], options: Options) -> Results:
    """A measure that fails is reported and left out, so that a long run keeps the others."""
    results = {}
    for name, measure in measures.items():
        start = time.perf_counter()
        try:
            results[name] = list(measure(options))
        except Exception:
            traceback.print_exc()
        print(f"{name}: {time.perf_counter() - start:.0f} s", file=sys.stderr)
    return results


def main(
    title: str,
    measures: Mapping[str, Measure],
    *,
    run: Callable[[dict[str, Measure], Options], Results] = run_each,
    plot: Callable[[Results, Path], None] | None = None,
) -> None:
    names, options, out = _read_arguments(title, measures)
    results = run({name: measures[name] for name in names}, options)
    _publish(out / title, results, options)
    if plot is not None:
        plot(results, out / f"{title}.png")
    if failed := [name for name in names if name not in results]:
        raise SystemExit(f"These measures failed: {', '.join(failed)}")


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def _read_arguments(title: str, known: Iterable[str]) -> tuple[list[str], Options, Path]:
    """The measures that the command line selects, its options, and the folder for results."""
    known = list(known)
    parser = argparse.ArgumentParser(f"python -m benchmarks.{title}")
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(known)} (default: all)")
    add(
        "--dev", action="store_true", help="score dev or held-out training rows, never a test split"
    )
    add("--quick", action="store_true", help="--dev at tiny sizes; the figures mean nothing")
    add("--retrain", action="store_true", help="train the peers again, and time them again")
    add("--without", action="append", default=[], choices=["spacy", "rasa", "vw"], help="a peer")
    add("--out", type=Path, default=corpora.CHECKOUT / "build" / "results", help="for the results")
    given = parser.parse_args()
    if unknown := [name for name in given.names if name not in known]:
        parser.error(f"no measure is named {unknown[0]!r}; choose from {', '.join(known)}")
    if not corpora.available():
        raise SystemExit(corpora.MISSING)
    options = Options(given.dev or given.quick, given.quick, given.retrain, tuple(given.without))
    return given.names or known, options, given.out


def _publish(stem: Path, results: Results, options: Options) -> None:
    """Print the results as Markdown, and save them as STEM.md and STEM.json."""
    machine = (
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}, numba {version('numba')}"
    )
    rows = "tiny samples" if options.quick else "dev rows" if options.dev else "test splits"
    tables = [f"### {name}\n\n{_table(figures)}" for name, figures in results.items()]
    page = "\n\n".join([f"Measured on {rows}. {machine}.", *tables]) + "\n"
    document = msgspec.json.encode({"machine": machine, "options": options, "results": results})
    stem.parent.mkdir(parents=True, exist_ok=True)
    stem.with_suffix(".json").write_bytes(msgspec.json.format(document))
    stem.with_suffix(".md").write_text(page, encoding="utf-8")
    print(page)
    print(f"Saved as {stem}.md and .json", file=sys.stderr)


def _table(figures: Sequence[Figure]) -> str:
    rows = [
        f"| {figure.name} | {number(figure.value)} {figure.unit} | {figure.target()} "
        f"| {figure.note} |"
        for figure in figures
    ]
    return "\n".join(["| Measure | Result | Target | Note |", "|---|---:|---|---|", *rows])
