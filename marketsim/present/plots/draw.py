"""What every plot shares. Nothing here changes Matplotlib's backend or settings."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from marketsim.analysis import about
from marketsim.analysis.run import RunAnalysis
from marketsim.core.errors import InputError, suggest
from marketsim.core.text import count, listed, printable, setting

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes  # other modules name it as draw.Axes, and so need not import Matplotlib


SIZE = (5.4, 3.8)  # inches
# Okabe and Ito's palette, with grey for its yellow. A marker goes with each colour, for print in black and white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#888888")
MARKERS = "os^Dv<>PX"
INK, SOFT, RULE = "#1c2330", "#586174", "#e3e6ec"
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # a name with dollar signs is not a formula
_NEUTRAL = (INK, "#882255", "#999933", "#44AA99", "#332288", "#AA4499", "#117733", "#888888")  # Tol's: not for tiers
_DASHES = ("-", "--", ":", "-.")


class NothingToShowError(Exception):
    """Raised while drawing, with a sentence that is shown in the plot's place."""


class Series(NamedTuple):
    """Estimates to draw alike. The rows have `estimate`, `low` and `high`."""

    label: str
    rows: pl.DataFrame
    style: dict[str, Any]


@contextmanager
def canvas(
    results: RunAnalysis, ax: "Axes | None", title: str, *, intervals: bool | str = True, caveat: str = ""
) -> Iterator["Axes"]:
    """Axes to draw on, new unless given. Afterwards they get their title, legend, and note on scripted tiers.

    The note also says that the intervals are across replicates, or whatever `intervals` says instead; and then the
    `caveat`, on how tiers were assigned.
    """
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=SIZE, layout="constrained")[1]
    kinds = {
        "Scripted, so no model is measured": about.scripted(results),
        "Custom": about.tiers_with(results, "custom", "mcp"),
    }
    notes = [f"{kind}: {listed(names)}." for kind, names in kinds.items() if names]
    try:
        yield ax
    except NothingToShowError as why:
        ax.set_axis_off()
        ax.text(
            0.5, 0.5, wrapped(str(why), 50, 6), ha="center", va="center", color=SOFT, transform=ax.transAxes, **PLAIN
        )
    else:
        replicates = results.markets["replicate"].n_unique()
        notes = [caveat, *notes] if caveat else notes
        if isinstance(intervals, str):
            notes.insert(0, intervals)
        elif intervals:
            notes.insert(0, f"95% intervals, {count(replicates, 'replicate')}." if replicates > 1 else "One replicate.")
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(SOFT)
    ax.tick_params(labelsize=9, color=SOFT)
    ax.set_axisbelow(True)
    pad = 9 + 14 * _legend(ax)
    ax.set_title(wrapped(title, 52), loc="left", fontsize=10.5, fontweight="bold", color=INK, pad=pad, y=1, **PLAIN)
    under: Any = ("axes fraction", ax.xaxis.label if ax.axison else "axes fraction")
    place = {"xycoords": under, "xytext": (0, -5), "textcoords": "offset points", "ha": "right", "va": "top"}
    ax.annotate(wrapped(" ".join(notes), 84, 5), (1, 0), fontsize=7.5, color=SOFT, **place, **PLAIN)


