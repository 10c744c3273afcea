"""How often `marketsim compare` flags a planted change of model, and how often it flags nothing but chance.

    python benchmarks/compare.py

A scripted tier with noise of its own stands in for a sampled model: it answers differently in each run, even under one
seed. Three long runs are cut into blocks of replicates, and each block is a run of its own. Replicates have separate
random streams, as seeds have, so the next block stands for another seed. docs/validation.md has the results.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from polars import col
from scipy.stats import binomtest

import marketsim
from marketsim.analysis.compare.observations import observations
from marketsim.analysis.compare.provenance import cell_names
from marketsim.analysis.compare.shifts import shifts
from marketsim.core.registry import mechanism_named
from marketsim.spec.tiers import load_tier

# The experiment, the tier that is replaced, and its other settings.
MECHANISMS = {
    "classifieds": ("mix-sweep", "small", {"population.size": 24, "market.rounds": 12, "sweep.mix.small": [0.5]}),
    "haggle": ("haggle", "buyer", {}),
}


def observed(mechanism, tier, noise, replicates):
    """Every measure in every replicate of one long run."""
    (experiment, name, overrides), settings = MECHANISMS[mechanism], load_tier(tier)

    def noisy(seat):
        return mechanism_named(mechanism).script(settings, seat._replace(draws=seat.draws.stream(noise)))

    with tempfile.TemporaryDirectory() as folder:
        options = {"replicates": replicates, "tiers": {name: noisy}, "overrides": overrides, "report": False}
        results = marketsim.run(experiment, out=Path(folder) / "run", workers=1, **options)
        return observations(results, cell_names(results)["cell"].to_list())


def trial(base, again, changed, number, size):
    """Whether each comparison is flagged."""

    def block(run, number, count=size):
        return run.filter(col("replicate").is_between(number * size + 1, number * size + count))

    others = {
        "same model, another seed": (block(again, number + 1), False),
        "same model, same seed": (block(again, number), True),
        "same model, one replicate": (block(again, number + 1, 1), False),
        "planted change, another seed": (block(changed, number + 1), False),
        "planted change, same seed": (block(changed, number), True),
        "planted change, one replicate": (block(changed, number + 1, 1), False),
    }
    return {case: shifts(block(base, number), *other)["shifted"].any() for case, other in others.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--mechanism", choices=MECHANISMS, default="classifieds")
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--replicates", type=int, nargs="+", default=[8, 3], help="of each run in a trial")
    parser.add_argument("--planted", default="flagship", help="the tier that takes the place of small")
    options = parser.parse_args()
    length = (options.trials + 1) * max(options.replicates)
    tiers = ["small", "small", options.planted]
    runs = [observed(options.mechanism, tier, noise, length) for noise, tier in enumerate(tiers)]
    for size in options.replicates:
        flagged = Counter()
        for number in range(options.trials):
            flagged.update(trial(*runs, number, size))
        for case, count in flagged.items():
            low, high = binomtest(int(count), options.trials).proportion_ci(method="wilson")
            share = f"{count:>4} of {options.trials} flagged ({low:.0%} to {high:.0%})"
            print(f"{size} replicates, {case:<30} {share}", flush=True)


if __name__ == "__main__":
    main()
