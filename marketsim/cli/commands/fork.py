"""marketsim fork"""

from typing import Annotated

import typer

from marketsim.cli.arguments import settings
from marketsim.cli.forking import Futures, Market, MaxCost, Out, Parent, Policies, Reuse, run_fork
from marketsim.cli.running import NoReport, Workers


def command(
    run: Parent,
    market: Market,
    turn: Annotated[int, typer.Option(metavar="T", help="The turn before whose act it changes; 0 is the opening.")],
    out: Out = None,
    actions: Annotated[
        str | None, typer.Option(metavar="JSON", help="That turn's actions instead, as a model gives them. [] passes.")
    ] = None,
    assign: Annotated[
        list[str] | None, typer.Option(metavar="NAME=TIER", help="Hand a person to another tier from there on.")
    ] = None,
    sets: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change the terms from there on, as in market.fee=0.1."),
    ] = None,
    replicates: Futures = None,
    max_cost: MaxCost = None,
    reuse: Reuse = None,
    policies: Policies = None,
    workers: Workers = None,
    no_report: NoReport = False,
) -> None:
    """Rewind one market to a turn, change one thing, and show what follows beside what happened."""
    from marketsim.forks.fork import fork_request
    from marketsim.spec.overrides import parse_assignment

    tiers = dict(parse_assignment("--assign", text) for text in assign or ())
    request = fork_request(
        run, market, turn, out=out, actions=actions, assign=tiers, overrides=settings(sets), replicates=replicates
    )
    run_fork(request, policies, max_cost=max_cost, reuse=reuse or (), workers=workers, report=not no_report)
