"""Whose tiers were drawn at random, and so which comparison of two tiers is causal. See docs/measures.md."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl
from polars import col, lit

from marketsim.analysis.frames import market_labels
from marketsim.analysis.splits import GROUP, trait_values
from marketsim.store.tables import Tables

_CELL = ["arm", "point", "replicate"]
_WHO = ["market", "agent"]


class Basis(NamedTuple):
    """The people among whom two tiers are compared."""

    drawn_only: bool  # whether pinned people are left out
    by_group: bool  # whether people are compared only with their own group
    causal: bool
    note: str = ""

    def kept(self, pinned: str = "pinned") -> pl.Expr:
        """True for the rows of those who count."""
        return ~col(pinned) if self.drawn_only else lit(True)


RANDOM = Basis(drawn_only=False, by_group=False, causal=True)
DRAWN_ONLY = "Only people whose tiers were drawn at random count, and not those who were pinned."
NOT_RANDOM = "Tiers were not assigned at random, so the difference is not causal: it may reflect who had each tier."
_ACROSS_GROUPS = "No group had both tiers, so the difference is not causal: it compares groups as well as tiers."


def with_assignment(people: pl.LazyFrame, tables: Tables) -> pl.LazyFrame:
    """Add whether each person's tier was `pinned`, and their `group`. That is "" for none, and wherever roles are."""
    agents = tables.scan("agents").join(trait_values(tables, GROUP), on=_WHO, how="left")
    group = pl.when(col("role").is_null()).then("value").fill_null("")
    assigned = agents.select(*_WHO, col("pinned").fill_null(False), group=group)
    return people.join(assigned, on=_WHO, maintain_order="left")


def basis_of(people: pl.DataFrame, tier: str, other: str) -> Basis:
    """The best comparison that the design allows among these people, who have market, tier, pinned and group."""
    pinned, grouped = bool(people["pinned"].any()), people["group"].n_unique() > 1
    if not pinned and not grouped:
        return RANDOM

    def vary_within_groups(rows: pl.DataFrame) -> bool:
        return {tier, other} <= set(rows.filter(col("tier").n_unique().over("market", "group") > 1)["tier"].unique())

    if vary_within_groups(people.filter(~col("pinned"))):
        return Basis(drawn_only=pinned, by_group=grouped, causal=True, note=DRAWN_ONLY if pinned else "")
    by_group = grouped and vary_within_groups(people)
    return Basis(drawn_only=False, by_group=by_group, causal=False, note=NOT_RANDOM if pinned else _ACROSS_GROUPS)


def tier_gaps(people: pl.DataFrame, tables: Tables, order: Sequence[str]) -> pl.DataFrame:
    """For each arm, point, replicate and later `tier`: the first tier's lead in dollars a person, as `tier_gap`.

    `people` is each person's surplus. The leads within groups are weighted by the groups' sizes.
    """
    empty = people.select(*_CELL, "tier", tier_gap=lit(0.0)).clear()
    parts, dollars = [empty], col("surplus_cents")
    for rows, other, basis in _comparisons(with_assignment(people.lazy(), tables).collect(), order):
        first, second = (dollars.filter(col("tier") == tier).mean() / 100 for tier in (order[0], other))
        strata = rows.filter(basis.kept()).group_by(*_CELL, *(["group"] if basis.by_group else []), maintain_order=True)
        leads = strata.agg(lead=first - second, size=pl.len()).drop_nulls("lead").group_by(_CELL)
        parts.append(leads.agg(tier=lit(other), tier_gap=(col("lead") * (col("size") / col("size").sum())).sum()))
    return pl.concat(parts)


def gap_bases(tables: Tables, order: Sequence[str]) -> pl.DataFrame:
    """The `Basis` of the gap to each `tier`, at each arm and point. Markets that give tiers by role have no row."""
    agents = tables.scan("agents").filter(col("role").is_null()).select(*_WHO, "tier")
    people = with_assignment(agents.join(market_labels(tables, *_CELL), on="market"), tables).sort("market").collect()
    rows = [(own["arm"][0], own["point"][0], other, *basis) for own, other, basis in _comparisons(people, order)]
    flags = dict.fromkeys(Basis._fields[:3], pl.Boolean)
    schema = {"arm": pl.String, "point": pl.Int64, "tier": pl.String, **flags, "note": pl.String}
    return pl.DataFrame(rows, schema, orient="row")


def _comparisons(people: pl.DataFrame, order: Sequence[str]) -> Iterator[tuple[pl.DataFrame, str, Basis]]:
    """The people of each arm and point, with each tier that meets the first there. All replicates share a basis."""
    for rows in people.partition_by("arm", "point"):
        present = set(rows["tier"].unique())
        for other in order[1:]:
            if {order[0], other} <= present:
                yield rows, other, basis_of(rows, order[0], other)
