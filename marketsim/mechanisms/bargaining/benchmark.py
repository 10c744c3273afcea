"""Every measure of a two-party run, in one tidy table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import polars as pl
from polars import col

from marketsim.analysis.run import BENCHMARK
from marketsim.store.tables import SCHEMAS, Tables

_SCENARIO = ["mechanism", "arm", "point"]
_FIGURES = ["estimate", "low", "high", "n"]


class PairStudy(NamedTuple):
    """How one mechanism's negotiations are measured."""

    mechanism: str
    labels: Sequence[str]  # its columns of `markets`
    slices: Mapping[str, list[str]]  # the groupings by those columns, by name
    order: Sequence[str]  # its measures
    prepared: Callable[[pl.DataFrame, Tables], pl.DataFrame]  # adds what the measures read to the negotiations
    measured: Callable[[pl.DataFrame, Sequence[str]], pl.DataFrame]  # every measure in each group


def pair_benchmark(study: PairStudy, tables: Tables) -> pl.DataFrame:
    """One row for each measure in each group of negotiations, within each arm and sweep point.

    `by` names the grouping: "all", "tier" (a tier in a role), "pair" (a seller's tier against an opponent), a slice
    of the design ("budget", "first", "patience" or "cell"), or both ("tier, budget"). Columns that do not define a
    row's group are null. So is the estimate of a measure that nothing counts toward, such as a price with no deal.
    """
    markets = tables.scan("markets").filter(mechanism=study.mechanism).collect()
    parts = _grouped(study, study.prepared(_negotiations(markets, tables), tables))
    found = pl.concat([pl.DataFrame(schema=BENCHMARK), *parts], how="diagonal")
    labels = {*SCHEMAS["markets"], "seller_tier", "buyer_tier", *study.labels}
    swept = [column for column in markets.columns if column not in labels and markets[column].count()]
    found = found.join(markets.select("point", *swept).unique("point"), on="point", how="left", maintain_order="left")
    figures = [*_FIGURES, *(["equilibrium"] if "equilibrium" in found.columns else [])]
    return found.select(*_SCENARIO, *swept, pl.exclude(*_SCENARIO, *swept, *figures), *figures)


def _negotiations(markets: pl.DataFrame, tables: Tables) -> pl.DataFrame:
    """Each market with its negotiation, its fees, and whether it reached the cap with no deal."""
    talks = tables.scan("negotiations").drop("seller_tier", "buyer_tier")
    fees = tables.scan("deals").select("market", "seller_fee_cents", "buyer_fee_cents")
    capped = tables.scan("events").filter(kind="deadlock").select("market").collect()["market"].to_list()
    rows = markets.lazy().join(talks, on="market", maintain_order="left")
    rows = rows.join(fees, on="market", how="left", maintain_order="left")
    return rows.with_columns(capped=col("market").is_in(capped)).collect()


def _grouped(study: PairStudy, rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """A study's measures under each grouping, with the groups in the order of the design."""
    seats = pl.concat(
        rows.with_columns(role=pl.lit(role), tier=f"{role}_tier", opponent=f"{other}_tier")
        for role, other in (("seller", "buyer"), ("buyer", "seller"))
    )
    groupings = {
        "all": (rows, []),
        "tier": (seats, ["role", "tier"]),
        "pair": (seats.filter(role="seller"), ["role", "tier", "opponent"]),
    }
    for name, columns in study.slices.items():
        sliced = rows.drop_nulls(columns)  # a single good has no budget level
        if sliced.height and (name != "first" or rows["first"].n_unique() > 1):
            groupings[name] = (sliced, columns)
            groupings[f"tier, {name}"] = (seats.drop_nulls(columns), ["role", "tier", *columns])
    for name, (grouped, columns) in groupings.items():
        by = [*_SCENARIO, *columns]
        order = grouped.select(by).unique(maintain_order=True).with_row_index("place")
        found = study.measured(grouped, by).join(order, on=by, nulls_equal=True)
        found = found.sort("place", col("measure").cast(pl.Enum(study.order)))
        yield found.drop("place").with_columns(by=pl.lit(name))
