"""Tables as CSV files that a spreadsheet opens safely."""

import codecs
from pathlib import Path

import polars as pl

from marketsim.core.errors import InputError
from marketsim.files.saving import atomic_path
from marketsim.files.spreadsheet import spreadsheet_csv

_ROWS_AT_ONCE = 50_000


def write_csv(table: pl.LazyFrame, path: Path) -> None:
    """Write a table of any size, whole or not at all. Text that would run as a formula gets an apostrophe first."""
    lists = pl.selectors.list().list.eval(pl.element().cast(pl.String)).list.join("\n")
    table = table.with_columns(lists)
    try:
        with atomic_path(path) as draft, draft.open("wb") as file:
            file.write(spreadsheet_csv([table.collect_schema().names()]))
            for rows in table.collect_batches(chunk_size=_ROWS_AT_ONCE):
                file.write(spreadsheet_csv(rows.iter_rows()).removeprefix(codecs.BOM_UTF8))
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}.") from error
