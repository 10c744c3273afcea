"""marketsim estimate"""

from pathlib import Path
from typing import Annotated

import typer

from marketsim.cli.arguments import Experiment, Replicates, Seed, Sets, Tiers, requested


def command(
    experiment: Experiment,
    seed: Seed = None,
    replicates: Replicates = None,
    sets: Sets = None,
    tiers: Tiers = None,
    max_cost: Annotated[float | None, typer.Option(metavar="USD", help="Say how far this cap would go.")] = None,
    # Taken so that a `run` command works here as it stands.
    out: Annotated[Path | None, typer.Option(hidden=True)] = None,
    workers: Annotated[int | None, typer.Option(hidden=True)] = None,
    scheduler: Annotated[str | None, typer.Option(hidden=True)] = None,
    no_report: Annotated[bool, typer.Option("--no-report", hidden=True)] = False,
) -> None:
    """Estimate a run's calls, tokens and dollars. It makes no call, and needs no key."""
    study, _ = requested(experiment, seed, replicates, sets, tiers)

    from marketsim.cli.estimate_summary import estimate_lines
    from marketsim.llm.prices import tariff_of
    from marketsim.llm.spending import cap_of
    from marketsim.runner.estimate import estimate
    from marketsim.runner.models import models_called

    cap = cap_of(max_cost)
    for tier in models_called(study):
        tariff_of(tier)  # an unknown price is refused before the rehearsal
    print("\n".join(estimate_lines(study, estimate(study), cap)))
