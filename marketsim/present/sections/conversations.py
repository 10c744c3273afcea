"""What the conversation browser holds: a sample of markets, small enough to travel inside the page."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup
from polars import col, lit

from marketsim.analysis.about import cell_labels, incident_label, tiers
from marketsim.analysis.allowance import FROM_ALLOWANCE
from marketsim.analysis.frames import mechanisms_in
from marketsim.analysis.run import RunAnalysis
from marketsim.core.draws import Draws
from marketsim.core.text import count, setting

MOST_TURNS = 20_000  # in the markets that are read
MOST_BYTES = 12_000_000  # of JSON
MOST_CHARACTERS = 4_000  # of one message or one piece of reasoning

_ITEM = ["market", "item"]
_BACKGROUND = ["arrived", "left", "shock"]  # shown in every conversation that they fall within


class Conversations(NamedTuple):
    """The browser's data, and a sentence on what it leaves out."""

    json: Markup
    sampled: str


def conversations(results: RunAnalysis) -> Conversations:
    """Sample whole cases, so that an item can be followed across arms, and then items, until the data fits."""
    markets = sample_markets(results)
    share = min(1.0, MOST_TURNS / max(1, int(markets["turns"].sum())))
    while True:
        json = htmlsafe_json_dumps(_data(results, markets, share), separators=(",", ":"))
        if len(json) <= MOST_BYTES or share < 1e-6:
            return Conversations(json, _sampled(results, markets, share))
        share *= 0.85 * MOST_BYTES / len(json)


