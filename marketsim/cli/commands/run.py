"""marketsim run"""

from pathlib import Path
from typing import Annotated

import typer

from marketsim.cli.arguments import Experiment, Replicates, Reuse, Seed, Sets, Tiers, requested
from marketsim.cli.running import NoReport, Workers, run_and_summarise


def command(
    experiment: Experiment,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run folder. By default, one under runs/.")
    ] = None,
    seed: Seed = None,
    replicates: Replicates = None,
    sets: Sets = None,
    tiers: Tiers = None,
    workers: Workers = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run scripted markets on this Dask cluster instead.")
    ] = None,
    max_cost: Annotated[
        float | None, typer.Option(metavar="USD", help="The most to spend on model calls, over the folder's lifetime.")
    ] = None,
    reuse: Reuse = None,
    no_report: NoReport = False,
) -> None:
    """Run an experiment, or resume it. EXPERIMENT may also be an unfinished run folder."""
    study, folder = requested(experiment, seed, replicates, sets, tiers, out)
    run_and_summarise(
        study,
        folder,
        workers=workers,
        scheduler=scheduler,
        max_cost=max_cost,
        reuse=reuse or (),
        suggest_reuse=out is None,
        report=not no_report,
    )
