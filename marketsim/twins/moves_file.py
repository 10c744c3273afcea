"""Reads a file of moves: two-party negotiations that were logged elsewhere, with one row for each move."""

from collections import defaultdict
from typing import NamedTuple

from marketsim.analysis.evidence import ACCEPT, MOVES, OFFER, ROLES, WALK, Evidence, Record, Setting, Side, Talk
from marketsim.core.errors import InputError, suggest
from marketsim.core.limits import MAX_FILE_BYTES
from marketsim.core.mechanism import BUYER, OTHER, SELLER
from marketsim.files.cells import fold
from marketsim.files.grids import Line
from marketsim.files.table import Column, Table, read_table

COLUMNS = {
    "negotiation": Column("negotiation id", "game, game id, id", required=True),
    "seller_model": Column("seller tier", "seller", required=True),
    "buyer_model": Column("buyer tier", "buyer", required=True),
    "cost": Column("seller cost", "floor", required=True, money=True),
    "value": Column("buyer value", "budget", required=True, money=True),
    "role": Column("side", "speaker", required=True),
    "action": Column(fallbacks="type, kind", required=True),
    "price": Column("offer price", "offer, amount", required=True, money=True),
    "move": Column("move number", "turn, step"),
    "max_moves": Column("move limit", "max turns"),
    "list_price": Column("retail price", money=True),
    "message": Column(fallbacks="text"),
    "source": Column(),
}
_ACTIONS = {**{move: move for move in MOVES}, "counter": OFFER, "walkaway": WALK}
_USUAL_CAP = 10  # moves, where the file states none and has no longer negotiation
_LONGEST_CAP = 1000


class _Row(NamedTuple):
    line: Line
    terms: dict[str, str | int | None]  # by column: what must be the same throughout a negotiation
    move: int | None
    role: str
    action: str
    price: int | None
    message: str | None  # None if the file has no messages


def read_moves(name: str, data: bytes, encoding: str | None = None) -> Evidence:
    """The evidence in a file. Raises InputError with every problem in it."""
    table = read_table(name, data, COLUMNS, encoding)
    negotiations: dict[tuple[str, str], list[_Row]] = defaultdict(list)
    spoken = any(table.has(line, "message") for line in table.rows)
    for line in table.rows:
        if not (label := table.text(line, "negotiation")):
            table.problem(line, "negotiation", "it is blank; every move needs the name or number of its negotiation")
        negotiations[fold(table.text(line, "source")), label].append(_row(table, line, spoken))
    table.finish()
    if not negotiations:
        raise InputError(f"{name} has a header but no moves.")
    usual = min(max(_USUAL_CAP, *map(len, negotiations.values())), _LONGEST_CAP)
    records = [_record(table, unit, rows, usual) for unit, rows in enumerate(negotiations.values())]
    table.finish()
    return Evidence(name, "haggle", records, table.notes)


def _row(table: Table, line: Line, spoken: bool) -> _Row:
    terms: dict[str, str | int | None] = {}
    for role in ROLES:
        terms[f"{role}_model"] = table.text(line, f"{role}_model")
        if not terms[f"{role}_model"]:
            table.problem(line, f"{role}_model", f"it is blank; name the {role}'s model in every row")
    terms |= {column: table.price(line, column) for column in ("cost", "value")}
    terms["list_price"] = table.price(line, "list_price") if table.has(line, "list_price") else None
    terms["max_moves"] = _count(table, line, "max_moves", least=1)
    role, action = _word(table, line, "role", {role: role for role in ROLES}), _word(table, line, "action", _ACTIONS)
    price = table.price(line, "price") if action == OFFER or (action == ACCEPT and table.has(line, "price")) else None
    message = table.text(line, "message", MAX_FILE_BYTES) if spoken else None
    move = _count(table, line, "move", least=0)
    if move is None and "move" in table.places:
        table.problem(line, "move", "it is blank; number every move, or remove the column")
    return _Row(line, terms, move, role, action, price, message)


def _word(table: Table, line: Line, column: str, words: dict[str, str]) -> str:
    word = fold(table.text(line, column))
    if word not in words:
        table.problem(line, column, f"{word[:40]!r} is no {column}. {suggest(word, dict.fromkeys(words.values()))}")
    return words.get(word, "")


def _count(table: Table, line: Line, column: str, least: int) -> int | None:
    if (text := table.optional(line, column)) is None:
        return None
    whole, _, fraction = text.replace(",", ".").partition(".")
    if whole.isdecimal() and fraction in ("", "0", "00") and least <= int(whole) <= _LONGEST_CAP:
        return int(whole)
    table.problem(line, column, f"expected a whole number from {least} to {_LONGEST_CAP}, not {text[:40]!r}")
    return None


def _record(table: Table, unit: int, rows: list[_Row], usual_cap: int) -> Record:
    rows = sorted(rows, key=lambda row: row.move or 0)
    terms = rows[0].terms
    cost, value, cap = (int(terms[column] or 0) for column in ("cost", "value", "max_moves"))
    listed = None if terms["list_price"] is None else int(terms["list_price"])
    seller, buyer = str(terms["seller_model"]), str(terms["buyer_model"])
    if listed is not None and listed < cost:
        table.problem(rows[0].line, "list_price", "it is below the cost")
    setting = Setting(cost, value, listed, rows[0].role, cap or usual_cap)
    sides = {SELLER: Side(seller, cost), BUYER: Side(buyer, value)}
    talk = Talk(Record(unit, (seller, buyer), value >= cost, setting, moves=len(rows)), sides, listed)
    for number, row in enumerate(rows, 1):
        if problem := _problem(talk, row, rows[number - 2] if number > 1 else None, number, cap):
            table.problem(row.line, *problem)
            break
        cues = talk.decided(row.role, row.action, row.price, row.message, number == cap)
        if row.action == OFFER:
            talk.offered(row.role, row.price or 0, cues)
        elif row.action == ACCEPT:
            talk.settled(talk.prices[OTHER[row.role]][-1])
    return talk.record


def _problem(talk: Talk, row: _Row, before: _Row | None, number: int, cap: int) -> tuple[str, str] | None:
    """The column and the cause, if this row cannot follow the one before it."""
    if before:
        for column, given in row.terms.items():
            if given != before.terms[column]:
                return column, f"it differs from line {before.line.number}, which is in the same negotiation"
        if row.move is not None and row.move == before.move:
            return "move", f"line {before.line.number} is also move {row.move} of this negotiation"
        if before.action != OFFER:
            return "action", f"this negotiation has already ended, on line {before.line.number}"
    expected = (before.move or 0) + 1 if before else 1
    if row.move is not None and row.move > expected:
        return "move", f"move {expected} of this negotiation is missing"
    if cap and number > cap:
        return "max_moves", f"this is move {number} of the negotiation, which allows only {cap}"
    if row.action == ACCEPT and talk.live != OTHER[row.role]:
        return "action", "the other side has no offer standing, so there is nothing to accept"
    if row.action == ACCEPT and row.price not in (None, talk.prices[OTHER[row.role]][-1]):
        return "price", "it is not the price of the offer that is accepted"
    return None
