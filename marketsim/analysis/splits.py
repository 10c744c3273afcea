"""Splitting a measure of people by columns of `markets` and by their traits. See docs/measures.md."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl
from polars import col

from marketsim.analysis.frames import asked_keys, market_labels
from marketsim.core.errors import InputError, suggest
from marketsim.store.tables import Tables

GROUP = "group"  # the trait that holds a person's group
MOST_NUMBERS = 10  # a trait with more different numbers is cut into bands
BANDS = 4

_PREFIX = "trait."  # names a trait, whatever else has its name
GROUP_KEY = _PREFIX + GROUP
_LACKING = ""  # stands for null until the end, so that it joins, and sorts last
_WHO = ["market", "agent"]


class Split(NamedTuple):
    """What a caller asked to split by. While a measure is computed, a trait's column is an Enum named "trait.NAME"."""

    asked: dict[str, str]  # the name that the caller used for each key
    traits: list[str]  # the keys that are traits
    market_keys: list[str]
    people: pl.DataFrame  # market, agent and `traits`; empty if there are none

    @property
    def keys(self) -> list[str]:
        """The columns to group by, in the caller's order."""
        return list(self.asked)

    def labelled(self, rows: pl.LazyFrame, tables: Tables) -> pl.LazyFrame:
        """Rows that have `market` and `agent`, with the keys that they lack."""
        held = rows.collect_schema().names()
        labels = market_labels(tables, *(key for key in self.market_keys if key not in held))
        rows = rows.join(labels, on="market", maintain_order="left")
        return rows.join(self.people.lazy(), on=_WHO, maintain_order="left") if self.traits else rows

    def named(self, result: pl.DataFrame) -> pl.DataFrame:
        """A finished measure, with its traits as text under the names that were asked for."""
        for key in self.traits:
            if (name := self.asked[key]) != key and name in result.columns:
                raise InputError(f"the result has a column '{name}' of its own. For the trait, split by '{key}'.")
        return result.with_columns(col(self.traits).cast(pl.String).replace(_LACKING, None)).rename(self.asked)


def split_by(tables: Tables, by: Sequence[str], own: Sequence[str] = ()) -> Split:
    """Look up each name: among the columns of `markets`, then those that the measure has of its `own`, then traits."""
    names, columns = asked_keys(by), tables.scan("markets").collect_schema().names()
    known = [*columns, *own]
    traits = [] if set(names) <= set(known) else trait_names(tables)
    asked, chosen = {}, {}
    for name in names:
        trait = name if name in traits else str(name).removeprefix(_PREFIX)
        if name in known:
            asked[name] = name
        elif trait in traits:
            asked[_PREFIX + trait], chosen[_PREFIX + trait] = name, trait
        else:
            choices = [*known, *(_PREFIX + one if one in known else one for one in traits)]
            whose = "nobody has that trait" if traits else "the people of this run have no traits"
            raise InputError(f"the markets table has no column '{name}', and {whose}. {suggest(str(name), choices)}")
    people = tables.scan("agents").select(_WHO).collect() if chosen else pl.DataFrame()
    for key, trait in chosen.items():
        values = trait_values(tables, trait).collect()
        parts = _parts(values["value"], banded=trait != GROUP)
        kind = pl.Enum([*dict.fromkeys(parts.values()), _LACKING])
        part = col("value").replace_strict(parts, default=_LACKING, return_dtype=pl.String).cast(kind)
        people = people.join(values, on=_WHO, how="left").select(*people.columns, part.alias(key))
    return Split(asked, list(chosen), [name for name in names if name in columns], people)


def trait_names(tables: Tables) -> list[str]:
    """Every trait that someone has."""
    return tables.scan("traits").select(col("trait").unique().sort()).collect()["trait"].to_list()


def trait_values(tables: Tables, trait: str) -> pl.LazyFrame:
    """market, agent and `value`, for those who have a trait."""
    return tables.scan("traits").filter(col("trait") == trait, col("value") != "").select(*_WHO, "value")


def _parts(values: pl.Series, banded: bool) -> dict[str, str]:
    """The part to which each value belongs, in order: numbers or their bands, and then words."""
    text = col("value").str.strip_chars().str.replace(r"^(-?)[$€£]", "${1}")
    grouped = text.str.contains(r"^-?\d{1,3}(,\d{3})+(\.\d+)?$")
    number = pl.when(grouped).then(text.str.replace_all(",", "")).otherwise(text).cast(pl.Float64, strict=False)
    rows = values.to_frame().with_columns(number=pl.when(number.is_finite()).then(number))
    rows, part = rows.sort("number", "value", nulls_last=True), col("value")
    if banded and rows["number"].drop_nulls().n_unique() > MOST_NUMBERS:
        # By the middle of each run of equal numbers, so that a common one gets a band of its own.
        band = ((col("number").rank("average") - 0.5) * BANDS / col("number").count()).floor()
        rows = rows.with_columns(band=band)
        least, most = part.first().over("band"), part.last().over("band")
        ranges = pl.when(least == most).then(least).otherwise(pl.format("{} to {}", least, most))
        part = pl.when(col("band").is_null()).then(part).otherwise(ranges)
    return dict(rows.select("value", part=part).unique(maintain_order=True).rows())
