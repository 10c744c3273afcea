"""How often the 95% intervals cover the truth. docs/validation.md has the result.

    python benchmarks/coverage.py [--seeds 200] [--replicates 3] [--people 69] [--rounds 40]

Each seed is a Project Deal, analysed as a whole and as single replicates. The truth is zero for two identical
tiers, and otherwise the long-run mean: that of the estimates from all the other seeds. Exits 1 if any coverage is
outside 90-99%.
"""

import argparse
import sys
from functools import partial

import polars as pl
from polars import col, lit

from marketsim.analysis.effects import STYLE, effects
from marketsim.analysis.measures import measures
from marketsim.analysis.sweeps import differences, upgrades
from marketsim.analysis.welfare import welfare
from marketsim.runner.request import load_study
from marketsim.twins.simulate import Simulation

TIERS = ["flagship", "small"]
SWEPT = ["mix.small"]
COLUMNS = ["design", "outcome", "zero", "estimate", "low", "high"]


def effect_intervals(seed, replicates, overrides, identical):
    """Every effect, from each replicate alone and from all of them."""
    same = {"small": "flagship"} if identical else None
    tables = Simulation(load_study("project-deal", seed=seed, replicates=replicates, tiers=same, overrides=overrides))
    tiers = "identical" if identical else "different"
    zero = lit(identical) & (col("tier") != STYLE)
    return pl.concat(
        effects(tables, TIERS, by)
        .with_columns(design=lit(f"{tiers} tiers, {name}"), outcome="effect", zero=zero)
        .select(COLUMNS)
        for name, by in (("1 replicate", ["replicate"]), (f"{replicates} replicates", []))
    )


def sweep_intervals(seed, replicates, overrides):
    """Paired differences, and the gain from upgrading, in one step of a mix sweep."""
    overrides = overrides | {"sweep.mix.small": [0.3, 0.6]}
    tables = Simulation(load_study("mix-sweep", seed=seed, replicates=replicates, overrides=overrides))
    changes = differences(measures(tables, welfare(tables), TIERS, SWEPT), SWEPT)
    changes = changes.filter(col("measure").is_in(["surplus", "efficiency", "market_deals", "tier_gap"]))
    design = lit(f"different tiers, {replicates} replicates")
    return pl.concat(
        frame.with_columns(design=design, outcome=f"{name}: " + col("measure"), zero=False).select(COLUMNS)
        for name, frame in (("difference", changes), ("upgrade", upgrades(tables, TIERS, SWEPT)))
    )


def coverage(intervals):
    """For each design and outcome, the share of the intervals given that hold the truth. Rows need a `seed`."""
    case, estimate = ["design", "outcome"], col("estimate")
    total, count = (part.over(case) - part.over(*case, "seed") for part in (estimate.sum(), estimate.count()))
    return (
        intervals.with_columns(truth=pl.when("zero").then(0.0).otherwise(total / count))
        .group_by(case, maintain_order=True)
        .agg(
            truth=col("truth").mean(),
            trials=pl.len(),
            intervals=col("low").count(),
            covered=col("truth").is_between("low", "high").filter(col("low").is_not_null()).mean(),
        )
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in {"seeds": 200, "replicates": 3, "people": 69, "rounds": 40}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    overrides = {"population.size": given.people, "market.rounds": given.rounds}
    sound = True
    for intervals_of in (*(partial(effect_intervals, identical=same) for same in (True, False)), sweep_intervals):
        found = []
        for seed in range(1, given.seeds + 1):
            print(f"seed {seed} of {given.seeds}", end="\r", file=sys.stderr)
            found.append(intervals_of(seed, given.replicates, overrides).with_columns(seed=seed))
        for design, outcome, truth, trials, intervals, covered in coverage(pl.concat(found)).fill_null(0).rows():
            share = f"{covered:6.1%} of {intervals} intervals in {trials} trials"
            print(f"{design:30} {outcome:25} truth {truth:7.2f}  {share}", flush=True)
            sound &= 0.9 <= covered <= 0.99
    return 0 if sound else 1


if __name__ == "__main__":
    sys.exit(main())
