"""Finds the table in a file of any format: its header, its rows, and how its prices are written."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from difflib import get_close_matches
from itertools import islice
from typing import NamedTuple

from marketsim.core.errors import InputError
from marketsim.core.limits import MAX_NAME_CHARS, MAX_ROWS
from marketsim.core.money import currency, decimal_mark
from marketsim.files import grids
from marketsim.files.cells import Column, Table, cell_text, fold, tidy
from marketsim.files.decoding import decode, refuse_if_too_large, unfenced
from marketsim.files.grids import Line, Unreadable
from marketsim.files.records import Nesting, json_tables, looks_like_json

__all__ = ["Column", "Table", "places_of", "read_table"]

_HEADER_WITHIN = 100  # rows that are not blank
_UNITS = re.compile(r"(?:[\s_(\[]+in)?[\s_(\[]*(?:[$€£¥]|(?<=[\s_(\[])(?:usd|us\$|eur|gbp|dollars|euros|optional))\W*$")
_UNIT = re.compile(r"[(\[]?(?:[$€£¥-]|usd|eur|gbp|dollars|euros)?[)\]]?", re.IGNORECASE)
_SIGN = re.compile(r"[$€£¥]|\b(?:USD|EUR|GBP)\b", re.IGNORECASE)
_RULE = re.compile(r"[-=:+_\s]*")
_WORDY = ("brand", "category", "condition", "description", "notes", "product", "style")
_TOTAL = re.compile(r"(?:grand |sub ?)?totals?:?|sum:?", re.IGNORECASE)
_HINT = re.compile(r"^what(?:['’]s| is) (?:your|the) |\((?=[^()]*(?:sell|buy|required|if any|\bor\b))[^()]*\)")


def read_table(
    name: str,
    data: bytes,
    columns: Mapping[str, Column],
    encoding: str | None = None,
    nesting: Nesting = lambda *_: None,
    reads_others: bool = False,
) -> Table:
    """Find the table that has these columns in CSV, TSV, an Excel workbook or JSON. The bytes decide the format.

    A note names its other columns, unless the caller `reads_others`.
    """
    table = _find_table(name, data, columns, encoding, nesting)
    if table.others and not reads_others:
        table.note(f"these columns were not read: {table.other_headings()}")
    return table


def _find_table(name: str, data: bytes, columns: Mapping[str, Column], encoding: str | None, nesting: Nesting) -> Table:
    refuse_if_too_large(name, len(data))
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{name} is an old Excel (.xls) workbook, or has a password. Save it as .xlsx or CSV.")
    if data.startswith(b"PK\x03\x04"):
        return _one_of(name, "sheet", grids.sheets(name, data), columns)
    text, inferred = decode(name, data, encoding)
    text = unfenced(text)
    if looks_like_json(text):
        table = _one_of(name, "list", json_tables(name, text, nesting), columns)
        table.keyed = True
    else:
        table = _from_delimited(name, text, columns)
    if inferred:
        table.inferred = inferred
        table.note(inferred)
    return table


def _heading(cell: object) -> str:
    """A heading without its unit, its hint in brackets, or the "What is your" of a form."""
    return fold(_UNITS.sub("", _HINT.sub("", cell[:100].strip().casefold()))) if isinstance(cell, str) else ""


class _Header(NamedTuple):
    """The row that is most like a header."""

    score: tuple[int, int]  # required columns found, and all columns found
    line: Line
    places: dict[str, list[int]]


def _from_delimited(name: str, text: str, columns: Mapping[str, Column]) -> Table:
    if text.count("\n") > MAX_ROWS:  # refused before any parsing
        grids.refuse_if_too_many(name, sum(1 for _ in islice(re.finditer(".+", text), MAX_ROWS + 2)) - 1, 0)
    headers, failure = {}, None
    for delimiter in grids.DELIMITERS:
        try:
            headers[delimiter] = _find_header(grids.delimited(name, text, delimiter), columns)
        except InputError as error:
            failure = failure or error
    best = max(headers, key=lambda d: (headers[d].score, len(headers[d].line.cells)), default=None)
    if failure and (best is None or not _is_complete(headers[best], columns)):
        raise failure
    assert best is not None
    return _table(name, headers[best], grids.delimited(name, text, best), columns, best)


def _one_of(name: str, part: str, parts: dict[str, list[Line]], columns: Mapping[str, Column]) -> Table:
    headers = {key: _find_header(lines, columns) for key, lines in parts.items()}
    complete = [key for key, header in headers.items() if _is_complete(header, columns)]
    if len(complete) > 1:
        named = ", ".join(repr(tidy(key)[:40]) for key in complete[:10])
        raise InputError(f"{name} has more than one {part} with these columns: {named}. Join them, or keep one.")
    if not headers:
        raise InputError(f"{name} has no rows.")
    best = max(headers, key=lambda key: headers[key].score)
    lines = parts[best]
    start = next((at for at, line in enumerate(lines) if line is headers[best].line), 0)
    table = _table(name, headers[best], lines if part == "sheet" else lines[start:], columns, None)
    table.sheet = best if part == "sheet" else None
    if part == "sheet" and (others := [repr(tidy(key)) for key in parts if key != best and parts[key]]):
        table.note(f"only the sheet {tidy(best)!r} was read, not {', '.join(others)}")
    return table


def _is_blank(line: Line) -> bool:
    return all(cell is None or (isinstance(cell, str) and _RULE.fullmatch(tidy(cell))) for cell in line.cells)


def _is_complete(header: _Header, columns: Mapping[str, Column]) -> bool:
    return header.score[0] == sum(column.required for column in columns.values())


def _find_header(lines: Iterable[Line], columns: Mapping[str, Column]) -> _Header:
    best = _Header((0, -1), Line(0, []), {})
    for line in islice((line for line in lines if not _is_blank(line)), _HEADER_WITHIN):
        places = places_of(line.cells, columns)
        header = _Header((sum(columns[column].required for column in places), len(places)), line, places)
        if header.score > best.score:
            best = header
        if _is_complete(best, columns):
            break
    return best


def places_of(headings: Sequence[object], columns: Mapping[str, Column]) -> dict[str, list[int]]:
    """Where each column is. Its own name beats a synonym, which beats a fallback; a required column chooses first."""
    free = {place: heading for place, cell in enumerate(headings[:1000]) if (heading := _heading(cell))}
    found: dict[str, list[int]] = {}
    for required in (True, False):
        for rank in range(3):
            for column, spec in columns.items():
                if spec.required == required and column not in found:
                    names = [fold(name) for name in (column, spec.synonyms, spec.fallbacks)[rank].split(",")]
                    places = [
                        place
                        for name in names
                        for place, heading in free.items()
                        if heading in (name, name + "s") and name
                    ]
                    if places:
                        found[column] = places[:1] if rank == 2 else places
                        free = {place: heading for place, heading in free.items() if place not in found[column]}
    return found


def _table(
    name: str, header: _Header, lines: Iterable[Line], columns: Mapping[str, Column], delimiter: str | None
) -> Table:
    if not header.line.cells:
        raise InputError(f"{name} is empty.")
    grids.refuse_if_too_many(name, 0, len(header.line.cells))
    table = Table(name, header.line, {column: places[0] for column, places in header.places.items()}, delimiter)
    _check_header(table, header, columns)
    money = [column for column, spec in columns.items() if spec.money and column in table.places]
    below = []
    for line in lines:
        if line.number < header.line.number:
            _refuse_if_data(table, line, [column for column, spec in columns.items() if spec.required], money)
        elif line != header.line:
            below.append(line)
    grids.refuse_if_too_many(name, len(below) if delimiter is None else 0, 0)
    table.rows = _data_rows(table, below)
    _join_twin_columns(table, header)
    _refuse_spilt_rows(table, [table.places[column] for column in money])
    _refuse_split_amounts(table, columns)
    _note_unheaded(table)
    _settle_money(table, money)
    return table


def _settle_money(table: Table, money: list[str]) -> None:
    """Find the decimal mark and the one currency: in the prices, their headings, or a column called "currency"."""
    written = Counter(cell for row in table.rows for c in money if isinstance(cell := table.cell(row, c), str))
    table.decimal = decimal_mark(written)
    units = Counter(unit for cell in written if (unit := currency(cell)))
    named: list[tuple[Line, int, str]] = []
    for place, cell in enumerate(table.header.cells):
        if _heading(cell) == "currency":
            named += [(row, place, cell_text(row.cells[place])) for row in table.rows if place < len(row.cells)]
        elif place in map(table.places.get, money) and (sign := _SIGN.search(cell_text(cell))):
            named.append((table.header, place, sign[0]))
    stated = [(row, place, unit) for row, place, text in named if (unit := currency(f"1 {text}"))]
    usual = Counter(unit for _, _, unit in stated)
    table.unit = (units or usual).most_common(1)[0][0] if units or usual else None
    for row, place, unit in stated:
        if unit != (other := usual.most_common(1)[0][0]):
            table.problem(row, place, f"this is in {unit}, but other prices are in {other}; convert it")
    if table.unit not in (None, "$"):
        table.note(f"prices are in {table.unit}; they are not converted, and results show them with a $")


def _check_header(table: Table, header: _Header, columns: Mapping[str, Column]) -> None:
    """Refuse a missing or misspelt column, and keep the headings that are not known."""
    known = {place for places in header.places.values() for place in places}
    headings = {at: cell_text(cell)[:MAX_NAME_CHARS] for at, cell in enumerate(header.line.cells) if at not in known}
    unknown = {at: heading for at, heading in headings.items() if heading}
    absent = [column for column in columns if column not in table.places]
    for place, heading in unknown.items():
        if near := get_close_matches(_heading(heading), absent, n=1, cutoff=0.82):
            cause = f"no column is called {heading[:40]!r}. Did you mean '{near[0]}'?"
            if columns[near[0]].lenient:
                table.note(f"the column {heading[:40]!r} was not read as the {near[0]}; rename it if it is that")
            else:
                table.problem(header.line, place, cause)
    if missing := [column for column in absent if columns[column].required]:
        found = ", ".join(repr(text[:40]) for cell in header.line.cells[:20] if (text := cell_text(cell)))
        cause = f"the header has no column for {' or '.join(map(repr, missing))}. It has: {found}"
        table.problem(header.line, -1, cause)
    table.finish()
    for column, place in table.places.items():
        heading = cell_text(header.line.cells[place])
        if columns[column].money and _heading(heading) in map(fold, columns[column].fallbacks.split(",")):
            table.note(f"the column {heading!r} was read as the {column}")
    table.others = unknown


def _refuse_if_data(table: Table, line: Line, required: list[str], money: list[str]) -> None:
    """Above the header, a title is skipped. A whole row is not: sorting a sheet can leave some there."""
    if all(table.has(line, column) for column in required) and not cell_text(line.cells[0]).endswith(":"):
        amounts = (table.cell(line, column) for column in money)
        if any(_is_number(cell) and not re.search(r"\d[-/]\d|\d\.\d+\.\d{4}", str(cell)) for cell in amounts):
            table.problem(line, -1, f"it looks like data, but is above the header on line {table.header.number}")


def _note_unheaded(table: Table) -> None:
    headed = {place for place, cell in enumerate(table.header.cells) if cell_text(cell)}
    used = {at for row in table.rows for at, cell in enumerate(row.cells) if at not in headed and cell_text(cell)}
    if used:
        table.note(f"these columns have no heading, and were not read: {', '.join(str(at + 1) for at in sorted(used))}")


def _data_rows(table: Table, lines: list[Line]) -> list[Line]:
    """The rows that hold data: not blanks, rules, comments, units, the header again or a closing total."""
    rows, disabled = [], []
    for line in lines:
        first = _first_text(line)
        if grids.is_comment(first) and not any(map(cell_text, line.cells[1:])):
            if first.count(table.delimiter or "\n") >= len(table.header.cells) - 1:
                disabled.append(str(line.number))
        elif first and not _repeats(line, table.header):
            rows.append(line)
    if disabled:
        table.note(f"rows that start with '# ' are comments, and were left out: line {', '.join(disabled[:20])}")
    if rows and all(_UNIT.fullmatch(cell_text(cell)) for cell in rows[0].cells):
        table.note(f"line {rows.pop(0).number} gives units, and was left out")
    label = _first_text(rows[-1]) if len(rows) > 1 else ""
    if _TOTAL.fullmatch(label) and all(_is_number(cell) or cell_text(cell) in ("", label) for cell in rows[-1].cells):
        table.note(f"line {rows.pop().number} is a total, and was left out")
    return rows


def _first_text(line: Line) -> str:
    return next((text for cell in line.cells if not _RULE.fullmatch(text := cell_text(cell))), "")


def _repeats(line: Line, header: Line) -> bool:
    same = all(_heading(cell) == _heading(heading) for cell, heading in zip(line.cells, header.cells, strict=False))
    return same and sum(bool(_heading(cell)) for cell in line.cells) > 1


def _is_number(cell: object) -> bool:
    return isinstance(cell, int | float | Decimal | Unreadable) or re.fullmatch(r"\W*\d[\W\d]*", str(cell)) is not None


def _join_twin_columns(table: Table, header: _Header) -> None:
    """Two columns of one meaning are read as one, as long as no row has a different value in each."""
    for first, *others in header.places.values():
        for other in others:
            for row in table.rows:
                row.cells.extend([None] * (max(first, other) + 1 - len(row.cells)))
                if not cell_text(row.cells[first]):
                    row.cells[first] = row.cells[other]
                elif cell_text(row.cells[other]) not in ("", cell_text(row.cells[first])):
                    twin = cell_text(table.header.cells[first])
                    table.problem(row, other, f"it differs from {twin!r}, which means the same; rename one column")


def _refuse_spilt_rows(table: Table, money: list[int]) -> None:
    """A delimiter inside an unquoted cell pushes the later cells along, so nothing in such a row can be trusted."""
    if table.delimiter is None:
        return
    named = max(place for place, cell in enumerate(table.header.cells) if cell_text(cell)) + 1
    usual = Counter(len(row.cells) for row in [table.header, *table.rows]).most_common(1)[0][0]
    sound = []
    for row in table.rows:
        longer = len(row.cells) > max(usual, len(table.header.cells))
        split = longer and any(
            re.fullmatch(r"\d{2,3}(\.\d+)?", cell_text(c)) for p in money for c in row.cells[p + 1 :][:1]
        )
        if split or any(map(cell_text, row.cells[named:])):
            cause = f"the row has more cells than the header; put quotes around a cell that holds {table.delimiter!r}"
            table.problem(row, named, cause)
        else:
            sound.append(row)
    table.rows = sound


def _refuse_split_amounts(table: Table, columns: Mapping[str, Column]) -> None:
    """An unquoted 1,200 or 12,50 can spill into a blank column of words, and leave the row no longer than others."""
    at = {place: column for column, place in table.places.items()}
    for place, column in at.items():
        after = at.get(place + 1)
        if table.delimiter != "," or not columns[column].money or after not in _WORDY:
            continue
        figures = [row for row in table.rows if cell_text(table.cell(row, after)).isdigit()]
        if after in ("category", "product") and len(figures) > max(2, len(table.rows) / 2):
            continue  # a column of codes
        for row in figures:
            amount = f"{table.cell(row, column)},{table.cell(row, after)}"
            if re.fullmatch(r"\W?\d{1,3},\d{2,3}", amount):
                table.problem(row, column, f"{amount} looks like one amount, split at its comma; put quotes around it")
