"""The supply chain's section of the summary and the report."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from marketsim.analysis import about
from marketsim.analysis.frames import point_name
from marketsim.analysis.run import RunAnalysis
from marketsim.core.text import count
from marketsim.mechanisms.bargaining.labels import LABELS, written
from marketsim.mechanisms.bargaining.report import (
    by_name,
    first_scenario,
    headline_table,
    heat_map_figure,
    pair_count,
    pair_table,
    role_tables,
    scenario_of,
    written_cell,
    written_level,
)
from marketsim.mechanisms.supply_chain import plots
from marketsim.present.section import Content, Finding, Section, figure
from marketsim.present.table import Table

SUPPLY_CHAIN_SOURCE = "Liang and Xu, arXiv 2608.07538"
# What its language models did, and the mark, by measure.
SUPPLY_CHAIN = {
    "agreement_rate": ("98.9%", "P"),
    "rounds": ("2.98", "P"),
    "efficiency": ("95.4%", "P"),
    "delay_cost": ("21–34%", "P"),
    "expected_loss": ("0–19.2%, by tier", "P"),
}


_SUPPLY = ("agreement_rate", "rounds", "efficiency", "discounted_efficiency", "buyer_share", "expected_loss")
# Where tiers are compared: each measure, and the role in which a tier is judged by it.
_BY_ROLE = (
    *((name, "seller") for name in ("agreement_rate", "rounds", "discounted_efficiency")),
    *(("buyer_share", "buyer"), ("buyer_loss", "buyer"), ("seller_loss", "seller")),
)


def headlines(results: RunAnalysis) -> list[Table]:
    """Agreement, delay, the split and losses, beside the equilibrium."""
    note = "After delay, each side's profit is discounted by its patience."
    return [headline_table(results, "supply_chain", [*_SUPPLY, "patience_explains"], _BY_ROLE, note)]


def supply_chain(results: RunAnalysis) -> Content:
    """Each measure beside the equilibrium, and beside the paper's models."""
    found, context = first_scenario(results, "supply_chain")
    overall = by_name(found.filter(by="all"))
    captions = {
        "buyer_share": "In equilibrium, the more patient side keeps more. The bars are 95% intervals.",
        "discounted_efficiency": "Each side's profit is discounted by its own patience. No deal counts as zero.",
    }
    figures = [
        figure(results, plots.beside_equilibrium, text, measure=name, **scenario_of(found))
        for name, text in captions.items()
    ]
    if pair_count(found) > 1:
        figures += [heat_map_figure(results, found, name) for name in captions]
    context |= {
        "overall": [
            (LABELS[name], written_cell(row), written(name, row["equilibrium"]), SUPPLY_CHAIN.get(name))
            for name, row in overall.items()
        ],
        "tiers": role_tables(found),
        "pairs": pair_table(found, _SUPPLY),
        "cells": _by_cell(found),
        "figures": figures,
        "source": SUPPLY_CHAIN_SOURCE,
    }
    findings = _supply_findings(overall, context["scenario"], context["forfeits"])
    return Content(context, [*findings, *_delay_across_scenarios(results)])


def _by_cell(found: pl.DataFrame) -> Table:
    rows = []
    for group in found.filter(by="cell").partition_by("buyer_patience", "seller_patience", "first", "demand"):
        cell, own = group.row(0, named=True), by_name(group)
        values = [(written(name, own[name]["estimate"]), written(name, own[name]["equilibrium"])) for name in _SUPPLY]
        rows.append(
            [f"{cell['buyer_patience']:g}, {cell['seller_patience']:g}", cell["first"], cell["demand"], *values]
        )
    return Table(["Patience: buyer, seller", "First", "Demand", *(LABELS[name] for name in _SUPPLY)], rows)


def _supply_findings(overall: dict[str, about.Row], scenario: str, forfeited: str) -> Iterator[Finding]:
    where = f"With {scenario}: " if scenario else ""

    def against(name: str) -> str:
        return f"{written_level(overall[name])}, against {written(name, overall[name]['equilibrium'])} in equilibrium"

    agreed = overall["agreement_rate"]
    text = f"{where}{written_level(agreed)} of {count(agreed['n'], 'negotiation')} ended in a contract."
    if not agreed["estimate"]:
        yield Finding("Agreement", text, forfeited)
        return
    yield Finding("Agreement", f"{text} The mean round of agreement was {against('rounds')}.", forfeited)
    yield Finding("Delay", f"{where}Efficiency after delay was {against('discounted_efficiency')}.")
    if overall["patience_explains"]["estimate"] is not None:
        yield Finding(
            "Split", f"{where}Of the variation in the buyer's share, patience explained {against('patience_explains')}."
        )
    yield Finding(
        "Losses", f"{where}{written_level(overall['expected_loss'])} of contracts left one side an expected loss."
    )


def _delay_across_scenarios(results: RunAnalysis) -> Iterator[Finding]:
    """The page's other comparisons are of surplus before delay, which a change of patience need not move."""
    rows = results.benchmark().filter(by="all", measure="discounted_efficiency").sort("estimate", maintain_order=True)
    if rows.height > 1:
        least, most = (
            f"{written_level(row)} with {point_name(row, about.varied(results))}"
            for row in (rows.row(0, named=True), rows.row(-1, named=True))
        )
        caveat = "Total surplus, efficiency and each side's surplus in the other sections are before delay."
        yield Finding("Delay", f"Efficiency after delay ran from {least} to {most}.", caveat)


SECTION = Section(
    "supply-chain", "Supply chain", supply_chain, headlines, Path(__file__).with_name("supply-chain.html")
)
