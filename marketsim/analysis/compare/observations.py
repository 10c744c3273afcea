"""A run as independent observations of each measure: replicates, negotiations, or what its mechanism says."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import polars as pl
from polars import col, lit

from marketsim.analysis.allowance import valued_deals
from marketsim.analysis.compare.provenance import cell_names
from marketsim.analysis.frames import Relabelled, mechanisms_in, ratio
from marketsim.analysis.measures import known_measures, measures
from marketsim.analysis.run import RunAnalysis
from marketsim.core.outcomes import MEASURES, Outcome
from marketsim.store.tables import SCHEMAS

# How a tier behaves. These show a change of model long before welfare does.
CONDUCT = {
    "asked": Outcome("Seller's offers / asking price", "share"),
    "bid": Outcome("Buyer's offers / asking price", "share"),
    "sealed_bid": Outcome("Sealed bids / maximum", "share"),
    "received": Outcome("Prices received / asking price", "share"),
    "paid": Outcome("Prices paid / asking price", "share"),
    "asked_price": Outcome("Seller's mean offer", "dollars"),
    "bid_price": Outcome("Buyer's mean offer", "dollars"),
    "offers": Outcome("Offers per agent", "count"),
    "refusals": Outcome("Refused actions per agent", "count"),
    "incidents": Outcome("Drift incidents per agent", "count"),
}
KNOWN = MEASURES | CONDUCT | {"price": Outcome("Mean price", "dollars")}

_COLUMNS = ("cell", "wording", "case", "replicate", "measure", "tier", "value")
_NONE = lit(None, pl.String)


class Observed(NamedTuple):
    """The independent observations of a run."""

    noun: str  # what one of them is
    rows: Callable[[RunAnalysis], pl.DataFrame]  # arm, point, wording, case, replicate, measure, tier and value
    known: Mapping[str, Outcome]  # a measure named "family: choice" is the share of a family who made that choice


def observed_in(results: RunAnalysis) -> Observed:
    """What the run's mechanism observes, or else its negotiations or replicates."""
    own: Observed | None = mechanisms_in(results)[0].analysis().observations
    noun = "negotiation" if results.negotiations.height else "replicate"
    return own or Observed(noun, _of_markets, known_measures(results) | KNOWN)


def observations(results: RunAnalysis, cells: Collection[str]) -> pl.DataFrame:
    """The `value` of each measure in those cells. A `case` and a `replicate` together name one observation."""
    names = cell_names(results)
    rows = observed_in(results).rows(results)
    rows = rows.join(names, on=["arm", "point"], maintain_order="left").filter(col("cell").is_in(list(cells)))
    return rows.select(_COLUMNS).with_columns(col("value").cast(pl.Float64).fill_nan(None)).drop_nulls("value")


def _of_markets(results: RunAnalysis) -> pl.DataFrame:
    welfare = results.welfare()
    tables = Relabelled(results, {"replicate": col("market")})  # so that each market is measured alone
    alone = measures(tables, welfare.with_columns(replicate="market"), list(results.manifest["tiers"]))
    alone = alone.filter(col("measure") != "net_surplus")  # it would repeat the tests of surplus and of cost
    parts = [
        alone.select(market="replicate", measure="measure", tier="tier", value="value"),
        welfare.select("market", measure=lit("price"), tier=_NONE, value=col("mean_price_cents") / 100),
        *_conduct(results),
    ]
    labels = [name for name in results.markets.columns if name not in (*SCHEMAS["markets"], *results.manifest["swept"])]
    case = pl.struct(labels).struct.json_encode() if labels else lit("")
    markets = results.markets.select("market", "arm", "point", "replicate", case=case, wording=_NONE)
    return pl.concat(parts, how="vertical_relaxed").join(markets, on="market", maintain_order="left")


def _conduct(results: RunAnalysis) -> list[pl.DataFrame]:
    who, events = ["market", "agent"], results.scan("events")
    agents, items = results.scan("agents").select(*who, "tier"), _items(results)
    named = events.filter(col("kind").is_in(["listed", "offered"])).join(items, on=["market", "item"])
    deals = valued_deals(results).join(items, on=["market", "item"])
    asked, bid = named.filter(col("agent") == col("owner")), named.filter(col("agent") != col("owner"))
    sealed = events.filter(kind="bid").join(results.scan("wants"), left_on=[*who, "item"], right_on=[*who, "want"])
    over_ask = ratio(col("price_cents").sum(), col("ask_cents").sum())
    unlisted = col("price_cents").filter(col("ask_cents").is_null()).mean() / 100
    figures = {
        "asked": (asked, over_ask),
        "bid": (bid, over_ask),
        "sealed_bid": (sealed, ratio(col("price_cents").sum(), col("value_cents").sum())),
        "received": (deals.rename({"seller": "agent"}), over_ask),
        "paid": (deals.rename({"buyer": "agent"}), over_ask),
        "asked_price": (asked, unlisted),
        "bid_price": (bid, unlisted),
    }
    counted = {
        "offers": events.filter(col("kind").is_in(["offered", "bid"])),
        "refusals": events.filter(kind="refused"),
        "incidents": results.drift().lazy().filter(source="rule"),  # only one run may have been judged
    }
    figures |= {name: (rows.group_by(who).len(), col("len").fill_null(0).mean()) for name, rows in counted.items()}
    return pl.collect_all(
        agents.join(rows, on=who, how="left")
        .group_by("market", "tier")
        .agg(value=value)
        .select("market", measure=lit(name), tier="tier", value="value")
        for name, (rows, value) in figures.items()
    )


def _items(results: RunAnalysis) -> pl.LazyFrame:
    """Each item's owner and asking price. In a negotiation, only a list price counts as one."""
    talks = results.negotiations
    unlisted = talks.filter(col("list_cents").is_null()) if "list_cents" in talks.columns else talks
    ask = pl.when(~col("market").is_in(unlisted["market"].implode())).then("ask_cents")
    return results.scan("items").select("market", "item", "owner", ask)
