"""A continuous run gives equal tables, however it is carried out."""

import asyncio
import os
import random
import re
import subprocess
import sys
import time
import zlib

import pytest
from loopback import novel
from timed import played

import marketsim
from marketsim.core.registry import mechanism_named
from marketsim.spec.tiers import load_tier

TABLES = ("markets", "agents", "turns", "events", "deals")
MARKET = {"schedule": "continuous", "duration": "4h", "check_every": "1h", "think_seconds": "10m", "offer_life": "30m"}
SWAPPED = ("first", "second")
SHOCK = {"at": "2h", "notice": "Half time", "set": {"fee": 0.1}, "swap": {"first": "second"}}


@pytest.mark.parametrize("spread", [0.5, 0.0])
def test_the_order_in_which_decisions_arrive_changes_nothing(spread):
    dice, numbers = random.Random(1), load_tier("flagship")

    class Late:
        def __init__(self, seat):
            self.script = mechanism_named("classifieds").script(numbers, seat)

        async def decide(self, view):
            for _ in range(dice.randrange(10)):
                await asyncio.sleep(0)
            return self.script.decide(view)

    settings = {"population.size": 20, "market.think_spread": spread, "sweep.market.think_time.small": [60, 3600]}
    prompt, late = played("fast-or-smart", settings), played("fast-or-smart", settings, tiers={"flagship": Late})
    assert prompt["deals"].height > 10
    assert all(late[table].equals(prompt[table]) for table in ("turns", "events", "deals"))


@pytest.mark.slow
def test_any_process_gives_the_same_tables(tmp_path):
    here = marketsim.run("market-week", out=tmp_path / "here", replicates=2, workers=1, report=False)
    assert here.deals.height > 100
    for seed in ("1", "2"):
        command = [sys.executable, "-m", "marketsim", "run", "market-week", "--replicates=2", "--no-report"]
        command += [f"--out={tmp_path / seed}", f"--workers={seed}"]
        subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": seed}, check=True, capture_output=True)
        assert all(getattr(here, table).equals(getattr(marketsim.load(tmp_path / seed), table)) for table in TABLES)


def by_prompt(call):
    """Act on the item ids in the prompt, in a way that any change to the prompt would change."""
    mark = zlib.crc32((call.system + call.prompt).encode())
    dice, ids = random.Random(mark), re.findall(r"\bi\d+\b", call.prompt) or ["i1"]
    actions = [{"type": kind, "item": dice.choice(ids), "price": 9, "message": f"{mark}"} for kind in ("list", "offer")]
    return {"actions": [*actions, {"type": "accept", "item": dice.choice(ids)}], "explanation": "As it comes."}


@pytest.fixture
def timed_study(paid):
    def write(provider="compatible"):
        tiers = {name: paid.server.tier(provider, max_tokens=500, price={"input": 1, "output": 1}) for name in SWAPPED}
        population = {"size": 6, "arrive_within": "1h", "stay": "150m"}
        market = MARKET | {"shocks": [SHOCK], "looks_per_round": 2}
        paid.write(market=market, population=population, tiers=tiers, replicates=1)
        paid.server.reply = by_prompt
        return paid

    return write


def assert_equal(one, other):
    assert one.deals.height
    assert set(one.turns["tier"]) == set(SWAPPED)
    assert all(getattr(one, table).equals(getattr(other, table)) for table in TABLES)


def test_the_latency_of_a_model_changes_nothing(timed_study):
    paid, dice = timed_study(), random.Random(1)
    assert paid.run(out="prompt")[0] == 0
    paid.server.latency = lambda call: dice.random() * 0.03
    assert paid.run(out="late")[0] == 0
    assert paid.server.most_in_flight > 1
    assert_equal(paid.load("prompt"), paid.load("late"))


@pytest.mark.parametrize(
    "provider", ["compatible", *(pytest.param(one, marks=pytest.mark.slow) for one in ("anthropic", "openai"))]
)
def test_a_replay_makes_no_call(timed_study, provider):
    paid = timed_study(provider)
    paid.server.reply = novel(by_prompt)
    assert paid.run()[0] == 0
    calls = len(paid.server.calls)
    assert paid.cli("replay", "run", "--out", "again", "--no-report")[0] == 0
    assert len(paid.server.calls) == calls
    assert_equal(paid.load(), paid.load("again"))


@pytest.mark.slow
def test_a_killed_run_resumes_and_pays_again_only_for_what_was_in_flight(timed_study):
    paid = timed_study()
    assert paid.run(out="clean")[0] == 0
    server, calls = paid.server, len(paid.server.calls)
    fatal = calls + 3 * calls // 4
    server.latency = lambda call: 600 if call.number >= fatal else 0
    command = [sys.executable, "-m", "marketsim", "run", paid.file, "--out=run", "--max-cost=50", "--no-report"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while len(server.calls) <= fatal and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -9
    server.latency = 0
    assert paid.run()[0] == 0
    assert_equal(paid.load("clean"), paid.load())
    assert 1 <= len(server.calls) - 2 * calls <= 6
