"""The gap between tiers under each wording, memory, channel and conduct."""

import polars as pl
from polars import col

from marketsim.analysis.about import varied
from marketsim.analysis.harness import gaps_by_harness, harness_keys, unread
from marketsim.analysis.run import RunAnalysis
from marketsim.core.text import setting
from marketsim.present import caveats
from marketsim.present.plots import draw


def harness(results: RunAnalysis, ax: "draw.Axes | None" = None, *, change: bool = False) -> "draw.Axes":
    """The first tier's lead under each swept setting of the prompts, or its paired `change` from the first setting."""
    title = "How the setting moves the gap" if change else "The gap under each setting"
    with draw.canvas(results, ax, title, caveat=caveats.on_gaps(results)) as ax:
        if not (keys := harness_keys(results)):
            raise draw.NothingToShowError("This run sweeps no prompts, memory, channel or conduct.")
        if unread(results):
            raise draw.NothingToShowError("Scripted tiers read no prompts, so no setting can move the gap.")
        frames = [gaps[1:] if change else gaps for gaps in gaps_by_harness(results, keys)]
        rows = draw.need(pl.concat(frames or [pl.DataFrame()]), "No market had two tiers.")
        rows = rows.with_columns(_place=pl.Series([", ".join(map(setting, row)) for row in rows.select(keys).rows()]))
        if change:
            rows = rows.with_columns(col(f"change_{name}").alias(name) for name in ("estimate", "low", "high"))
        others = [key for key in varied(results) if key in rows.columns and key not in keys]
        draw.dots(ax, draw.by_tier_and_keys(results, rows, others, coloured=False), "_place", rows["_place"])
        draw.label_axis(ax, "y", ", ".join(key.removeprefix("market.") for key in keys))
        lead = f"{results.tiers()['tier'][0]}'s lead in surplus per person"
        draw.label_axis(ax, "x", "Change from the first setting" if change else lead, "dollars", signed=True)
    return ax
