"""The outcome that the experiment declared before it ran."""

import polars as pl
from polars import col

from marketsim.analysis.about import Row, surplus_note
from marketsim.analysis.harness import harness_keys
from marketsim.analysis.run import RunAnalysis
from marketsim.core.outcomes import EFFECTS
from marketsim.present import caveats
from marketsim.present.figures import bounds, cell, direction, level
from marketsim.present.section import Content, Finding, forfeits
from marketsim.present.sections.harness import untested
from marketsim.present.sentences import higher_or_lower

MOST_SENTENCES = 4


def build(results: RunAnalysis) -> Content | None:
    """Every estimate of the primary outcome, and the first finding."""
    if not results.manifest["primary"] or results.markets.is_empty():
        return None
    marked = pl.when(~col("causal")).then(col("about") + " (not causal)").otherwise("about")
    rows = results.primary().with_columns(about=marked).to_dicts()
    if not rows:
        return None
    if len(rows) <= MOST_SENTENCES:
        text = " ".join(map(_sentence, rows))
    elif all(row["change"] and row["low"] is not None for row in rows):
        clear = sum(direction(row) != 0 for row in rows)
        text = f"{_sentence(rows[-1])} Of all {len(rows)} comparisons, {clear} showed a clear difference."
    else:
        text = f"{_sentence(rows[0])} {_sentence(rows[-1])} The section has all {len(rows)} estimates."
    table = [[row["about"], cell(row, row["unit"], row["change"])] for row in rows]
    notes = [*dict.fromkeys(row["note"] for row in rows if row["note"] and row["estimate"] is not None)]
    notes += [surplus_note(results)] if "surplus" in rows[0]["outcome"] or rows[0]["outcome"] == "efficiency" else []
    notes += [caveats.on_plain_figures(results)] if rows[0]["outcome"] == "tier_surplus" else []
    if rows[0]["outcome"] not in EFFECTS and (idle := untested(results)):
        notes.insert(0, idle)
        if harness_keys(results) == results.manifest["swept"]:
            text = f"{rows[0]['label']} could not differ between the points of this sweep."
    detail = " ".join([*filter(None, notes), forfeits(results)])
    missing = [*dict.fromkeys(row["note"] for row in rows if row["note"] and row["estimate"] is None)]
    context = {"label": rows[0]["label"], "rows": table, "notes": [*missing, detail]}
    return Content(context, [Finding("Primary outcome", text, detail, primary=True)])


def _sentence(row: Row) -> str:
    what = ", ".join(filter(None, [row["label"], row["about"]]))
    if row["estimate"] is None:
        return f"{what}: no estimate. {row['note'] or ''}".strip()
    if row["change"] and direction(row):
        size, interval = higher_or_lower(row, row["unit"]), bounds(row, row["unit"], signed=True)
        return f"{row['label']} was {size} ({interval}), comparing {row['about']}."
    text = f"{what}: {level(row, row['unit'], row['change'])}."
    if not row["change"]:
        return text
    if row["low"] is None:
        return f"{text} With no interval, that may be chance."
    return f"{text} The interval includes zero, so that is no clear difference."
