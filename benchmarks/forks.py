"""The figures on forks in docs/validation.md. Run: python benchmarks/forks.py [swap] [veto] [coverage] [headline]"""

import os
import random
import sys
import tempfile
import time
from pathlib import Path

from polars import col

import marketsim
from marketsim.present.figures import level
from marketsim.stats.intervals import across_replicates

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from loopback import Loopback, novel
from loopback_trader import trade

PRICE = {"input": 2.0, "output": 10.0}


def swap(runs: Path) -> None:
    """The time to swap each of the demo's 69 people in turn, beside that of running as many ordinary markets."""
    parent = marketsim.run("project-deal", out=runs / "demo", report=False)
    work = {
        "69 swaps, 72 markets": lambda: parent.swap_tiers(2, out=runs / "swap", report=False),
        "its report": lambda: marketsim.load(runs / "swap").report(),
        "72 ordinary markets": lambda: marketsim.run("project-deal", out=runs / "plain", replicates=18, report=False),
    }
    for name, do in work.items():
        started, cpu = time.perf_counter(), sum(os.times()[:4])
        do()
        print(f"{name}: {time.perf_counter() - started:.1f} s, {sum(os.times()[:4]) - cpu:.1f} s of CPU")


def veto(runs: Path) -> None:
    """The calls that are paid for when the last acceptance before the final round is vetoed."""
    with Loopback(reply=novel()) as server:
        settings = {"population.size": 20, "market.rounds": 8, "arms": {}}
        tiers = {"flagship": server.tier(price=PRICE)}
        parent = marketsim.run(
            "project-deal", out=runs / "paid", replicates=1, tiers=tiers, overrides=settings, max_cost=50
        )
        before = len(server.calls)
        accepted = parent.events.filter(col("round") < 8, kind="accepted").row(-1, named=True)
        fork = parent.fork(1, accepted["turn"], actions=[], out=runs / "veto", max_cost=50)
    new = fork.calls.filter(~col("reused"))
    print(f"parent: {before} calls, ${parent.calls['spent_usd'].sum():.3f}; vetoed turn {accepted['turn']}")
    print(f"fork: {len(server.calls) - before} calls, ${new['spent_usd'].sum():.3f}, from turn {new['turn'].min()}")


def coverage(runs: Path, trials: int = 40, futures: int = 8) -> None:
    """How often a swap's interval covers zero, between two names for one model that names its prices at random."""
    luck = random.Random(1)

    def sampling(call):
        reply = trade(call)
        for action in reply["actions"]:
            if action["type"] in ("list", "offer"):
                action["price"] = round(action["price"] * luck.uniform(0.9, 1.1), 2)
        return reply

    with Loopback(reply=sampling) as server:
        tiers = {name: server.tier(model=name) for name in ("flagship", "small")}
        settings = {"population.size": 4, "market.rounds": 4, "arms": {}, "mix.small": 0.5}
        parent = marketsim.run(
            "project-deal", out=runs / "sampled", replicates=trials // 4, tiers=tiers, overrides=settings, report=False
        )
        swaps = [
            parent.swap_tiers(
                market, everyone=False, replicates=futures, out=runs / f"sampled-{market}", report=False
            ).swaps()
            for market in parent.markets["market"]
        ]
    rows = [row for one in swaps for row in across_replicates(one, "own_cents", ["person"]).iter_rows(named=True)]
    varied = [row for row in rows if row["se"]]
    print(f"{sum(row['low'] <= 0 <= row['high'] for row in varied)} of {len(varied)} intervals cover zero;", end=" ")
    zeros = sum(not row["estimate"] for row in rows if not row["se"])
    print(f"{zeros} of the other {len(rows) - len(varied)} are exactly zero")


def headline(runs: Path) -> None:
    """The demo's gap between neighbours, and the value of switching everyone, over its eight populations."""
    gap = marketsim.run("project-deal", out=runs / "demo", report=False).effects().filter(effect="person_surplus")
    print("gap between neighbours:", level(gap.row(0, named=True), "dollars", signed=True))
    settings = {"arms": {}, "sweep.mix.small": [1.0, 0.0]}
    totals = marketsim.run("project-deal", out=runs / "all", overrides=settings, report=False).differences()
    row = totals.filter(measure="surplus").select(col("estimate", "low", "high") / 69).row(0, named=True)
    print("everyone switches:", level(row, "dollars", signed=True))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for part in sys.argv[1:] or ["swap", "veto", "coverage", "headline"]:
            globals()[part](Path(folder))
