"""How much faster than serial calls a four-arm continuous replicate runs. Run: python benchmarks/overlap.py

Within a market, calls overlap only where simulated thinking does. A short market is timed on the loopback server.
A week would take too long, so its figure is computed from the times of scripted turns.
docs/validation.md has the results.
"""

import tempfile
import time
import warnings
from pathlib import Path

from model_calls import server

import marketsim
from marketsim.people.markets import markets_of
from marketsim.runner.play import play_batch
from marketsim.runner.request import load_study

LATENCY = 1.0
TARGET = "target at least 8"
SHORT = {"market.schedule": "continuous", "market.duration": "20m", "market.check_every": "10m"}
WEEK = {"market.schedule": "continuous", "market.duration": "7d"}
STAYS = {"population.arrive_within": "5d", "population.stay": "3d"}


def critical_path(turns):
    """The latencies that the slowest market waits out, if each turn is a call that starts at its look."""

    def of_market(market):
        steps = [(at, True, turn) for turn, at in market.select("turn", "looked").rows()]
        steps += [(at, False, turn) for turn, at in market.select("turn", "acted").rows()]
        waited, ready = 0, {}
        for _, is_look, turn in sorted(steps):  # an act comes before the look that follows it at once
            if is_look:
                ready[turn] = waited + 1
            else:
                waited = max(waited, ready[turn])
        return waited

    return max(map(of_market, turns.partition_by("market")))


def timed():
    """A whole run against the loopback server. Serial calls would take at least their latencies."""
    think = load_study("project-deal", overrides=SHORT).scenarios[0].market.think_seconds
    with tempfile.TemporaryDirectory() as folder, server("compatible", LATENCY) as (tier, bodies):
        options = {"replicates": 1, "tiers": {"flagship": tier, "small": tier}, "overrides": SHORT, "report": False}
        warnings.filterwarnings("ignore", "market.rounds has no effect")  # the experiment was written for rounds
        start = time.monotonic()
        results = marketsim.run("project-deal", out=Path(folder, "run"), **options)
        took, calls, path = time.monotonic() - start, len(bodies()), critical_path(results.turns)
    print(
        f"Four continuous markets of {SHORT['market.duration']}, thinking for {think:g} s: {calls:,} calls at "
        f"{LATENCY:g} s took {took:.0f} s, {calls * LATENCY / took:.1f}x faster than serial ({TARGET}); "
        f"the critical path is {path * LATENCY:.0f} s",
        flush=True,
    )


def computed(people, overrides):
    """The most that overlap can give a week, with scripted agents in the models' seats."""
    study = load_study("project-deal", replicates=1, overrides=WEEK | overrides)
    turns, think = play_batch(study, markets_of(study))["turns"], study.scenarios[0].market.think_seconds
    path = critical_path(turns)
    print(
        f"Four of {WEEK['market.duration']}, {people}, thinking for {think:g} s, computed and not timed: "
        f"{turns.height:,} turns with a critical path of {path:,}, {turns.height / path:.1f}x faster ({TARGET})",
        flush=True,
    )


def main():
    timed()
    computed("all there from the start", {})
    computed("arriving over time", STAYS)
    computed("arriving over time", STAYS | {"market.think_seconds": "10m"})


if __name__ == "__main__":
    main()
