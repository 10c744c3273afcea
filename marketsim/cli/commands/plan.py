"""marketsim plan"""

from pathlib import Path
from typing import Annotated

import typer

from marketsim.cli.arguments import Experiment, Replicates, Sets, Tiers, requested
from marketsim.cli.terminal import say


def command(
    experiment: Experiment,
    pilot: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A run that gives the effect and the noise. By default, Project Deal's."),
    ] = None,
    effect: Annotated[
        str | None, typer.Option(metavar="NAME", help="What to detect. By default the primary, or seller_price.")
    ] = None,
    size: Annotated[float | None, typer.Option(metavar="X", help="The size of effect to detect, in its unit.")] = None,
    people: Annotated[list[int] | None, typer.Option(metavar="N", help="A number of people to try; repeat it.")] = None,
    rounds: Annotated[list[int] | None, typer.Option(metavar="N", help="A number of rounds to try; repeat it.")] = None,
    replicates: Replicates = None,
    sets: Sets = None,
    tiers: Tiers = None,
) -> None:
    """Find the power and cost of several designs, and the cheapest with 80% power. It makes no call."""
    study, _ = requested(experiment, None, replicates, sets, tiers)
    study.refuse_fork("planning a study")

    from marketsim.cli.progress import progress_bar
    from marketsim.twins.planning import Question, make_plan
    from marketsim.twins.summaries import plan_lines

    with progress_bar("Simulating", "steps") as progress:
        plan = make_plan(study, Question(pilot, effect, size, people or (), rounds or ()), progress)
    say("\n".join(plan_lines(plan)))
