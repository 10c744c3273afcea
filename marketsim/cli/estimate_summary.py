"""What `estimate` prints."""

from collections.abc import Callable, Sequence

from marketsim.core.text import count, printable
from marketsim.llm.prices import usd
from marketsim.present.table import Table
from marketsim.runner.estimate import Bill, TierEstimate
from marketsim.spec.study import Study


def estimate_lines(study: Study, tiers: Sequence[TierEstimate], cap: int | None) -> list[str]:
    """The low, likely and high bills of each tier and of the whole run."""
    if not tiers:
        return [f"{printable(study.name)} calls no language model: 0 calls, 0 tokens, $0.00."]
    times = study.replicates

    measures: dict[str, Callable[[Bill], str]] = {
        "calls": lambda bill: f"{bill.calls * times:,.0f}",
        "input tokens a call": lambda bill: f"{bill.usage.input_tokens:,}",
        "output tokens a call": lambda bill: f"{bill.usage.output_tokens:,}",
        "tokens in all": lambda bill: f"{bill.calls * times * sum(bill.usage[:2]):,.0f}",
        "cost": lambda bill: usd(bill.cost * times),
    }
    rows = []
    for tier in tiers:
        rows.append([f"{tier.name} ({tier.tier.model})"])
        rows += [[f"  {label}", *map(show, (tier.low, tier.likely, tier.high))] for label, show in measures.items()]
    costs = [sum(getattr(tier, case).cost for tier in tiers) for case in ("low", "likely", "high")]
    rows += [[], ["Total", *(usd(cost * times) for cost in costs)]]
    if times > 1:
        rows.append(["One replicate", *map(usd, costs)])
    if cap is not None:
        covered = [str(min(times, int(cap // cost)) if cost else times) for cost in costs]
        rows.append([f"Replicates within {usd(cap)}", *covered])
    title = f"{study.name}, {count(times, 'replicate')}"
    note = (
        "Prompts are measured on a rehearsal with scripted agents. How often a model acts, and how much it writes, "
        "are assumed: a small first run measures both. No call was made."
    )
    return Table(["", "low", "likely", "high"], rows, 1, title, note).lines(most=len(rows))
