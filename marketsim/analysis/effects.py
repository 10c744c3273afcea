"""What a person's tier or style does to their prices, deals and surplus. See docs/measures.md.

Each effect is estimated within every replicate. Agents in a market affect one another, and the markets of a replicate
share their people, so only these estimates are independent of each other.
"""

import statistics
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import polars as pl
from polars import col

from marketsim.analysis.frames import described_deals, market_keys, market_labels, populations, tier_order
from marketsim.analysis.usage import tier_activity
from marketsim.analysis.welfare import surplus
from marketsim.core.errors import InputError
from marketsim.core.outcomes import EFFECTS
from marketsim.stats.intervals import INTERVAL, with_bounds
from marketsim.stats.regression import Fit, regress
from marketsim.store.tables import Tables

STYLE, OTHER_STYLES = "aggressive", "other styles"
SCHEMA = pl.Schema(
    {
        "effect": pl.String,
        **dict.fromkeys(INTERVAL, pl.Float64),  # a printed frame shows only its first and last columns
        **dict.fromkeys(["label", "unit", "tier", "other"], pl.String),
        **dict.fromkeys(["n", "replicates"], pl.Int64),
        **dict.fromkeys(["tier_forfeit_rate", "other_forfeit_rate"], pl.Float64),
        **dict.fromkeys(["method", "note"], pl.String),
    }
)
_STYLE_EFFECTS = ("style_price", "style_price_given_ask")
_FEW = 15  # observations; prices are skewed, so a smaller sample can easily miss the expensive goods


class _Sample(NamedTuple):
    """The markets from which one set of effects is estimated."""

    sales: pl.DataFrame
    people: pl.DataFrame
    tiers: list[str]  # the first is the reference


class _Model(NamedTuple):
    """How one effect is estimated."""

    data: pl.DataFrame
    fit: Callable[[pl.DataFrame], Fit | None]  # of one replicate's data
    name: str
    cluster: str  # what is taken to be independent when there is only one replicate
    needs: str  # why there is no estimate, if no replicate gives one


def effects(tables: Tables, tiers: Sequence[str] = (), by: Sequence[str] = ()) -> pl.DataFrame:
    """The first of `tiers` against each other tier, and aggressive sellers against the rest.

    Every effect has a row, and one that cannot be estimated has a `note` that says why. All markets are pooled, those
    of a sweep too, unless they are split `by` columns of `markets`.
    """
    keys, order = market_keys(tables, by), tier_order(tables, tiers)
    if clash := {"replicates", *SCHEMA} & set(keys):
        raise InputError(f"effects cannot be split by '{min(clash)}': they have a column of that name.")
    markets = market_labels(tables, *keys).collect()
    people = _people(tables)
    sales = _sales(tables, people)
    activity = tier_activity(tables, ["market"])
    parts = []
    for group in markets.partition_by(keys) if keys and markets.height else [markets]:
        here = col("market").is_in(group["market"].implode())
        turns = activity.filter(here, col("turns") > 0).group_by("tier")
        rates = dict(turns.agg(col("forfeits").sum() / col("turns").sum()).rows())
        rows = _rows(_Sample(sales.filter(here), people.filter(here), order), rates)
        frame = with_bounds(pl.DataFrame(list(rows), {**SCHEMA, "freedom": pl.Float64}), col("freedom"))
        parts.append(group.select(keys).head(1).join(frame, how="cross") if keys else frame)
    return pl.concat(parts).select(*keys, *SCHEMA)


def _people(tables: Tables) -> pl.DataFrame:
    """Each agent. `person` is the same number in those markets of a replicate that have the same population."""
    people = surplus(tables).join(populations(tables), on="market", maintain_order="left")
    return people.with_columns(
        person=_numbered("agent"),
        person_surplus=col("surplus_cents") / 100,
        mixed=col("tier").n_unique().over("market") > 1,
        mix=col("tier").sort().str.join(",").hash().over("market"),
    )


