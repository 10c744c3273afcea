"""What `fork` and `swap` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from marketsim.cli.running import run_and_summarise
from marketsim.cli.terminal import note

if TYPE_CHECKING:
    from marketsim.forks.parent import Request

Parent = Annotated[Path, typer.Argument(metavar="DIR", help="A run folder, which is only read.")]
Market = Annotated[int, typer.Option(metavar="N", help="The market's number in that run.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="The new run folder. By default, one beside DIR.")]
Futures = Annotated[
    int | None,
    typer.Option("--replicates", metavar="K", help="Play K futures with the change and K without, all of them fresh."),
]
MaxCost = Annotated[float | None, typer.Option(metavar="USD", help="The most to spend on new model calls.")]


def run_fork(request: "Request", **options: Any) -> None:
    """Run a fork, or resume it, and print its summary."""
    for text in request.notes:
        note(text)
    run_and_summarise(request.study, request.out, inherited=request.inherited, **options)
