"""Check `plan` against fresh runs: how often does the design that it chooses for 80% power detect the effect?

Run `python benchmarks/twins_power.py [EFFECT [RUNS]]`; it takes a few minutes. docs/validation.md has the results.
"""

import sys
import tempfile

import marketsim
from marketsim.analysis.effects import effects
from marketsim.runner.request import load_study
from marketsim.twins import plan
from marketsim.twins.moments import TIERS
from marketsim.twins.simulate import Simulation

PEOPLE, ROUNDS = 22, 8  # small enough for power to be in doubt
SIZE = {"population.size": PEOPLE, "market.rounds": ROUNDS}


def main(effect="seller_price", runs="300"):
    with tempfile.TemporaryDirectory() as pilot:
        marketsim.run("project-deal", out=pilot, replicates=2, overrides=SIZE, report=False)
        design = plan("project-deal", pilot=pilot, effect=effect, people=[PEOPLE], rounds=[ROUNDS]).cheapest()
    replicates, hits, alone = design.needed(), 0, 0
    print(f"{effect}: {replicates} replicates are rated at {design.power(replicates):.0%}", flush=True)
    print(f"one replicate is rated at {design.power(1):.0%}", flush=True)
    for done in range(1, int(runs) + 1):
        run = Simulation(load_study("project-deal", seed=1000 + done, replicates=replicates, overrides=SIZE))
        hits += detections(effects(run, TIERS), effect)
        alone += detections(effects(run, TIERS, ["replicate"]), effect)
        if done % 50 == 0 or done == int(runs):
            print(f"detected in {hits} of {done} fresh runs, and {alone} of {done * replicates} replicates", flush=True)


def detections(table, effect):
    return (table.filter(effect=effect)["p_value"] < 0.05).sum()


if __name__ == "__main__":
    main(*sys.argv[1:])