def _sales(tables: Tables, people: pl.DataFrame) -> pl.DataFrame:
    """Each deal, in dollars. `good` is to an item what `person` is to an agent."""
    sellers = people.select(
        "market", "replicate", "point", "population", "mix", seller="agent", aggressive=col("style").eq_missing(STYLE)
    )
    deals = described_deals(tables, "market", "item", "seller", "seller_tier", "buyer_tier", "price_cents", "ask_cents")
    deals = deals.join(sellers, on=["market", "seller"], maintain_order="left")
    dollars = {"price": col("price_cents") / 100, "ask": col("ask_cents") / 100}
    return deals.with_columns(good=_numbered("item"), **dollars).drop("price_cents", "ask_cents")


def _numbered(name: str) -> pl.Expr:
    """A number for each name in each population."""
    return col("population") * 2**32 + col(name).rank("dense")


def _rows(sample: _Sample, forfeit_rates: dict[str, float]) -> Iterator[dict[str, Any]]:
    first = next(iter(sample.tiers), None)
    others: Sequence[str | None] = sample.tiers[1:] or (None,)
    comparisons = [(name, first, other) for name in EFFECTS if name not in _STYLE_EFFECTS for other in others]
    for effect, tier, other in [*comparisons, *((name, STYLE, OTHER_STYLES) for name in _STYLE_EFFECTS)]:
        row: dict[str, Any] = {"effect": effect, **EFFECTS[effect]._asdict(), "tier": tier, "other": other}
        if effect not in _STYLE_EFFECTS:
            row["tier_forfeit_rate"], row["other_forfeit_rate"] = (forfeit_rates.get(t or "") for t in (tier, other))
        if reason := _why_inapplicable(sample, effect, other):
            yield row | {"n": 0, "replicates": 0, "note": reason}
        else:
            yield row | _combined(_model(sample, effect, other or ""), sample)


def _why_inapplicable(sample: _Sample, effect: str, other: str | None) -> str | None:
    """Why the effect does not apply to these markets at all, if so."""
    people = sample.people
    if people.is_empty():
        return "The run has no whole replicate yet."
    if people["role"].is_not_null().all():
        return "It applies to open markets, and here each agent has one role in a market of its own. See benchmark()."
    if effect in _STYLE_EFFECTS:
        if people["style"].eq_missing(STYLE).n_unique() < 2:
            return f"It needs both people whose style is '{STYLE}' and people with another."
    elif other is None or people["tier"].n_unique() < 2:
        return "Everyone had the same tier, so there is nothing to compare."
    elif not people["mixed"].any():
        return "No market had more than one tier, so a tier's effect cannot be told from its market's."
    return "No deal was made." if sample.sales.is_empty() else None


def _model(sample: _Sample, effect: str, other: str) -> _Model:
    if effect in ("seller_price", "buyer_price"):
        return _price_model(sample, effect.removesuffix("_price"), other)
    if effect == "same_item":
        return _same_item_model(sample, other)
    if effect in _STYLE_EFFECTS:
        return _style_model(sample, given_ask=effect == "style_price_given_ask")
    return _person_model(sample, effect, other)


def _dummies(tiers: list[str], *columns: str) -> dict[str, pl.Expr]:
    """A dummy for each tier but the first. It is −1, so that its coefficient is the first tier's lead."""
    return {f"{column}={tier}": -(col(column) == tier).cast(pl.Int8) for column in columns for tier in tiers[1:]}


def _price_model(sample: _Sample, side: str, other: str) -> _Model:
    dummies, treatment = _dummies(sample.tiers, "seller_tier", "buyer_tier"), f"{side}_tier={other}"
    controls, absorb = [name for name in dummies if name != treatment], ["good", "market"]
    return _Model(
        sample.sales.with_columns(**dummies),
        partial(regress, outcome="price", treatment=treatment, controls=controls, absorb=absorb, cluster="item"),
        "Price on the seller's and the buyer's tier, with item and market fixed effects",
        "item",
        f"Too few items were sold twice, with a {side} of each tier. It needs two arms or more over the same people.",
    )


