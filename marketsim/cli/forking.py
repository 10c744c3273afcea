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
Reuse = Annotated[
    list[Path] | None, typer.Option(metavar="DIR...", help="Take the replies that other forks or swaps have paid for.")
]
Policies = Annotated[
    list[str] | None,
    typer.Option("--policy", metavar="TIER=MODULE:CLASS", help="The code of a recorded policy, for new decisions."),
]


def run_fork(request: "Request", policies: list[str] | None, **options: Any) -> None:
    """Run a fork, or resume it, and print its summary."""
    from marketsim.runner.request import with_code
    from marketsim.spec.overrides import parse_assignment

    study = with_code(request.study, dict(parse_assignment("--policy", text) for text in policies or ()))
    for text in request.notes:
        note(text)
    run_and_summarise(study, request.out, inherited=request.inherited, **options)
