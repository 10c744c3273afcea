"""Speed alone earns turns and surplus."""

import polars as pl

import marketsim

WEEK = {"market.duration": "7d", "market.check_every": "6h", "market.think_time.flagship": "1d", "population.size": 30}


def test_of_two_identical_tiers_the_faster_gains_and_at_equal_speeds_neither_does(tmp_path):
    settings = WEEK | {"sweep.market.think_time.small": [2, 86_400]}
    results = marketsim.run(
        "fast-or-smart",
        out=tmp_path,
        replicates=8,
        overrides=settings,
        tiers={"small": "flagship"},
        workers=1,
        report=False,
    )
    turns = results.turns.join(results.markets.select("market", "point"), on="market")
    fast, equal = (turns.filter(point=point).select((pl.col("tier") == "small").mean()).item() for point in (1, 2))
    assert fast / (1 - fast) > 3
    assert abs(equal - 0.5) < 0.03
    fast, equal = results.summary().filter(measure="tier_gap").sort("point").rows(named=True)
    assert fast["high"] < 0  # the gap is the first tier's surplus less the second's
    assert equal["low"] < 0 < equal["high"]
