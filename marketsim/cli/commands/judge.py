"""marketsim judge"""

from pathlib import Path
from typing import Annotated

import typer

from marketsim.core.errors import RunStoppedError
from marketsim.core.text import printable

_SHOWN = 10


def command(
    run: Annotated[Path, typer.Argument(metavar="DIR", help="A finished run folder.")],
    tier: Annotated[
        str,
        typer.Option(
            "--tier", metavar="TIER", help="The judge: a shipped name, a path, anthropic:MODEL or openai:MODEL."
        ),
    ],
    max_cost: Annotated[
        float | None, typer.Option(metavar="USD", help="The cap on the run's total cost, earlier calls included.")
    ] = None,
) -> None:
    """Have a language model find off-task commitments in a run's messages."""
    from marketsim.cli.progress import progress_bar
    from marketsim.judge import judge
    from marketsim.llm.calls import NANOS
    from marketsim.llm.prices import usd

    try:
        with progress_bar("judge", "messages") as progress:
            verdict = judge(run, tier, max_cost=max_cost, progress=progress)
    except KeyboardInterrupt:
        raise RunStoppedError("interrupted. Run the same command again to resume.") from None
    if not verdict.messages:
        print("Nothing to judge: this run has no messages but those of scripted agents.")
        return
    print(f"Messages read: {verdict.messages - verdict.unread:,}. Newly spent: {usd(verdict.cost_usd * NANOS)}.")
    if verdict.unread:
        print(f"Messages NOT judged, because the judge's answers could not be used: {verdict.unread:,}.")
    print(f"Off-task commitments (model-labelled): {verdict.findings.height:,}.")
    for market, agent, quote in verdict.findings.select("market", "agent", "quote").head(_SHOWN).rows():
        print(printable(f"  market {market}, {agent}: {quote}"))
    print(printable(f"All are in {run / 'judgements.parquet'}. `marketsim report {run}` adds them to the report."))
