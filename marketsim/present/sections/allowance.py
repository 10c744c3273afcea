"""What people spent from their allowances, which no other figure counts."""

from polars import col

from marketsim.analysis import about
from marketsim.analysis.run import RunAnalysis
from marketsim.core.money import dollars
from marketsim.core.text import count, setting
from marketsim.present.figures import from_cents
from marketsim.present.section import Content, Finding
from marketsim.present.table import Table

_COLUMNS = ("allowance_purchases", "allowance_spent_cents", "allowance_gain_cents")
_APART = "These fill no want, so they count in no figure of deals, prices, surplus or efficiency."


def headlines(results: RunAnalysis) -> list[Table]:
    """The average market's allowance purchases, in each arm and sweep point, if the run has any."""
    if _COLUMNS[0] not in results.welfare().columns:
        return []
    keys = about.varied(results) or ["arm"]
    means = results.welfare().group_by(keys, maintain_order=True).agg(col(_COLUMNS).mean())
    rows = [
        [*map(setting, names), f"{purchases:,.1f}", from_cents(spent), from_cents(gain)]
        for *names, purchases, spent, gain in means.rows()
    ]
    head = [*keys, "Purchases", "Spent", "Sellers' gain"]
    return [Table(head, rows, len(keys), "Bought from allowances, per market", _APART)]


def build(results: RunAnalysis) -> Content | None:
    """Their totals."""
    if _COLUMNS[0] not in results.welfare().columns:
        return None
    purchases, spent, gain = results.welfare().select(col(_COLUMNS).sum()).row(0)
    text = f"In all, people spent {dollars(spent)} of their allowances on {count(purchases, 'purchase')}, "
    text += f"on which sellers {'lost' if gain < 0 else 'gained'} {dollars(abs(gain))}."
    return Content({}, [Finding("Allowances", text, _APART)])