def _legend(ax: "Axes") -> int:
    """Put a legend above the axes if anything is labelled, and count its rows."""
    handles, labels = ax.get_legend_handles_labels()
    if not handles:
        return 0
    columns = max(1, min(len(labels), 52 // (max(map(len, labels)) + 4)))
    spacing: dict[str, Any] = {"borderaxespad": 0.3, "borderpad": 0.1, "columnspacing": 1.2, "handletextpad": 0.4}
    legend = ax.legend(
        handles, labels, loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, frameon=False, fontsize=8.5, **spacing
    )
    for text in legend.get_texts():
        text.set(**PLAIN)
    return math.ceil(len(labels) / columns)


def check_choice(what: str, given: str, choices: Sequence[str]) -> None:
    """Refuse an option that a plot does not have."""
    if given not in choices:
        raise InputError(f"there is no {what} '{given}'. {suggest(str(given), choices)}")


def need(rows: pl.DataFrame, otherwise: str) -> pl.DataFrame:
    """The rows that have an estimate, or all of them if there is no such column. There must be some."""
    rows = rows.drop_nulls("estimate") if "estimate" in rows.columns else rows
    if rows.is_empty():
        raise NothingToShowError(otherwise)
    return rows


def wrapped(text: str, width: int, lines: int = 2) -> str:
    """Anyone's text, made safe and short enough for a label."""
    return "\n".join(textwrap.wrap(printable(text), width, max_lines=lines, placeholder="…"))


def legend_label(text: str) -> str:
    """A label that a legend will show: Matplotlib hides those that begin with an underscore."""
    return f" {wrapped(text, 56, 1)}" if text else ""


def tier_style(results: RunAnalysis, tier: str, variant: int = 0) -> dict[str, Any]:
    """A tier's colour and marker, the same in every plot. Variants of one tier differ in their dashes."""
    names = about.tiers(results)
    place = names.index(tier) if tier in names else len(names)
    style = {"color": COLOURS[place % len(COLOURS)], "marker": MARKERS[place % len(MARKERS)]}
    return style | {"linestyle": _DASHES[variant % len(_DASHES)], "fillstyle": "none" if variant % 2 else "full"}


def neutral_style(place: int = 0) -> dict[str, Any]:
    """The look of a series that is not a tier."""
    return {"color": _NEUTRAL[place % len(_NEUTRAL)], "marker": MARKERS[place % len(MARKERS)], "linestyle": "-"}


def by_tier(results: RunAnalysis, rows: pl.DataFrame, column: str = "tier") -> list[Series]:
    """A series for each tier that has rows, in the experiment's order."""
    parts = ((tier, rows.filter(pl.col(column) == tier)) for tier in about.tiers(results))
    return [Series(tier, part, tier_style(results, tier)) for tier, part in parts if part.height]


def label_axis(ax: "Axes", axis: str, label: str, unit: str | None = None, *, signed: bool = False) -> None:
    """Label the "x" or "y" axis. One with a unit holds values: it gets a grid, and a line at zero if `signed`."""
    from matplotlib.ticker import FuncFormatter, MaxNLocator

    along = ax.xaxis if axis == "x" else ax.yaxis
    units = {"dollars": " (dollars)", "share": " (points)" if signed else " (%)", "index": " (0 to 1)"}
    text = wrapped(label + units.get(unit or "", ""), 52 if axis == "x" else 38)
    along.set_label_text(text, fontsize=9, color=INK, **PLAIN)
    if unit:
        scale = 100 if unit == "share" else 1
        along.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        along.set_major_formatter(FuncFormatter(lambda x, _: f"{round(x * scale, 9) + 0:,.10g}".replace("-", "−")))
        along.grid(True, color=RULE, linewidth=0.7)
    if signed:
        (ax.axvline if axis == "x" else ax.axhline)(0, color=SOFT, linewidth=0.9, zorder=1)


def name_rows(ax: "Axes", names: Sequence[str]) -> None:
    """Name the places 0, 1, ... down the y axis."""
    ax.set_yticks(range(len(names)), [wrapped(name, 24, 2 if len(names) < 13 else 1) for name in names], **PLAIN)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)


def dots(ax: "Axes", series: Sequence[Series], column: str, names: Iterable[str]) -> None:
    """A row for each name in the text `column`, and in it each series' estimate and interval."""
    places = {name: place for place, name in enumerate(dict.fromkeys(names))}
    for number, (label, rows, style) in enumerate(series):
        shift = (number - (len(series) - 1) / 2) * min(0.28, 0.75 / len(series))
        y = [places[name] + shift for name in rows[column]]
        ax.hlines(y, values(rows["low"]), values(rows["high"]), color=style["color"], linewidth=1.5)
        marks: dict[str, Any] = {**style, "linestyle": "", "markersize": 5}
        ax.plot(values(rows["estimate"]), y, label=legend_label(label), **marks)
    name_rows(ax, list(places))


def lines(ax: "Axes", series: Sequence[Series], column: str) -> None:
    """Each series along the numeric `column`, with its interval as a band."""
    from matplotlib.ticker import MaxNLocator

    for label, unsorted, style in series:
        rows = unsorted.sort(column)
        x, low, high = (values(rows[name]) for name in (column, "low", "high"))
        if rows.height > 1:
            ax.fill_between(x, low, high, color=style["color"], alpha=0.15, linewidth=0)
        else:
            ax.vlines(x, low, high, color=style["color"])
        size = 4.5 if rows.height < 16 else 2.5
        ax.plot(x, values(rows["estimate"]), label=legend_label(label), linewidth=1.4, markersize=size, **style)
    if series and series[0].rows[column].dtype.is_integer():
        ax.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def values(column: pl.Series) -> Any:
    """A column as floats, with NaN, which Matplotlib skips, for null."""
    return column.cast(pl.Float64).to_numpy()


def by_tier_and_keys(results: RunAnalysis, rows: pl.DataFrame, others: list[str], coloured: bool) -> list[Series]:
    """A series for each tier and each value of the other keys, in the tier's colour if `coloured`."""
    series: list[Series] = []
    for variant, group in enumerate(rows.partition_by(others) if others else [rows]):
        which = ", ".join(f"{key} {setting(group[key][0])}" for key in others)
        for (tier,), own in group.partition_by("tier", as_dict=True).items():
            style = tier_style(results, tier, variant) if tier and coloured else neutral_style(len(series))
            named = tier if coloured or rows["tier"].n_unique() > 1 else None
            series.append(Series(", ".join(filter(None, [named, which])), own, style))
    return series
