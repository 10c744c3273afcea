"""marketsim compare"""

from pathlib import Path
from typing import Annotated

import typer

from marketsim.cli.terminal import say
from marketsim.core.errors import InputError


def command(
    run_a: Annotated[Path, typer.Argument(metavar="RUN_A", help="The run folder to compare with.")],
    run_b: Annotated[Path, typer.Argument(metavar="RUN_B", help="The newer run folder.")],
    fail_on_shift: Annotated[
        bool, typer.Option("--fail-on-shift", help="Exit 1 if a measure has shifted, and 2 if none could be tested.")
    ] = False,
) -> None:
    """Show what differs between two runs, and whether any measure has shifted."""
    from marketsim.analysis.compare import compare
    from marketsim.cli.comparison import comparison_lines
    from marketsim.results import Results

    a, b = Results(run_a), Results(run_b)
    found = compare(a, b)
    say("\n".join([f"A  {run_a}", f"B  {run_b}", *comparison_lines(found, a, b)]))
    if fail_on_shift and found.verdict == "inconclusive":
        raise InputError("--fail-on-shift: these runs cannot show whether anything has shifted. Add replicates.")
    if fail_on_shift and found.verdict == "shift":
        raise typer.Exit(1)
