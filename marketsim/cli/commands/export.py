"""marketsim export"""

from pathlib import Path
from typing import Annotated

import typer

from marketsim.core.text import printable


def command(
    run: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")],
    tables: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TABLE]...", help="Such as deals, events, welfare, effects or drift. By default, all."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="PATH", help="A folder, by default DIR/csv; or a .csv file for one table.")
    ] = None,
) -> None:
    """Write a run's tables and measures as CSV files."""
    from marketsim.results import Results

    for path in Results(run).export(tables or (), out):
        print(printable(str(path)))
