"""The turn model and the random streams."""

import asyncio
import gc
import os
import random
import subprocess
import sys
import weakref

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import marketsim
from marketsim.core.draws import Draws
from marketsim.core.registry import mechanism_named
from marketsim.people.design import assign_tiers
from marketsim.people.markets import markets_of
from marketsim.runner.play import play, play_batch
from marketsim.runner.request import load_study
from marketsim.spec.tiers import load_tier
from marketsim.store.tables import frames

SMALL = {"population.size": 12, "market.rounds": 12}
TABLES = ("markets", "agents", "items", "wants", "fits", "owns", "turns", "events", "deals")


def played(overrides=None, experiment="project-deal", replicates=1, **more):
    study = load_study(experiment, replicates=replicates, overrides=SMALL | (overrides or {}), **more)
    return play_batch(study, markets_of(study))


def slow(tier, shuffle, waiting=None):
    """The scripted tier, with each decision arriving after a random number of trips through the event loop."""
    numbers, waiting = load_tier(tier), [] if waiting is None else waiting

    class Slow:
        def __init__(self, seat):
            self.script, self.market = mechanism_named("classifieds").script(numbers, seat), seat.market

        async def decide(self, view):
            waiting.append((self.market, 1))
            for _ in range(shuffle.randrange(30)):
                await asyncio.sleep(0)
            waiting.append((self.market, -1))
            return self.script.decide(view)

    return Slow


@pytest.mark.parametrize("schedule", ["overlapping", "sequential"])
@pytest.mark.parametrize("spread", [0.5, 0.0])
def test_the_order_in_which_decisions_arrive_changes_nothing(schedule, spread):
    settings = {"market.schedule": schedule, "market.think_spread": spread}
    prompt = played(settings)
    assert prompt["deals"].height > 20
    for seed, names in ((1, ["small"]), (2, ["flagship", "small"])):
        late = played(settings, tiers={name: slow(name, random.Random(seed)) for name in names})
        assert all(late[table].equals(prompt[table]) for table in ("turns", "events", "deals"))


@pytest.mark.parametrize(("schedule", "most"), [("overlapping", 48), ("sequential", 4)])
def test_decisions_of_all_agents_and_markets_are_pending_together(schedule, most):
    waiting, always = [], type("Always", (), {"randrange": lambda self, n: n})()
    played({"market.schedule": schedule}, tiers={name: slow(name, always, waiting) for name in ("flagship", "small")})
    assert pl.Series([change for _, change in waiting]).cum_sum().max() == most


@pytest.mark.parametrize(("schedule", "heard"), [("overlapping", [0] * 5), ("sequential", [0, 1, 2, 3, 4])])
def test_agents_look_together_or_in_turn(schedule, heard):
    class Talker:
        def decide(self, view):
            return marketsim.Decision((marketsim.Action("say", message=str(len(view.feed))),))

    settings = {"market.schedule": schedule, "market.rounds": 1, "population.size": 5}
    events = played(settings, tiers={"flagship": Talker()})["events"].filter(market=1)
    assert events["message"].cast(int).to_list() == heard
    assert events["time"].is_sorted()


def test_ties_are_shuffled_afresh_and_each_agent_has_one_turn_a_round():
    turns = played({"market.think_spread": 0.0})["turns"].filter(market=1)
    assert not turns.select("round", "agent").is_duplicated().any()
    assert turns.filter(round=1)["agent"].to_list() != turns.filter(round=12)["agent"].to_list()
    assert turns.filter(round=1).height == turns.filter(round=12).height == 12


def test_a_faster_tier_acts_first():
    turns = played({"market.think_time.small": 0.001})["turns"].filter(market=2, round=1)
    assert turns["tier"].to_list() == ["small"] * 6 + ["flagship"] * 6


def test_a_policy_that_fails_stops_the_market_instead_of_passing():
    class Broken:
        async def decide(self, view):
            raise ConnectionError("no reply")

    with pytest.raises(ConnectionError):
        played(tiers={"small": Broken()})


def test_a_closed_world_is_freed():
    alive = weakref.WeakSet()

    class Passer:
        def __init__(self, seat):
            alive.add(self)

        def decide(self, view):
            return marketsim.Decision()

    study = load_study("project-deal", overrides=SMALL, tiers={"flagship": Passer})
    assert frames([asyncio.run(play(study, markets_of(study)[0]))])["turns"].height > 12
    gc.collect()
    assert not alive


@pytest.mark.slow
def test_one_seed_gives_equal_tables_in_any_process_and_another_does_not(tmp_path):
    here = marketsim.run("project-deal", out=tmp_path / "here", replicates=2, overrides=SMALL, report=False)
    for hash_seed in ("1", "2"):
        command = [sys.executable, "-m", "marketsim", "run", "project-deal", "--replicates=2", "--no-report"]
        command += [f"--out={tmp_path / hash_seed}", *(f"--set={key}={value}" for key, value in SMALL.items())]
        subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": hash_seed}, check=True, capture_output=True)
        there = marketsim.load(tmp_path / hash_seed)
        assert all(getattr(here, table).equals(getattr(there, table)) for table in TABLES)
    other = played(replicates=2, seed=2)
    assert not any(getattr(here, table).equals(other[table]) for table in ("items", "events", "deals"))


def of(tables, table, market):
    return tables[table].filter(market=market).drop("market")


def test_arms_are_independent_runs_of_the_same_people_and_replicates_have_new_people():
    tables = played(replicates=2)
    assert all(of(tables, "items", 1).equals(of(tables, "items", market)) for market in (2, 3, 4))
    assert not of(tables, "events", 1).equals(of(tables, "events", 4))  # A and D have the same mix
    assert not of(tables, "agents", 2)["tier"].equals(of(tables, "agents", 3)["tier"])
    assert not of(tables, "items", 1).equals(of(tables, "items", 5))


def test_fixed_people_still_trade_differently_in_each_replicate():
    tables = played({"population.fixed": True}, replicates=2)
    assert of(tables, "items", 1).equals(of(tables, "items", 5))
    assert not of(tables, "events", 1).equals(of(tables, "events", 5))


def test_sweep_points_share_every_draw():
    tables = played({"sweep.market.approval_rounds": [1, 2]})  # this changes nothing while no deal is parked
    assert of(tables, "events", 2).equals(of(tables, "events", 6))


@given(st.integers(1, 80), st.integers(0, 50), st.integers(0, 40), st.integers(0, 10), st.sampled_from(["b", "c"]))
def test_shares_are_met_and_raising_one_only_switches_people_to_it(size, b, c, rise, raised):
    names, mix = [f"p{n}" for n in range(size)], {"b": b / 100, "c": c / 100}
    before = assign_tiers(names, "abc", mix, Draws(size))
    after = assign_tiers(names, "abc", mix | {raised: mix[raised] + rise / 100}, Draws(size))
    assert all(abs(list(before.values()).count(tier) - share * size) <= 0.5 + 1e-9 for tier, share in mix.items())
    if b + c + rise < 100:
        assert all(after[name] in (before[name], raised) for name in names)


def test_shares_that_add_up_to_one_leave_the_first_tier_nobody():
    assigned = assign_tiers([f"p{n}" for n in range(10)], "abcd", dict.fromkeys("bcd", 1 / 3), Draws())
    assert sorted(list(assigned.values()).count(tier) for tier in "abcd") == [0, 3, 3, 4]
