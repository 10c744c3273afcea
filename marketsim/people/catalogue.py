"""Catalogues: the goods from which people are generated."""

from typing import NamedTuple

from marketsim.core.errors import InputError
from marketsim.core.limits import MAX_NOTE_CHARS
from marketsim.files.cells import Column
from marketsim.files.table import read_table

COLUMNS = {
    "title": Column(
        "product name, product title, item name, item title, listing title",
        "product, item, name, listing, article, description",
        required=True,
    ),
    "price": Column(
        "retail price, asking price, list price, typical price, unit price, price each, selling price",
        "sale price, retail, msrp, rrp, ask, asking, value, amount",
        required=True,
        money=True,
    ),
    "category": Column("product category, product type", "type, kind, group, department"),
    "brand": Column("brand name", "make, manufacturer, maker"),
    "cost": Column("wholesale price, wholesale cost, unit cost, cost price", "wholesale, floor, min price", money=True),
    "description": Column("product description", "features, details"),
}


class Entry(NamedTuple):
    """One row of a catalogue. Each distinct title is a product, and its rows are its variants."""

    title: str
    price_cents: int  # the typical price
    category: str | None = None
    brand: str | None = None
    cost_cents: int | None = None
    description: str | None = None


def review_catalogue(name: str, data: bytes, encoding: str | None = None) -> tuple[tuple[Entry, ...], list[str]]:
    """The rows of a catalogue file, and a note on all that was inferred or left out in reading it."""
    table = read_table(name, data, COLUMNS, encoding)
    entries = []
    for row in table.rows:
        title = table.text(row, "title")
        if not title:
            table.problem(row, "title", "the product has no title")
        price = table.price(row, "price")
        cost = table.price(row, "cost") if table.has(row, "cost") else None
        category, brand = table.optional(row, "category"), table.optional(row, "brand")
        description = table.optional(row, "description", MAX_NOTE_CHARS)
        if price is not None:
            entries.append(Entry(title, price, category, brand, cost, description))
    table.finish()
    if not entries:
        raise InputError(f"{name} has a header but no products.")
    if dear := sum(entry.cost_cents is not None and entry.cost_cents > entry.price_cents for entry in entries):
        table.note(f"the cost is above the price in {dear:,} of its rows")
    return tuple(entries), table.notes
