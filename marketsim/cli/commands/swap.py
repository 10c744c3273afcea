"""marketsim swap"""

from typing import Annotated

import typer

from marketsim.cli.arguments import settings
from marketsim.cli.forking import Futures, Market, MaxCost, Out, Parent, Policies, Reuse, run_fork
from marketsim.cli.running import NoReport, Workers


def command(
    run: Parent,
    market: Market,
    person: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Whom to swap; repeat it. By default, each in turn.")
    ] = None,
    tier: Annotated[
        str | None, typer.Option("--tier", metavar="TIER", help="The tier to give. By default, the run's other one.")
    ] = None,
    everyone: Annotated[
        bool | None,
        typer.Option(
            help="Also play the market with all on each tier. By default, unless --person is given.", show_default=False
        ),
    ] = None,
    out: Out = None,
    sets: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="How a model is now reached, as in tiers.local.base_url=..."),
    ] = None,
    replicates: Futures = None,
    max_cost: MaxCost = None,
    reuse: Reuse = None,
    policies: Policies = None,
    workers: Workers = None,
    no_report: NoReport = False,
) -> None:
    """What did my agent cost me? Swap one person's tier at a time, with all else fixed."""
    from marketsim.forks.swap import swap_request

    request = swap_request(
        run,
        market,
        person or (),
        tier=tier,
        everyone=everyone,
        out=out,
        overrides=settings(sets),
        replicates=replicates,
    )
    run_fork(request, policies, max_cost=max_cost, reuse=reuse or (), workers=workers, report=not no_report)
