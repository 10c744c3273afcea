"""Text from users and models stays text in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

_FORMULA = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r])")


def spreadsheet_safe(text: str) -> str:
    """The text, after an apostrophe if a spreadsheet would take it for a formula. Not for numbers."""
    return "'" + text if _FORMULA.match(text) else text


def from_spreadsheet(text: str) -> str:
    """The text that `spreadsheet_safe` was given."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def spreadsheet_csv(rows: Iterable[Sequence[object]]) -> bytes:
    """A CSV file that a spreadsheet opens correctly: UTF-8 with a BOM, and no formula among its strings."""
    out = io.StringIO()
    csv.writer(out).writerows([spreadsheet_safe(c) if isinstance(c, str) else c for c in row] for row in rows)
    return out.getvalue().encode("utf-8-sig", "replace")
