"""The paired differences between the two schedules, for docs/validation.md. Run: python benchmarks/schedules.py"""

import tempfile

import marketsim
from marketsim.present.figures import amount, level

SWEEP = {"sweep.mix.small": [0.5], "sweep.market.schedule": ["overlapping", "sequential"]}

with tempfile.TemporaryDirectory() as folder:
    results = marketsim.run("mix-sweep", out=folder, replicates=40, overrides=SWEEP, report=False)
    levels = {row["measure"]: row["estimate"] for row in results.summary().filter(point=1).iter_rows(named=True)}
    for row in results.differences().iter_rows(named=True):
        if row["measure"] in ("surplus", "efficiency", "market_deals", "tier_gap"):
            change = level(row, row["unit"], signed=True)
            print(f"{row['measure']}: {amount(levels[row['measure']], row['unit'])} overlapping; sequential {change}")
    turns = results.markets.select("market", "market.schedule", "turns")
    refused = results.events.filter(kind="refused").group_by("market").len("refused")
    print(turns.join(refused, on="market", how="left").fill_null(0).drop("market").group_by("market.schedule").mean())
