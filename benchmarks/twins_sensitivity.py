"""How far the mix sweep's conclusions depend on which number carries Project Deal's deals effect.

Run `python benchmarks/twins_sensitivity.py`; it takes about three minutes. Each variant holds some of the small
tier's numbers at the flagship's values, and fits the rest to the same five figures. docs/validation.md has the results.
"""

from polars import col

from marketsim.analysis.sweeps import upgrades
from marketsim.analysis.welfare import welfare
from marketsim.runner.request import load_study
from marketsim.stats.intervals import across_replicates
from marketsim.twins.moments import PARAMETERS, TARGETS, TIERS, Search, tiers_with
from marketsim.twins.simulate import Simulation, with_tiers

# The numbers that each variant holds still, and where its others start.
VARIANTS = {
    "inattention alone": ({"small pace": 0.3, "small quit": 0.001}, {"small attention": 0.2}),
    "late listing and quitting": ({"small pace": 0.01, "small attention": 1.0}, {"small quit": 0.25}),
}


def refit(held, start, seed):
    search, start = Search(seed), {"flagship attention": 1.0, **held, **start}
    slopes = search.slopes(1, start)
    slopes[[name in held for name in PARAMETERS]] = 0
    return search.solve(slopes, (4, 8, 16), start)


def describe(name, numbers):
    moments = Search(90).sample(numbers, 12).mean(axis=0)
    print(f"\n{name}: {numbers}\n  " + ", ".join(f"{key} {x:.3f}" for key, x in zip(TARGETS, moments, strict=True)))
    study = load_study("mix-sweep", seed=91, replicates=12, overrides={"sweep.mix.small": [0.0, 0.5, 1.0]})
    run = Simulation(with_tiers(study, tiers_with(numbers)))
    markets = welfare(run).sort("market")
    markets = markets.with_columns(change=col("surplus_cents") / col("surplus_cents").first().over("replicate") - 1)
    for measure in ("efficiency", "change"):
        for row in across_replicates(markets, measure, ["mix.small"]).iter_rows(named=True):
            print(f"  {measure} at {row['mix.small']}: {row['estimate']:.3f} ({row['low']:.3f} to {row['high']:.3f})")
    for row in upgrades(run, TIERS, ["mix.small"], pooled=True).iter_rows(named=True):
        print(f"  upgrade, {row['measure']}: {row['estimate']:.2f} ({row['low']:.2f} to {row['high']:.2f})", flush=True)


if __name__ == "__main__":
    for seed, (name, variant) in enumerate(VARIANTS.items(), 2):
        describe(name, refit(*variant, seed))
    describe("as shipped", {})