def _person_model(sample: _Sample, outcome: str, other: str) -> _Model:
    """Within persons if the design gives some of them both tiers, and otherwise between them: tiers are random."""
    dummies, treatment = _dummies(sample.tiers, "tier"), f"tier={other}"
    controls = [name for name in dummies if name != treatment]
    people = sample.people.filter("mixed").with_columns(**dummies)
    compared = people.filter(col("tier").is_in([sample.tiers[0], other]))
    within = (compared.group_by("replicate", "person").agg(col("tier").n_unique())["tier"] > 1).any()
    absorb = ["person", "market"] if within else ["market"]
    return _Model(
        people,
        partial(regress, outcome=outcome, treatment=treatment, controls=controls, absorb=absorb, cluster="agent"),
        f"{'Deals' if outcome == 'deals' else 'Surplus'} on tier in mixed markets, with {' and '.join(absorb)} "
        "fixed effects",
        "person",
        "Too few markets had both tiers.",
    )


def _same_item_model(sample: _Sample, other: str) -> _Model:
    """Only like markets are compared: a tier sells more often where it is common, and so meets other buyers."""
    first, second = (col("price").filter(col("seller_tier") == tier).mean() for tier in (sample.tiers[0], other))
    leads = sample.sales.group_by("replicate", "good", "point", "mix", maintain_order=True).agg(lead=first - second)
    return _Model(
        leads.drop_nulls("lead").group_by("replicate", "good", maintain_order=True).agg(col("lead").mean()),
        lambda items: _mean(items["lead"].to_list()),
        "Mean difference in price, over items that both tiers sold in markets with the same mix",
        "item",
        "No item was sold by both tiers in like markets. It needs two arms with the same people and the same mix.",
    )


def _style_model(sample: _Sample, given_ask: bool) -> _Model:
    dummies = _dummies(sample.tiers, "seller_tier", "buyer_tier")
    controls, absorb = [*dummies, "ask"] if given_ask else list(dummies), ["market"]
    return _Model(
        sample.sales.with_columns(**dummies),
        partial(regress, outcome="price", treatment="aggressive", controls=controls, absorb=absorb, cluster="seller"),
        f"Price on the seller's style{', the asking price' if given_ask else ''} and both tiers, with market fixed "
        "effects; styles are not assigned by the experiment",
        "seller",
        f"Too few sales were made both by {STYLE} sellers and by others.",
    )


def _mean(values: Sequence[float]) -> Fit:
    mean, n = statistics.fmean(values), len(values)
    return Fit(mean, n, statistics.stdev(values) / n**0.5, n - 1) if n > 1 else Fit(mean, n)


def _combined(model: _Model, sample: _Sample) -> dict[str, Any]:
    """The mean of the replicates' estimates, or the only one that there is."""
    fits = [fit for _, data in model.data.group_by("replicate", maintain_order=True) if (fit := model.fit(data))]
    if not fits:
        return {"n": 0, "replicates": 0, "method": f"{model.name}.", "note": model.needs}
    replicates = sample.people["replicate"].n_unique()
    notes = [f"Only {len(fits)} of {replicates} replicates gave an estimate."] if len(fits) < replicates else []
    if len(fits) == 1:
        fit = fits[0]
        interval = f"Errors are clustered by {model.cluster} in one replicate, so the interval is conditional on that "
        interval += "population."
        if fit.se is None:
            notes.append(f"Too few {model.cluster}s bear on it to give an interval.")
        elif fit.n < _FEW:
            notes.append(f"It rests on {fit.n} observations, so its interval may be too narrow.")
    else:
        fit = _mean([fit.estimate for fit in fits])
        interval = f"The interval is Student's t across {len(fits)} replicates"
        same_people = sample.people.select(col("replicate").n_unique().over("population").min()).item() == replicates
        interval += ", which share one population: it is conditional on that population." if same_people else "."
    if fit.se is not None and fit.se < 1e-9:  # zero spread in a small sample is chance, not precision
        fit = Fit(fit.estimate, fit.n)
        notes.append("The data show no spread from which to make an interval.")
    if sample.people["point"].n_unique() > 1:
        interval += " It pools the points of the sweep."
    return fit._asdict() | {
        "n": sum(fit.n for fit in fits),
        "replicates": len(fits),
        "method": f"{model.name}. {interval}",
        "note": " ".join(notes) or None,
    }
