"""A fork beside the market without its change: the first event that differs, the deals, and each person's surplus."""

from collections.abc import Mapping
from textwrap import shorten
from typing import Any

import polars as pl
from polars import col

from marketsim.analysis import about, forks
from marketsim.analysis.run import RunAnalysis
from marketsim.core.outcomes import MEASURES
from marketsim.core.text import count
from marketsim.present.figures import amount, cell, from_cents, level
from marketsim.present.forks import event_text
from marketsim.present.plots.forks import surplus_changes
from marketsim.present.section import Content, Finding, Section, figure
from marketsim.present.table import Table
from marketsim.spec.fork import WITH, WITHOUT

_SIDES = (WITHOUT, WITH)


def headlines(results: RunAnalysis) -> list[Table]:
    """The two markets side by side."""
    if results.markets.is_empty():
        return []
    futures, first = about.replicates(results), forks.first_differences(results)
    if first.is_empty() and forks.deal_changes(results).is_empty() and not _moved(results).height:
        each = "" if futures == 1 else f", in each of {futures:,} futures"
        return [Table([], [], title=f"No event differs{each}."), *_totals(results)]
    return [*_first_difference(first, futures), *_totals(results), *_deals(results, futures), *_people(results)]


def _first_difference(first: pl.DataFrame, futures: int) -> list[Table]:
    if first.is_empty():
        return []
    row = first.row(0, named=True)
    where = f" in future {row['replicate']}" if futures > 1 else ""
    round = row["round_with"] or row["round_without"]
    title = f"The first event that differs{where}: number {row['seq']:,}, in round {round}"
    note = f"Some event differs in {first.height:,} of {futures:,} futures." if futures > 1 else ""
    return [Table(["", ""], [[side.capitalize(), event_text(row, side)] for side in _SIDES], 2, title, note)]


def _totals(results: RunAnalysis) -> list[Table]:
    if not about.has_trade(results):
        return []
    rows = []
    for row in forks.differences(results).filter(col("agent").is_null()).iter_rows(named=True):
        label, unit = MEASURES[row["measure"]]
        if row["measure"] != "fees" or row[WITHOUT] or row[WITH]:
            unit = unit if row["futures"] > 1 or unit != "deals" else "count"
            rows.append([label.removesuffix(" per market"), *_levels(row, unit)])
    return [Table(["", "Without", "With", "Change"], rows, 1, "The market", about.surplus_note(results))]


def _levels(row: Mapping[str, Any], unit: str) -> list[object]:
    if unit == "count":
        return [*(amount(row[side], unit, whole=True) for side in _SIDES), amount(row["estimate"], unit, True, True)]
    return [*(amount(row[side], unit) for side in _SIDES), cell(row, unit, signed=True)]


def _deals(results: RunAnalysis, futures: int) -> list[Table]:
    prices = col("price_without_cents", "price_with_cents", "quantity_without", "quantity_with").mean()
    deals = forks.deal_changes(results).group_by("change", "item", "title", "seller", "buyer").agg(prices, pl.len())
    if deals.is_empty():
        return []

    def terms(row: Mapping[str, Any], side: str) -> str:
        quantity = row[f"quantity_{side}"]
        return ("" if quantity is None else f"{quantity:.4g} for ") + from_cents(row[f"price_{side}_cents"])

    rows = [
        [
            row["change"],
            shorten(f"{row['item']} {row['title'] or ''}", 26, placeholder="…"),
            f"{row['seller']} to {row['buyer']}",
        ]
        + [terms(row, side) for side in _SIDES]
        + [f"{row['len']:,}"] * (futures > 1)
        for row in deals.sort(-col("len").cast(pl.Int64), "item", "change", "buyer").iter_rows(named=True)
    ]
    head = ["Deal", "Item", "Between", "Without", "With", *["Futures"] * (futures > 1)]
    note = "Prices are means over the futures in which the deal changed in that way." if futures > 1 else ""
    return [Table(head, rows, 3, "Deals gained, lost and repriced", note)]


def _moved(results: RunAnalysis) -> pl.DataFrame:
    """The people whose surplus changed in some future."""
    moved = forks.surplus_changes(results).filter(col("change_cents") != 0)
    return forks.differences(results).join(moved, on="agent", how="semi")


def _people(results: RunAnalysis) -> list[Table]:
    people = forks.surplus_changes(results).unique("agent", keep="first")
    tiers = {
        name: was if was == now else now if now.startswith(f"{was} then ") else f"{now}, not {was}"
        for name, was, now in people.select("agent", "tier_without", "tier_with").rows()
    }
    moved = _moved(results).sort(-col("estimate").abs(), "agent")
    rows = [[row["agent"], tiers[row["agent"]], *_levels(row, "dollars")] for row in moved.iter_rows(named=True)]
    rest = people.height - moved.height
    note = f"For the other {rest:,}, it is the same." if rest else ""
    if about.replicates(results) > 1 and moved.height > 1:
        note += " Among many people, some intervals will exclude zero by chance."
    head = ["Person", "Tier", "Without", "With", "Change"]
    return [Table(head, rows, 2, "Each person's surplus", note.strip())] if rows else []


def build(results: RunAnalysis) -> Content | None:
    """The findings, and the plot of who gained."""
    if results.markets.is_empty():
        return None
    futures, findings = about.replicates(results), []
    if about.has_trade(results):
        changes = forks.differences(results)
        total = changes.filter(measure="surplus").row(0, named=True)
        findings.append(Finding("Market", f"The change in total surplus was {level(total, 'dollars', signed=True)}."))
        change = about.fork(results).changes[0]
        for name in list(dict.fromkeys([*([change.at.agent] if change.at.turn else []), *change.assign]))[:3]:
            own = level(changes.filter(agent=name).row(0, named=True), "dollars", signed=True)
            findings.append(Finding("Person", f"For {name}, it was {own}."))
        kinds = forks.deal_changes(results)["change"].to_list()
        gained, lost, repriced = (
            f"{round(kinds.count(kind) / futures, 1):g}" for kind in ("gained", "lost", "repriced")
        )
        each = f" These are means of {count(futures, 'future')}." if futures > 1 else ""
        findings.append(Finding("Deals", f"Deals gained: {gained}. Lost: {lost}. Repriced: {repriced}.{each}"))
    plot = figure(results, surplus_changes, "The people whose surplus changed most.")
    return Content({"figures": [plot]}, findings)


SECTION = Section("fork", "What changed", build, headlines)
