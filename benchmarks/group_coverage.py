"""How often the 95% intervals cover zero for two identical tiers, among 2 shops and 40 consumers.

    python benchmarks/group_coverage.py [--seeds 40] [--replicates 3] [--rounds 12]

docs/validation.md has the result. `plain gap` is the difference between the tiers' plain means, for comparison.
"""

import argparse
import sys
from dataclasses import replace

import polars as pl
from polars import col, lit

from marketsim.analysis.effects import STYLE, effects
from marketsim.analysis.measures import measures, summary
from marketsim.analysis.welfare import welfare
from marketsim.runner.request import load_study
from marketsim.stats.intervals import across_replicates
from marketsim.twins.simulate import Simulation

TIERS = ["flagship", "small"]
DESIGNS = {"even chances": None, "shops mostly small": {"shops": {"small": 0.75}}, "shops pinned": {"shops": "small"}}


def intervals(seed, replicates, rounds, groups):
    """Each effect from one replicate, from all of them, and by income; and the gap in the first arm."""
    shops = {"size": 2, "items": 30, "quantity": 2, "wants": 0}
    overrides = {"market.rounds": rounds, "population.groups": {"shops": shops, "consumers": {"size": 40, "items": 0}}}
    overrides |= {"assign.groups": groups} if groups else {}
    study = load_study("shops", seed=seed, replicates=replicates, tiers={"small": "flagship"}, overrides=overrides)
    tables = Simulation(replace(study, scenarios=study.scenarios[:2]))  # the two mixed arms
    found = [
        effects(tables, TIERS, by).filter(col("tier") != STYLE, "causal").with_columns(outcome=col("effect") + name)
        for name, by in ((", 1 replicate", ["replicate"]), ("", []), (", by income", ["income"]))
    ]
    values = measures(tables, welfare(tables), TIERS).filter(arm="mixed")
    means = (
        values.filter(measure="tier_surplus").group_by("replicate").agg(gap=col("value").first() - col("value").last())
    )
    found.append(summary(values).filter(measure="tier_gap").with_columns(outcome=lit("tier_gap")))
    found.append(across_replicates(means, "gap").with_columns(outcome=lit("plain gap")))
    return pl.concat(frame.select("outcome", "estimate", "low", "high") for frame in found)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in {"seeds": 40, "replicates": 3, "rounds": 12}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    for design, groups in DESIGNS.items():
        found = []
        for seed in range(1, given.seeds + 1):
            print(f"seed {seed} of {given.seeds}", end="\r", file=sys.stderr)
            found.append(intervals(seed, given.replicates, given.rounds, groups))
        outcomes = pl.concat(found).group_by("outcome")
        covered = lit(0).is_between("low", "high")
        for outcome, mean, hits, n in (
            outcomes.agg(col("estimate").mean(), hits=covered.sum(), n=col("low").count()).sort("outcome").rows()
        ):
            print(f"{design:20} {outcome:30} mean {mean:7.2f}  {hits} of {n} cover zero", flush=True)


if __name__ == "__main__":
    main()
