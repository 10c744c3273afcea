"""What each tier was asked to do, how often it failed to answer, and what its calls cost."""

from collections.abc import Sequence

import polars as pl
from polars import col

from marketsim.analysis.frames import in_batches, market_labels, place_in, ratio, tier_order, total_if_known
from marketsim.store.tables import Tables


def tier_activity(tables: Tables, by: Sequence[str] = (), tiers: Sequence[str] = ()) -> pl.DataFrame:
    """For each tier: its `agents` in all markets, their `turns`, and the `forfeits` among those."""
    return (
        in_batches(tables, _activity)
        .join(market_labels(tables, *by).collect(), on="market")
        .group_by(*by, "tier")
        .agg(col("policy").unique().sort().str.join(", "), col("agents", "turns", "forfeits").cast(pl.Int64).sum())
        .with_columns(forfeit_rate=ratio(col("forfeits"), col("turns")))
        .sort(*by, place_in("tier", tier_order(tables, tiers)))
    )


def agent_activity(tables: Tables) -> pl.DataFrame:
    """For each market and agent: its `turns` and `forfeits`, null for none."""
    return in_batches(tables, lambda batch: _agents(batch).select("market", "agent", "turns", "forfeits").collect())


def _activity(tables: Tables) -> pl.DataFrame:
    tiers = _agents(tables).group_by("market", "tier", "policy")
    return tiers.agg(col("turns", "forfeits").sum(), agents=pl.len()).collect()


def _agents(tables: Tables) -> pl.LazyFrame:
    who = ["market", "agent"]
    turns = tables.scan("turns").group_by(who).agg(turns=pl.len())
    forfeits = tables.scan("events").filter(col("kind") == "forfeited").group_by(who).agg(forfeits=pl.len())
    return tables.scan("agents").join(turns, on=who, how="left").join(forfeits, on=who, how="left")


def spending(tables: Tables) -> pl.DataFrame:
    """For each tier and model: calls, tokens and dollars. Only `cost_usd`, not `spent_usd`, counts reused replies."""
    tokens = col("input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens").sum()
    groups = tables.scan("calls").group_by("tier", "model")
    totals = groups.agg(
        pl.len().cast(pl.Int64).alias("calls"), tokens, total_if_known("cost_usd"), col("spent_usd").sum()
    )
    return totals.sort("tier", "model").collect()


def forfeits_by_decider(tables: Tables) -> pl.DataFrame:
    """`turns` and `forfeits` by the tier that decided them, which after a swap is not the one assigned."""
    forfeited = tables.scan("events").filter(kind="forfeited").select("market", "turn", forfeits=1)
    turns = tables.scan("turns").select("market", "turn", "tier").join(forfeited, on=["market", "turn"], how="left")
    return turns.group_by("tier").agg(col("forfeits").sum(), turns=pl.len()).sort("tier").collect()
