"""The columns of a people file, and how its rows are found."""

from functools import partial

from marketsim.files.cells import Column, Table, fold
from marketsim.files.table import places_of, read_table
from marketsim.people.terms import read_kind

_FORMER_COLUMNS = {
    "person": Column(
        "person name, participant, member, employee, full name, your name",
        "name, first name, who, user, owner, colleague",
        required=True,
    ),
    "surname": Column("last name, family name"),
    "budget": Column("total budget, starting budget, spending money", "cash, money, funds", required=True, money=True),
    "kind": Column(
        "buy or sell, sell or buy, buy sell, sell buy, buying or selling, selling or buying",
        "action, side, type, role, intent",
        required=True,
    ),
    "item": Column(
        "item name, item title, title", "product name, thing, what, goods, product, description", required=True
    ),
    "price": Column("asking price, ask, asking, ask price", "list price, selling price, retail price", money=True),
    "limit": Column(
        "limit price, price limit, reservation price, walk away price, min max, min max price, floor or max", money=True
    ),
    "floor": Column(
        "min price, minimum price, min, minimum, floor price, lowest price, reserve price, lowest you'd accept",
        money=True,
    ),
    "maximum": Column(
        "max price, maximum price, max, highest price, willing to pay, ceiling, most you'd pay", money=True
    ),
    "product": Column("", "product name"),
    "brand": Column("brand name", "make, manufacturer"),
    "condition": Column("item condition, min condition, least condition", "quality"),
    "style": Column("negotiation style, bargaining style, agent style", "persona"),
    "notes": Column("note, comments, comment", "instructions, remarks, details"),
    "quantity": Column("qty"),
}
COLUMNS = _FORMER_COLUMNS | {
    "arrives": Column("arrival, arrival time, arrives at"),
    "leaves": Column("departure, departure time, leaves at"),
    "bio": Column("biography", lenient=True),
    "group": Column(lenient=True),
    "allowance": Column(money=True, lenient=True),
    "description": Column("item description, product description", lenient=True),
    "item notes": Column("item note", lenient=True),
}


def people_table(name: str, data: bytes, encoding: str | None = None, *, former: bool = False) -> Table:
    """The rows of a people file, not yet understood. If `former`, it has only the columns of rules 1."""
    columns = _FORMER_COLUMNS if former else COLUMNS
    return read_table(name, data, columns, encoding, partial(_nesting, former), reads_others=not former)


def _nesting(former: bool, json_key: str, thing: object) -> dict[str, object] | None:
    """In JSON, a person may hold lists of things under keys such as "sell", "wants" and "items"."""
    kind = read_kind(json_key) if len(json_key) > 1 else None
    if not kind and fold(json_key) not in ("items", "things"):
        return None
    cells = thing if isinstance(thing, dict) else {"item": thing}
    keys = list(cells)
    columns = places_of(keys, _FORMER_COLUMNS)
    titles = [*columns.get("item", ()), *columns.get("person", ()), -1]  # a thing's "name" is its own
    if not former and "person" in columns and fold(keys[titles[0]]) == "description":
        titles = columns["person"]
    renamed = {titles[0]: "item"}
    if not kind and "kind" in columns:
        renamed[columns["kind"][0]] = "kind"
    if not former and "notes" in columns:
        renamed[columns["notes"][0]] = "item notes"
    cells = {renamed.get(at, name): cell for at, (name, cell) in enumerate(cells.items())}
    return {"kind": kind or "sell", **({} if former else {"item notes": None, "description": None}), **cells}
