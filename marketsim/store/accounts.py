"""What a journal says was called and spent."""

from pathlib import Path
from typing import Any

import polars as pl

from marketsim.llm.calls import NANOS
from marketsim.llm.journal import SEAT_COLUMNS, reading
from marketsim.store.tables import SCHEMAS

# Which sweep point pays for a shared reply is a matter of timing, so the table charges it to the first.
_CALLS = f"""
SELECT nullif(market, -1), iif(purpose GLOB 'turn*', agent, NULL), iif(purpose GLOB 'turn*', turn, NULL), attempt,
    iif(purpose GLOB 'turn*', 'turn', purpose) AS kind, tier, model, status,
    input_tokens, cached_tokens, output_tokens, reasoning_tokens,
    coalesce(reply_nanos, cost_nanos) / {NANOS}.0,
    iif(row_number() OVER ordered = 1, sum(cost_nanos) OVER alike, 0) / {NANOS}.0,
    row_number() OVER ordered > 1 OR min(source IS NOT NULL) OVER alike,
    category, detail, thinking
FROM sends WHERE status IS NOT NULL AND purpose NOT IN ('probe', 'abandoned') AND market BETWEEN ? AND ?
WINDOW alike AS (PARTITION BY coalesce(seat, id), {SEAT_COLUMNS}), ordered AS (alike ORDER BY market, purpose)
ORDER BY market, kind DESC, turn, agent, purpose, attempt
"""
_TOTALS = f"""
SELECT total(cost_nanos) / {NANOS}, count(*) - count(status), total(iif(status IS NULL, cost_nanos, 0)) / {NANOS}
FROM sends
"""
# Text has about four bytes to a token, so a count under an eighth of the bytes is not a count of the whole prompt.
_SERVED = """
SELECT tier, requested_model AS requested, model AS served, reply_format, count(*) AS calls,
    min(sent_at) AS first, max(sent_at) AS last,
    count(CASE WHEN coalesce(input_tokens, http_status, stated_nanos) IS NULL THEN 1 END) AS uncounted,
    count(CASE WHEN input_tokens * 8 < request_bytes THEN 1 END) AS truncated,
    count(shortened_to) AS shortened, count(http_status) AS errors
FROM sends WHERE status IS NOT NULL AND purpose NOT IN ('probe', 'abandoned')
GROUP BY tier, requested_model, model, reply_format ORDER BY tier, min(id)
"""


def calls_table(journal: Path, first: int = -1, last: int = 2**62) -> pl.DataFrame:
    """The `calls` table of a span of markets: one row for each reply, in an order that timing does not affect."""
    with reading(journal) as db:
        rows = db.execute(_CALLS, (first, last)).fetchall()
    return pl.DataFrame(rows, {**SCHEMAS["calls"], "reused": pl.Int64}, orient="row").cast({"reused": pl.Boolean})


def spending(journal: Path) -> dict[str, Any]:
    """What counts against the cap, and which models answered, as JSON for the manifest."""
    with reading(journal) as db:
        spent, unanswered, held = db.execute(_TOTALS).fetchone()
        served = db.execute(_SERVED)
        names = [column[0] for column in served.description]
        models = [dict(zip(names, row, strict=True)) for row in served]
    return {"spent_usd": spent, "unanswered_calls": unanswered, "unanswered_usd": held, "models": models}
