"""The tables that the two-party studies' sections share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl
from polars import col

from marketsim.analysis import about
from marketsim.analysis.frames import mechanisms_in, point_name
from marketsim.analysis.run import RunAnalysis
from marketsim.mechanisms.bargaining import plots
from marketsim.mechanisms.bargaining.labels import LABELS, interval, written
from marketsim.present.section import Image, figure, forfeits
from marketsim.present.table import Table


def headline_table(
    results: RunAnalysis, mechanism: str, overall: Sequence[str], compared: Sequence[tuple[str, str]], note: str = ""
) -> Table:
    """The `compared` measures by scenario, or by tier in the role given. With neither, the `overall` ones."""
    found = results.benchmark().filter(mechanism=mechanism)
    title = f"In {mechanism}" if len(mechanisms_in(results)) > 1 else ""
    head = [LABELS[name] for name in dict(compared)]
    rows: list[list[Any]] = []
    if found.select("arm", "point").n_unique() > 1:
        for group in found.filter(by="all").partition_by("arm", "point"):
            own = [by_name(group)[name] for name in dict(compared)]
            rows += [[point_name(own[0], about.varied(results)), *map(written_cell, own)], *_equilibrium(found, own)]
    elif pair_count(found) > 1:
        head = [f"{LABELS[name].split(',')[0]}, as {role}" for name, role in compared]
        for group in found.filter(by="tier").partition_by("tier"):
            own = [by_name(group.filter(role=role)).get(name, {}) for name, role in compared]
            rows.append([group["tier"][0], *map(written_cell, own)])
        rows += _equilibrium(found, [by_name(found.filter(by="all"))[name] for name, _ in compared])
    else:
        return measure_table(found.filter(col("measure").is_in(overall), by="all"), [])._replace(
            title=title, note=_forfeited(found)
        )
    return Table(["", *head], rows, title=title, note=f"{note} {_forfeited(found)}".strip(), brief=True)


def _solved(rows: pl.DataFrame) -> bool:
    return "equilibrium" in rows.columns and rows["equilibrium"].count() > 0


def _equilibrium(found: pl.DataFrame, rows: Sequence[about.Row]) -> list[list[str]]:
    return [["(equilibrium)", *(written(row["measure"], row["equilibrium"]) for row in rows)]] if _solved(found) else []


def _forfeited(found: pl.DataFrame) -> str:
    shares = found.filter(by="all", measure="forfeited")
    number = round((shares["estimate"] * shares["n"]).sum())
    return f"{number:,} of {shares['n'].sum():,} negotiations had a forfeited turn." if number else ""


def first_scenario(results: RunAnalysis, mechanism: str) -> tuple[pl.DataFrame, dict[str, Any]]:
    """The rows that a section shows in full, and what every section says of them."""
    rows = results.benchmark().filter(mechanism=mechanism)
    first = rows.row(0, named=True)
    several = results.benchmark().select("arm", "point").n_unique() > 1
    context = {
        "scenario": point_name(first, about.varied(results)) if several else "",
        "scripted": bool(about.tiers_with(results, "scripted")),
        "forfeits": forfeits(results),
        "shared": str(Path(__file__).with_name("bargaining.html")),
        "replicated": results.markets["replicate"].n_unique() > 1,
    }
    return rows.filter(arm=first["arm"], point=first["point"]), context


def scenario_of(found: pl.DataFrame) -> dict[str, Any]:
    """The arm and sweep point of these rows, as a plot takes them."""
    return found.select("arm", "point").row(0, named=True)


def by_name(rows: pl.DataFrame) -> dict[str, about.Row]:
    """Rows of the benchmark, by their measure."""
    return {row["measure"]: row for row in rows.iter_rows(named=True)}


def written_cell(row: about.Row | None) -> tuple[str, str]:
    """An estimate and its interval."""
    if not row:
        return "", ""
    return written(row["measure"], row["estimate"]), interval(row["measure"], row["low"], row["high"])


def written_level(row: about.Row) -> str:
    """An estimate, and its interval in brackets."""
    value, bounds = written_cell(row)
    return f"{value} ({bounds})" if bounds else value


def pair_count(found: pl.DataFrame) -> int:
    """How many pairs of tiers met."""
    return found.filter(by="pair").select("tier", "opponent").n_unique()


def measure_table(rows: pl.DataFrame, tiers: Sequence[str]) -> Table:
    """A row for each measure, and a column for each tier, or else one for the whole."""
    columns = [by_name(rows.filter(tier=tier)) for tier in tiers] or [by_name(rows)]
    body = [[LABELS[name], *(written_cell(column.get(name)) for column in columns)] for name in columns[0]]
    head = ["", *(tiers or ["All negotiations"])]
    if not _solved(rows):
        return Table(head, body)
    ideal = [written(name, row["equilibrium"]) for name, row in columns[0].items()]
    return Table([*head, "Equilibrium"], [[*row, value] for row, value in zip(body, ideal, strict=True)])


def role_tables(found: pl.DataFrame) -> dict[str, Table]:
    """By role, where there is more than one pair to tell apart."""
    rows = found.filter(by="tier")
    tiers = rows["tier"].unique(maintain_order=True).to_list()
    return {role: measure_table(rows.filter(role=role), tiers) for role in ("seller", "buyer") if pair_count(found) > 1}


def pair_table(found: pl.DataFrame, measures: Sequence[str]) -> Table:
    """A row for each seller's tier and buyer's tier."""
    rows = [
        [group["tier"][0], group["opponent"][0], *map(written_cell, map(by_name(group).get, measures))]
        for group in found.filter(by="pair").partition_by("tier", "opponent")
    ]
    return Table(["Seller", "Buyer", *(LABELS[name] for name in measures)], rows, 2)


def heat_map_figure(results: RunAnalysis, found: pl.DataFrame, measure: str) -> Image | None:
    """One measure for each pair of tiers."""
    return figure(
        results,
        plots.heat_map,
        "Darker is higher. The table of pairs below has every 95% interval.",
        measure=measure,
        **scenario_of(found),
    )
