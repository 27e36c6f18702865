"""One picture of the three timings that every engine has on SNIPS."""

from pathlib import Path

from matplotlib.figure import Figure as Canvas

from benchmarks.engines.harness import PEERS, SLUICE, VOWPAL_WABBIT
from benchmarks.figures import Results, number

TIMINGS = ("median parse", "learning CPU time", "start to first answer")
ENGINES = (SLUICE, *PEERS)


def draw(results: Results, path: Path) -> None:
    """Dots, not bars, because the length of a bar means nothing on a logarithmic axis."""
    named = {figure.name: figure for figures in results.values() for figure in figures}
    timings = [timing for timing in TIMINGS if f"Sluice on snips, {timing}" in named]
    if not timings:
        return
    canvas = Canvas(figsize=(1.5 + 3.2 * len(timings), 3), layout="constrained")
    canvas.suptitle("Trained on SNIPS. Further left is faster; the scales are logarithmic.")
    panels = canvas.subplots(1, len(timings), sharey=True, squeeze=False)[0]
    for timing, axes in zip(timings, panels, strict=True):
        for engine in ENGINES:
            if figure := named.get(f"{engine.title} on snips, {timing}"):
                row = engine.title + ("\n(intents only)" if engine == VOWPAL_WABBIT else "")
                axes.plot(figure.value, row, "o", color="C0" if engine == SLUICE else "grey", ms=9)
                label = f"{number(figure.value)} {figure.unit}"
                axes.annotate(
                    label, (figure.value, row), (0, 7), textcoords="offset points", ha="center"
                )
                axes.set_xlabel(f"{timing[0].upper()}{timing[1:]} ({figure.unit})")
        axes.set_xscale("log")
        axes.margins(x=0.2, y=0.2)
        axes.grid(axis="y", color="0.9")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    canvas.savefig(path, dpi=150)
