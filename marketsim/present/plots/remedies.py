"""Plots of remedies and of routing."""

from typing import TYPE_CHECKING, Any

from marketsim.analysis import about
from marketsim.analysis import remedies as analysis
from marketsim.analysis.run import RunAnalysis
from marketsim.core.money import dollars
from marketsim.present.plots.canvas import (
    PLAIN,
    SOFT,
    NothingToShowError,
    by_tier_and_keys,
    canvas,
    check_choice,
    dots,
    label_axis,
    legend_label,
    need,
    values,
)
from marketsim.spec.fields import cents

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_BESIDE: dict[str, Any] = {"xytext": (4, -12), "textcoords": "offset points", "fontsize": 8, "color": SOFT}


def remedies(results: RunAnalysis, name: str = "surplus", ax: "Axes | None" = None) -> "Axes":
    """Each remedy's paired effect on a measure, such as "surplus" or "tier_gap", or on "cost"."""
    check_choice("measure", name, [*analysis.KNOWN, "cost"])
    name = analysis.cost_measure(results) if name == "cost" else name
    label, unit = analysis.KNOWN[name]
    with canvas(results, ax, label) as ax:
        if not analysis.has_remedies(results):
            raise NothingToShowError("This run sweeps no remedies: see [sweep.remedy].")
        rows = need(analysis.remedies(results).filter(measure=name), f"{label} is not defined for this run.")
        others = [key for key in about.varied(results) if key != analysis.KEY]
        series = by_tier_and_keys(results, rows, others, coloured=name != "tier_gap" and not others)
        dots(ax, series, analysis.KEY, rows[analysis.KEY])
        label_axis(ax, "x", f"Paired change from {results.markets[analysis.KEY][0]}", unit, signed=True)
    return ax


def routing(results: RunAnalysis, ax: "Axes | None" = None) -> "Axes":
    """The surplus of people on a router against their model cost; with no cost, against the strong tier's turns."""
    rows = analysis.routing(results, about.scenarios(results))
    paid = analysis.paid(rows)
    x = "cost_usd" if paid else "strong_share"
    with canvas(results, ax, f"Surplus against {'model cost' if paid else 'use of the strong tier'}") as ax:
        rows = need(rows, "Nobody in this run has a router.").drop_nulls(x).sort("threshold")
        # The keys that do more than set the threshold.
        others = [key for key in about.varied(results) if not key.endswith(".threshold")]
        others = [key for key in others if rows.select(key, "threshold").n_unique() > rows["threshold"].n_unique()]
        for label, own, style in by_tier_and_keys(results, rows, others, coloured=True):
            ax.vlines(values(own[x]), values(own["low"]), values(own["high"]), color=style["color"], alpha=0.4)
            ax.plot(values(own[x]), values(own["estimate"]), label=legend_label(label), markersize=5, **style)
            for *place, threshold in own.select(x, "estimate", "threshold").rows() if rows.height <= 12 else ():
                ax.annotate(dollars(cents(threshold)), (place[0], place[1]), **_BESIDE, **PLAIN)
        ax.margins(x=0.09)
        along = "Model cost per person" if paid else "Turns sent to the strong tier"
        label_axis(ax, "x", along, "dollars" if paid else "share")
        label_axis(ax, "y", "Surplus per person", "dollars")
    return ax
