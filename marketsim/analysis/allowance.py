"""Purchases that fill no want and are paid from a person's allowance. See docs/measures.md.

Nobody stated what such an item is worth, so these purchases have no surplus. They are counted here, and every other
measure of deals reads `valued_deals`.
"""

import polars as pl
from polars import col

from marketsim.store.tables import Tables

FROM_ALLOWANCE = col("allowance").fill_null(False)

_COUNT = pl.len().cast(pl.Int64)
_SPENT = (col("price_cents") + col("buyer_fee_cents").fill_null(0)).sum()
_SELLERS_GAIN = (col("price_cents") - col("seller_fee_cents").fill_null(0) - col("cost_cents")).sum()


def valued_deals(tables: Tables) -> pl.LazyFrame:
    """The deals that count toward surplus and prices: all but those paid from an allowance."""
    return tables.scan("deals").filter(~FROM_ALLOWANCE)


def allowance_deals(tables: Tables) -> pl.DataFrame:
    """The rest."""
    return tables.scan("deals").filter(FROM_ALLOWANCE).collect()


def with_market_allowances(markets: pl.DataFrame, tables: Tables) -> pl.DataFrame:
    """Add each market's allowance purchases, what they cost and what their sellers gained, if the run has any."""
    if (deals := allowance_deals(tables)).is_empty():
        return markets
    figures = {"allowance_purchases": _COUNT, "allowance_spent_cents": _SPENT, "allowance_gain_cents": _SELLERS_GAIN}
    return _joined(markets, deals.group_by("market").agg(**figures), ["market"])


def with_personal_allowances(people: pl.DataFrame, tables: Tables) -> pl.DataFrame:
    """Add what each person bought from their allowance, and sold to someone's, if the run has any such purchase."""
    if (deals := allowance_deals(tables)).is_empty():
        return people
    bought = deals.group_by("market", agent="buyer").agg(allowance_purchases=_COUNT, allowance_spent_cents=_SPENT)
    sold = deals.group_by("market", agent="seller").agg(allowance_sales=_COUNT, allowance_gain_cents=_SELLERS_GAIN)
    return _joined(_joined(people, bought, ["market", "agent"]), sold, ["market", "agent"])


def _joined(rows: pl.DataFrame, totals: pl.DataFrame, on: list[str]) -> pl.DataFrame:
    added = totals.drop(on).columns
    return rows.join(totals, on=on, how="left", maintain_order="left").with_columns(col(added).fill_null(0))
