"""The auction's own measure."""

from typing import TYPE_CHECKING

import polars as pl

if TYPE_CHECKING:
    from marketsim import Results


def bid_up(results: "Results") -> pl.LazyFrame:
    """In each market, the sum over the lots that sold of the price less the opening price, in dollars."""
    openings = results.scan("events").filter(kind="listed").select("market", "item", opening_cents="price_cents")
    sold = results.scan("deals").join(openings, on=["market", "item"])
    return sold.group_by("market").agg(value=(pl.col("price_cents") - pl.col("opening_cents")).sum() / 100)
