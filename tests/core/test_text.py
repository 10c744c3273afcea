import csv
import io

from hypothesis import given
from hypothesis import strategies as st

from marketsim.core.text import printable
from marketsim.files.spreadsheet import from_spreadsheet, spreadsheet_csv, spreadsheet_safe


def test_printable_text_cannot_steer_a_terminal():
    assert printable("\x1b[2Jred\x1b]0;title\x07 \u202ebike\r\nfor\x9b sale") == "red bike for sale"
    assert printable("Zoë's 👩‍💻 [bold]") == "Zoë's 👩‍💻 [bold]"


def test_formulas_are_written_as_text_and_numbers_as_numbers():
    written = spreadsheet_csv([["=1+1", " @x", "-5", -5, "it's"]]).decode("utf-8-sig")
    assert next(csv.reader(io.StringIO(written))) == ["'=1+1", "' @x", "'-5", "-5", "it's"]


@given(st.text("'=+-@ \ta"))
def test_safe_text_reads_back_the_same(text):
    safe = spreadsheet_safe(text)
    assert not safe.lstrip().startswith(tuple("=+-@"))
    assert from_spreadsheet(safe) == text
