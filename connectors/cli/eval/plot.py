"""A learning curve as a picture. matplotlib is an optional dependency."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

from sluice.connectors.extras import require
from sluice.engine.evaluation.report import CurvePoint
from sluice.state.errors import SluiceError

SUFFIXES = (".png", ".svg", ".pdf")


def check(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise SluiceError(f"{path}: cannot plot to this; end the name in {', '.join(SUFFIXES)}")
    require("matplotlib", "plot", "--plot")


def draw(curve: Sequence[CurvePoint], method: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    names = dict.fromkeys(name for point in curve for name in point.scores)
    for name, marker in zip(names, cycle("os^Dvx")):
        points = [point for point in curve if name in point.scores]
        percents = [100 * point.scores[name] for point in points]
        label = f"{name}: {percents[-1]:.1f}% at the end"
        # A decided score often lies on the plain one, which a solid line would hide.
        style = marker + (":" if name.startswith("decided") else "-")
        axes.plot([point.learnt for point in points], percents, style, label=label, clip_on=False)
    sizes = [point.learnt for point in curve]
    axes.set(xscale="log", ylim=(0, 100), xlabel="Examples learnt", ylabel="Score (%)")
    axes.set_title(f"Learning curve, {method}")
    axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
    axes.minorticks_off()
    axes.grid(color="0.9")
    axes.spines[["top", "right"]].set_visible(False)
    if names:
        axes.legend(loc="best", frameon=False)
    figure.savefig(path, dpi=150)
