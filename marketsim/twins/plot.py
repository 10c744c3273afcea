"""The validation's plot. This module loads Matplotlib, so import it only to draw."""

from typing import Any

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from marketsim.present.plots.draw import COLOURS, INK, RULE, SOFT
from marketsim.spec.provenance import MEASURES
from marketsim.twins.validation import Checked

_SERIES = {
    "mean": ("Overall mean", "#999999", "^"),
    "additive": ("Additive effects", COLOURS[1], "s"),
    "twins": ("Twins", COLOURS[0], "o"),
}


def validation_figure(checked: Checked) -> Figure:
    """A panel for each measure, with a point for each pairing and each way of predicting it."""
    figure = Figure(figsize=(8.6, 8.2), layout="constrained")
    scores = checked.scores()
    for ax, (measure, label) in zip(figure.subplots(2, 2).flat, MEASURES.items(), strict=True):
        _panel(ax, checked.cells.filter(measure=measure), scores[measure].model_dump() if measure in scores else {})
        ax.set_title(label, loc="left", fontsize=10.5, fontweight="bold", color=INK)
    figure.suptitle(f"Scripted twins and two baselines, on {checked.left_out} left out of the fit", color=INK)
    note = "Each point is a pairing. On the line, the prediction is exact. Legends give the mean absolute error."
    if not checked.cells["gainful"].all():
        note += "\nHollow points are negotiations in which no price suits both sides; the errors leave them out."
    figure.supxlabel(note, fontsize=8.5, color=SOFT)
    return figure


def _panel(ax: Axes, cells: pl.DataFrame, errors: dict[str, Any]) -> None:
    for column, (name, colour, marker) in _SERIES.items():
        for gainful in (True, False):
            rows = cells.filter(gainful=gainful).drop_nulls(["observed", column])
            label = (f"{name}: {errors[column]:.3g}" if errors else name) if gainful else None
            look: dict[str, Any] = {"fillstyle": "full" if gainful else "none", "markersize": 5, "alpha": 0.8}
            ax.plot(rows["observed"], rows[column], marker, color=colour, label=label, **look)
    ends = (min(ax.get_xlim()[0], ax.get_ylim()[0]), max(ax.get_xlim()[1], ax.get_ylim()[1]))
    ax.plot(ends, ends, color=SOFT, linewidth=0.8, zorder=1)
    ax.set(xlim=ends, ylim=ends, xlabel="Observed", ylabel="Predicted", axisbelow=True)
    ax.grid(color=RULE)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(fontsize=8, framealpha=0.7, reverse=True)