def sample_markets(results: RunAnalysis) -> pl.DataFrame:
    """Rows of `markets`, with their `case`: those that differ only in arm, sweep point or tiers share one."""
    alike = ["replicate", *(label for label in cell_labels(results) if not label.endswith("tier"))]
    markets = results.markets.with_columns(case=col("market").min().over(alike))
    cases = markets.group_by("case").agg(col("replicate").first(), col("turns").sum()).sort("case")
    order = Draws(results.manifest["seed"], "report").shuffled("cases", range(cases.height))
    cases = cases.with_columns(order=pl.Series(order, dtype=pl.Int64)).sort("replicate", "order")
    fitting = cases.filter(col("turns").cum_sum() <= MOST_TURNS)
    if fitting.height or cases.is_empty():
        return markets.filter(col("case").is_in(fitting["case"].implode()))
    first = markets.filter(case=cases["case"][0])
    keep = min(first.height, max(12, first.height * MOST_TURNS // cases["turns"][0]))
    return first[[round(place * (first.height - 1) / max(1, keep - 1)) for place in range(keep)]]


def _sampled(results: RunAnalysis, markets: pl.DataFrame, share: float) -> str:
    total = results.markets.height
    if markets.height == total:
        where = "the run's one market" if total == 1 else f"all {total:,} markets"
    else:
        last = markets["replicate"].max()
        replicates = "replicate 1" if last == 1 else f"replicates 1 to {last!r}"
        whole = markets.height == results.markets.filter(col("replicate") <= last).height
        where = f"a sample of {markets.height:,} of the {count(total, 'market')}"
        where += f": all those of {replicates}" if whole else f", chosen from {replicates} without regard to outcome"
    if share < 1:
        return f"This page holds the conversations about {100 * share:.2g}% of the items, drawn evenly, in {where}."
    return f"This page holds every conversation in {where}."


def _data(results: RunAnalysis, markets: pl.DataFrame, share: float) -> dict[str, Any]:
    def rows(table: str) -> pl.LazyFrame:
        return results.scan(table).filter(col("market").is_in(markets["market"].implode()))

    agents = rows("agents").select("market", "agent", "tier", "role", "style", "budget_cents").collect()
    goods = rows("items").join(markets.lazy().select("market", "case"), on="market").sort(_ITEM)
    items = goods.with_columns(same=pl.struct("case", "item", "owner", "title").rank("dense")).collect()
    events = _threaded(rows("events"), items, agents, rows("deals"))
    if share < 1:
        items = items.filter(_drawn(col("same"), share))
        about_nothing = col("owner").is_null() & _drawn(col("seq") + col("market"), share)
        kept = items.lazy().select(*_ITEM, kept=lit(True))
        events = events.join(kept, on=_ITEM, how="left").filter(col("kept") | about_nothing)
    shown = events.sort("market", "seq").collect(engine="streaming")
    thoughts = rows("turns").filter(col("reasoning") != "").join(shown.lazy(), on=["market", "turn"], how="semi")
    incidents = results.drift().join(shown, on=["market", "seq"], how="semi")
    bids = rows("wants").rename({"want": "item"}).join(shown.lazy().filter(kind="bid"), on=_ITEM, how="semi")
    by_unit = [spec.name for spec in mechanisms_in(results) if spec.unit_prices]
    event = ["market", "seq", "round", "turn", "kind", "agent", "item", "buyer", "price_cents", "quantity"]
    timed = markets.drop_nulls("duration_seconds")["market"].implode()
    seconds = pl.when(col("market").is_in(timed)).then(col("time").cast(pl.Int64)).alias("time")
    columns: list[str | pl.Expr] = [*event, seconds, "counterparty", "action", _clipped("message"), _clipped("reason")]
    background = rows("events").filter(col("kind").is_in(_BACKGROUND)).with_columns(buyer=lit(None, pl.String))
    return {
        "tiers": tiers(results),
        "kinds": {kind: incident_label(kind) for kind in incidents["kind"].unique().sort()},
        "markets": _table(
            markets, "market", col("mechanism").is_in(by_unit).alias("unit_prices"), _names(results, markets)
        ),
        "agents": _table(agents, *agents.columns),
        "items": _table(items, *_ITEM, "same", "owner", "title", "brand", "condition", "ask_cents", "cost_cents"),
        "limits": _table(_limits(shown, items, rows("wants"), rows("fits"), rows("deals")), pl.all()),
        "bids": _table(bids.sort(_ITEM).collect(), *_ITEM, "product", "value_cents"),
        "deals": _table(_remarkable(rows("deals"), rows("items"), rows("wants"), shown), pl.all()),
        "events": _table(shown, *columns),
        "background": _table(background.sort("market", "seq").collect(), *columns),
        "thoughts": _table(thoughts.sort("market", "turn").collect(), "market", "turn", _clipped("reasoning")),
        "incidents": _table(incidents, "market", "seq", "agent", "kind", _clipped("detail")),
    }


def _threaded(events: pl.LazyFrame, items: pl.DataFrame, agents: pl.DataFrame, deals: pl.LazyFrame) -> pl.LazyFrame:
    """The events, each with its item's `owner` and the `buyer` whose negotiation it belongs to, if any.

    A market with one buyer and one item is one negotiation, whether or not its events name them. A sealed bid
    names a want: it belongs with the item that filled that want, if one did.
    """
    only_item = items.filter(pl.len().over("market") == 1).select("market", only_item="item")
    only_buyer = agents.filter(role="buyer").filter(pl.len().over("market") == 1).select("market", only_buyer="agent")
    events = events.filter(~col("kind").is_in(["browsed", *_BACKGROUND]))
    events = events.join(only_item.join(only_buyer, on="market").lazy(), on="market", how="left")
    events = events.join(
        deals.select("market", item="want", bid="item", kind=lit("bid")), on=[*_ITEM, "kind"], how="left"
    )
    events = events.with_columns(item=pl.coalesce("only_item", "bid", "item"))
    events = events.join(items.lazy().select(*_ITEM, "owner"), on=_ITEM, how="left")
    other = pl.when(col("agent") == col("owner")).then("counterparty").otherwise("agent")
    return events.with_columns(buyer=pl.coalesce("only_buyer", other))


def _limits(
    events: pl.DataFrame, items: pl.DataFrame, wants: pl.LazyFrame, fits: pl.LazyFrame, deals: pl.LazyFrame
) -> pl.DataFrame:
    """The want behind each negotiation: the one that its deal filled, or else the buyer's dearest for that product."""
    talks = events.select(*_ITEM, "buyer").unique().join(items.select(*_ITEM, "product"), on=_ITEM).lazy()
    wanted = wants.drop("product").rename({"agent": "buyer"}).join(fits, on=["market", "want"])
    filled = deals.select(*_ITEM, "want", filled=lit(True))
    found = talks.join(wanted, on=["market", "buyer", "product"]).join(filled, on=[*_ITEM, "want"], how="left")
    found = found.sort(*_ITEM, "buyer", "filled", "value_cents", "want", descending=True, nulls_last=True)
    found = found.unique([*_ITEM, "buyer"], keep="first", maintain_order=True)
    return found.select(*_ITEM, "buyer", "value_cents", "brand", "condition").collect()


def _remarkable(deals: pl.LazyFrame, items: pl.LazyFrame, wants: pl.LazyFrame, events: pl.DataFrame) -> pl.DataFrame:
    """The deals that were bundled, meant for a want, or paid from an allowance, with what each refers to."""
    deals = deals.filter(col("bundle").is_not_null() | col("meant_for").is_not_null() | FROM_ALLOWANCE)
    parts = deals.join(items.select(*_ITEM, "title"), on=_ITEM).sort("market", "seq")
    bundles = parts.drop_nulls("bundle").group_by("market", "bundle")
    deals = deals.join(
        bundles.agg(parts=pl.struct("item", "title", "seller", "price_cents")), on=["market", "bundle"], how="left"
    )
    meant = wants.select("market", meant_for="want", meant="product")
    deals = deals.join(meant, on=["market", "meant_for"], how="left").join(
        events.lazy(), on=["market", "seq"], how="semi"
    )
    filled = col("want").eq_missing(col("meant_for")).alias("filled")
    return deals.sort("market", "seq").select("market", "seq", "parts", "meant", filled, FROM_ALLOWANCE).collect()


def _names(results: RunAnalysis, markets: pl.DataFrame) -> pl.Series:
    """What sets each market apart from the others."""
    keys: Sequence[str] = ["arm", *results.manifest["swept"], *cell_labels(results), "replicate"]
    keys = [key for key in keys if results.markets[key].n_unique() > 1]
    names = [
        [f"{key.replace('_', ' ')} {setting(row[key])}" for key in keys if row[key] is not None]
        for row in markets.iter_rows(named=True)
    ]
    return pl.Series("labels", names, pl.List(pl.String))


def _drawn(number: pl.Expr, share: float) -> pl.Expr:
    """True for an evenly scattered share of whole numbers: multiples of the golden ratio fall evenly in [0, 1)."""
    return (number.cast(pl.Float64) * 0.6180339887498949) % 1 < share


def _clipped(column: str) -> pl.Expr:
    text = col(column)
    cut = text.str.slice(0, MOST_CHARACTERS) + " [cut short]"
    return pl.when(text.str.len_chars() > MOST_CHARACTERS).then(cut).otherwise(text).alias(column)


def _table(frame: pl.DataFrame, *columns: str | pl.Expr | pl.Series) -> dict[str, Any]:
    chosen = frame.select(*columns).with_columns(pl.selectors.float().replace([float("inf"), -float("inf")], None))
    return {"columns": chosen.columns, "rows": chosen.fill_nan(None).rows()}
