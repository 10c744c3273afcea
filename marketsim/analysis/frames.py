"""Polars helpers that several measures share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl
from polars import col

from marketsim.analysis.allowance import valued_deals
from marketsim.core.errors import InputError, suggest
from marketsim.core.registry import MechanismSpec, spec_or_default
from marketsim.core.text import setting
from marketsim.store.tables import Tables

_BATCH = 80_000  # items and turns


class _Span(NamedTuple):
    """The tables of some consecutive markets."""

    tables: Tables
    first: int
    last: int

    def scan(self, table: str, /) -> pl.LazyFrame:
        return self.tables.scan(table).filter(col("market").is_between(self.first, self.last))


class Relabelled(NamedTuple):
    """A run's tables, with some columns of `markets` replaced."""

    tables: Tables
    columns: Mapping[str, pl.Expr]

    def scan(self, table: str, /) -> pl.LazyFrame:
        rows = self.tables.scan(table)
        return rows.with_columns(**self.columns) if table == "markets" else rows


def in_batches(tables: Tables, measure: Callable[[Tables], pl.DataFrame]) -> pl.DataFrame:
    """A measure of a few whole markets at a time, stacked, so that its joins take no more memory in a larger run."""
    if isinstance(tables, _Span):
        return measure(tables)
    counts = tables.scan("items").group_by("market").len()
    markets = market_labels(tables, "turns").join(counts, on="market", how="left").sort("market")
    batches = markets.group_by(pl.sum_horizontal("len", "turns").cum_sum() // _BATCH, maintain_order=True)
    spans = batches.agg(first=col("market").min(), last=col("market").max()).select("first", "last")
    parts = [measure(_Span(tables, *span)) for span in spans.collect(engine="streaming").rows()]
    return pl.concat(parts) if parts else measure(_Span(tables, 0, 0))


def ratio(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
    """Part over whole, and null unless the whole is positive."""
    return pl.when(whole > 0).then(part / whole)


def total_if_known(column: str) -> pl.Expr:
    """A column's sum, and null if any of it is unknown."""
    return pl.when(col(column).null_count() == 0).then(col(column).sum()).alias(column)


def asked_keys(by: Sequence[str]) -> list[str]:
    """What a caller asks to split a measure by: one name, or several."""
    return [by] if isinstance(by, str) else list(dict.fromkeys(by))


def market_keys(tables: Tables, by: Sequence[str]) -> list[str]:
    """The columns of `markets` by which a caller asks to split a measure."""
    keys = asked_keys(by)
    columns = tables.scan("markets").collect_schema().names()
    for key in keys:
        if key not in columns:
            raise InputError(f"the markets table has no column '{key}'. {suggest(key, columns)}")
    return keys


def market_labels(tables: Tables, *columns: str) -> pl.LazyFrame:
    """`market` and some other columns of `markets`."""
    return tables.scan("markets").select(*dict.fromkeys(["market", *columns]))


def described_deals(tables: Tables, *columns: str) -> pl.DataFrame:
    """Some columns of each valued deal, which may include its item's `ask_cents`, `seller_tier` and `buyer_tier`."""

    def describe(batch: Tables) -> pl.DataFrame:
        asks = batch.scan("items").select("market", "item", "ask_cents")
        deals = valued_deals(batch).join(asks, on=["market", "item"], how="left", maintain_order="left")
        for side in ("seller", "buyer"):
            agents = batch.scan("agents").select("market", col("agent").alias(side), col("tier").alias(f"{side}_tier"))
            deals = deals.join(agents, on=["market", side], maintain_order="left")
        return deals.select(columns).collect()

    return in_batches(tables, describe)


def tier_order(tables: Tables, declared: Sequence[str] = ()) -> list[str]:
    """The tiers that someone had, with those that the experiment `declared` first and in its order."""
    present = tables.scan("agents").select(col("tier").unique().sort()).collect()["tier"].to_list()
    return [tier for tier in dict.fromkeys([*declared, *present]) if tier in present]


def place_in(column: str, order: Sequence[str]) -> pl.Expr:
    """The place of each of a column's values in `order`, from 0."""
    return col(column).cast(pl.Enum(order)).to_physical()


def populations(tables: Tables) -> pl.DataFrame:
    """For each market, a `population` number that is equal where the same people hold the same goods and wants."""
    return in_batches(tables, _hashes).select("market", population=col("market").min().over("hash"))


def _hashes(tables: Tables) -> pl.DataFrame:
    goods = tables.scan("items").select("market", hash=pl.struct("item", "owner", "product", "cost_cents").hash())
    wants = tables.scan("wants").select("market", hash=pl.struct("want", "agent", "product", "value_cents").hash())
    hashes = pl.concat([goods, wants]).group_by("market").agg(col("hash").bitwise_xor())
    return market_labels(tables).join(hashes, on="market", how="left").collect()


def mechanisms_in(tables: Tables) -> list[MechanismSpec]:
    """The mechanisms of the markets that were run, in order."""
    names = tables.scan("markets").select(col("mechanism").unique(maintain_order=True)).collect()["mechanism"]
    return [spec_or_default(name) for name in names]


def point_name(row: Mapping[str, Any], keys: Sequence[str]) -> str:
    """Some settings of a row, as "arm B, market.fee = 0.1"."""
    return ", ".join(f"arm {row[key]}" if key == "arm" else f"{key} = {setting(row[key])}" for key in keys)


def stays_in(tables: Tables) -> dict[int, dict[str, tuple[float, float]]]:
    """When each person came and went, in each market that ran in continuous time."""
    stays: dict[int, dict[str, tuple[float, float]]] = {}
    timed = tables.scan("agents").drop_nulls("arrives").select("market", "agent", "arrives", "leaves")
    for market, agent, arrives, leaves in timed.collect().iter_rows():
        stays.setdefault(market, {})[agent] = arrives, leaves
    return stays
