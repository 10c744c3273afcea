"""A user's policy with `recorded = True`: resumed, capped, reused, replayed and forked."""

import asyncio
import sys
import threading
import warnings
from functools import partial

import pytest
from own_agents import agent_class, trade
from stall import Stall

import marketsim
from marketsim import Action, Decision, InputError
from marketsim.core.policy import Seat
from marketsim.llm.calls import Reply, Request
from marketsim.llm.decisions import PolicySource
from marketsim.policies.recorded import RecordedPolicy, Recording
from marketsim.policies.wrapping import Workspace

TWO = {"replicates": 2}


def test_a_policy_that_fails_part_way_resumes_with_no_call_repeated_and_replays_without_its_class(own):
    agent = agent_class()
    agent.fails_on = (2, 7)
    stop = own.stopped(
        agent, r"tier 'mine' failed in decide\(\) for .+ turn 7 of market 2, with ConnectionError", **TWO
    )
    assert isinstance(stop.__cause__, ConnectionError)
    assert stop.__cause__.__traceback__
    assert own.spent() == pytest.approx(0.01 * len(agent.asked))

    agent.fails_on = None
    results = own.run(agent, **TWO)
    assert sorted(agent.asked) == sorted(results.turns.select("market", "turn").rows())
    # Its words count its turns, so these are equal only if it caught up.
    assert results.events.equals(own.run(agent_class(), out="whole", **TWO).events)
    assert "forfeited" not in results.events["kind"]

    code, said = own.cli("replay", results.path, "--out", "again", "--no-report")  # the class is local to a function
    assert code == 0, said
    again = marketsim.load("again")
    assert len(agent.asked) == results.turns.height
    assert all(getattr(again, table).equals(getattr(results, table)) for table in ("events", "turns", "calls"))


def test_reported_costs_reach_the_tables_the_summary_and_the_report(own):
    results = own.run(agent_class(0.25), report=True)
    turns = results.turns.height
    assert results.calls.select("market", "turn", "agent").equals(
        results.turns.select("market", "turn", "agent").sort("turn")
    )
    assert results.spending().select("tier", "calls", "cost_usd").rows() == [("mine", turns, 0.25 * turns)]
    [(surplus, net)] = results.welfare().select("surplus_cents", "net_surplus_cents").rows()
    assert net == surplus - 25 * turns
    assert (
        f"made {turns} recorded decisions, which cost ${0.25 * turns:.2f}" in (results.path / "report.html").read_text()
    )
    assert f"{turns} recorded decisions, ${0.25 * turns:.2f} as reported" in own.cli("run", results.path)[1]


def test_the_cap_stops_it_and_is_needed(own):
    agent = agent_class(0.25)
    own.stopped(agent, "may have a cost", max_cost=0)
    assert not agent.asked
    own.stopped(agent, "cap is reached", max_cost=1.6)
    assert (len(agent.asked), own.spent()) == (6, 1.5)
    own.stopped(agent, "Give --max-cost", max_cost=None)
    assert len(agent.asked) == 6
    assert own.run(agent).turns.height == len(agent.asked)
    own.stopped(agent_class(), "Give --max-cost", max_cost=None, out="uncapped")
    assert own.spent("uncapped") == 0.01
    assert own.run(agent_class(None), max_cost=None, out="free").calls["cost_usd"].sum() == 0


def test_a_cap_leaves_whole_replicates(own):
    own.stopped(agent_class(0.25), "replicate 3 needs", replicates=4, max_cost=7)
    assert marketsim.load("run").markets["replicate"].to_list() == [1, 2]
    assert own.spent() == 6


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        (None, "None is not a Decision"),
        (Decision(cost_usd=float("nan")), "cost_usd must be a number"),
        (Decision(cost_usd=-1), "cost_usd must be a number"),
        (Decision(Action("say")), "must be a tuple of Action"),
        (Decision(({"type": "say"},)), "action 1 is .+ not an Action"),
        (Decision((Action("say", message=object()),)), "message of action 1 must be text"),
        (Decision((Action("list", "i1", price_cents=10.5),)), "must be a whole number"),
        (Decision((Action("wait", until=float("inf")),)), "must be a finite number"),
    ],
)
def test_a_bad_return_stops_the_run_and_is_no_decision(own, given, problem):
    agent = agent_class()
    agent.decide = lambda self, view: given
    own.stopped(agent, problem)
    assert marketsim.load("run").manifest["spending"]["models"] == []


@pytest.mark.parametrize("error", [SystemExit(1), StopIteration(), asyncio.CancelledError(), OSError(28, "full")])
def test_any_exception_is_the_policys_failure(own, error):
    class Raises:
        recorded = True

        def decide(self, view):
            raise error

    assert own.stopped(Raises(), type(error).__name__).__cause__ is error


def test_blocking_decisions_overlap_and_those_in_flight_outlive_a_failure(own):
    together, failed = threading.Barrier(3, timeout=60), threading.Event()

    class Blocks:
        recorded = True

        def decide(self, view):
            if view.turn == 1:  # the first is made alone
                return Decision()
            together.wait()
            if view.turn == 2:
                failed.set()
                raise ConnectionError
            failed.wait()
            threading.Event().wait(0.1)
            return Decision()

    own.stopped(Blocks, "ConnectionError", max_cost=None)
    assert [model["calls"] for model in marketsim.load("run").manifest["spending"]["models"]] == [3]


def test_threads_do_not_share_an_object_unless_it_says_so(own):
    class Shared:
        recorded, lock = True, threading.Lock()

        def decide(self, view):
            assert self.lock.acquire(blocking=False)
            threading.Event().wait(0.002)
            self.lock.release()
            return Decision(trade(view))

    class Async:
        recorded = True

        async def decide(self, view):
            await asyncio.sleep(0)
            return Decision(trade(view))

    assert own.run(Shared(), max_cost=None).events.equals(own.run(Async(), out="async").events)


def test_reuse_needs_the_same_version_and_parameters(own):
    agent = agent_class()
    first = own.run(agent).turns.height
    more = own.run(agent, out="more", reuse=["run"], **TWO)
    assert [market for market, _ in agent.asked[first:]] == [2] * (more.turns.height - first)
    assert more.calls["reused"].sum() == first
    assert own.spent("more") == pytest.approx(0.01 * (more.turns.height - first))

    other = own.run(agent, out="words", reuse=["run"], overrides={"tiers.mine.parameters.words": "hi"})
    assert not other.calls["reused"].any()
    agent.version = "2"
    with pytest.warns(UserWarning, match="None of the replies"):
        assert not own.run(agent, out="new", reuse=["run"]).calls["reused"].any()
    with pytest.raises(InputError, match=r"holds a different experiment.+tiers.mine.name"):
        own.run(agent)


def test_sweep_points_share_decisions_and_the_policy_hears_of_them(own):
    agent = agent_class()
    own.write(sweep={"market.think_time.mine": [30, 31]})
    results = own.run(agent)
    assert len(agent.asked) == results.calls.filter(reused=False).height < results.turns.height
    assert results.calls["spent_usd"].sum() == pytest.approx(0.01 * len(agent.asked))
    for market in (1, 2):
        said = results.events.filter(market=market, kind="said")["message"]
        assert sorted(said) == [f"hello {turn}" for turn in (1, 2, 3) for _ in range(4)]

    own.write(sweep={"prompts": ["default", "formal"]})  # the same views, in other words
    assert not own.run(agent, out="prompts").calls["reused"].any()


def test_the_same_view_after_another_past_is_another_request():
    view, digests = Stall().look("Ana"), []

    class Asker:
        async def ask(self, key, *question, **_):
            digests.append(Request.of(*question).digest())
            return Reply('{"actions": []}', "complete")

    for words in ("a", "b", "a"):
        recording = Recording("mine", PolicySource(model="mine: Agent"), "", "", asks_models=False)
        policy = RecordedPolicy(recording, Workspace(Seat(1, view.person, None, None), None, {}), Asker(), None)
        policy.remember(view, Decision((Action("say", message=words),)))
        asyncio.run(policy.decide(view))
    assert digests[0] == digests[2] != digests[1]


def test_policies_and_their_parameters_are_swept_and_never_share_decisions(own):
    agent = agent_class()
    swept = {"sweep.tiers.mine": ["small", partial(agent, words="a"), partial(agent, words="b")]}
    results = own.run(None, overrides=swept)
    assert [label[-14:] for label in results.markets["tiers.mine"]] == ["small", "(version 1) #1", "(version 1) #2"]
    by_parameter = own.run(agent, out="parameters", overrides={"sweep.tiers.mine.parameters.words": ["a", "b"]})
    for run, markets in ((results, (2, 3)), (by_parameter, (1, 2))):
        firsts = [run.events.filter(market=market, kind="said")["message"][0] for market in markets]
        assert firsts == ["a 1", "b 1"]
    with pytest.warns(UserWarning, match="Nothing is reused|None of the replies"):
        assert not own.run(None, out="again", overrides=swept, reuse=["run"]).calls["reused"].any()
    with pytest.raises(InputError, match=r"tiers.mine.parameters: .+Did you mean 'words'"):
        own.run(agent, out="wrong", overrides={"tiers.mine.parameters.word": "a"})


def test_a_policy_that_cannot_catch_up_is_warned_of(own):
    agent = agent_class()
    del agent.remember
    agent.fails_on = (1, 7)
    own.stopped(agent, "ConnectionError")
    agent.fails_on = None
    with pytest.warns(UserWarning, match="has no remember") as warned:
        own.run(agent)
    assert len(warned) == 1


def test_a_cost_or_a_journal_is_never_silently_dropped(own):
    agent = agent_class()

    def make(seat):
        return agent(seat)

    with pytest.raises(InputError, match=r"make\.recorded = True"):
        own.run(make)
    make.recorded = True
    assert own.run(make).calls.height == len(agent.asked) > 0
    agent.recorded = False
    with pytest.raises(InputError, match="reports a cost"):
        own.run(agent, out="unrecorded")
    with pytest.raises(InputError, match="needs a journal"):
        marketsim.MarketModel(own.file, tiers={"mine": make})


def test_a_fork_needs_the_code_only_for_its_future(own):
    agent = agent_class()
    parent = own.run(agent)
    last, asked = parent.turns["turn"].max(), len(agent.asked)
    assert parent.fork(1, last, actions=[], report=False).calls["reused"].all()
    with pytest.raises(InputError, match=r"not recorded.+--policy mine="):
        parent.fork(1, 1, actions=[], out="fork", report=False)
    with pytest.raises(InputError, match="was not made with"):
        parent.fork(1, 1, actions=[], out="fork", policies={"mine": lambda seat: agent(seat)})
    assert len(agent.asked) == asked

    fork = parent.fork(1, 1, actions=[], out="fork", policies={"mine": agent}, max_cost=5, report=False)
    assert fork.events.filter(market=1).equals(parent.events)
    assert 0 < len(agent.asked) - asked == fork.calls.filter(reused=False).height
    assert all(market == 2 and turn > 4 for market, turn in agent.asked[asked:])
    assert sorted(fork.events.filter(market=2, kind="said", round=3)["message"]) == ["hello 3"] * 4
    assert own.cli("replay", "fork", "--out", "again", "--no-report")[0] == 0


def test_continuous_time_a_router_and_a_shock_all_replay(own):
    agent = agent_class()
    market = {
        "schedule": "continuous",
        "duration": "4h",
        "check_every": "1h",
        "shocks": [{"at": "2h", "swap": {"a": "mine"}}],
    }
    routed = {"policy": "router", "threshold": 30, "strong": "mine", "weak": "a"}
    own.write(market=market, tiers={"a": "small", "mine": "small", "routed": routed}, mix={"routed": 0.5})
    with warnings.catch_warnings(action="ignore"):
        results = own.run(agent)
    assert 0 < len(agent.asked) == results.turns.filter(tier="mine").height < results.turns.height
    assert own.cli("replay", "run", "--out", "again", "--no-report")[0] == 0
    assert marketsim.load("again").events.equals(results.events)


SOURCE = """
from pathlib import Path
from marketsim import Decision
Path("imported").touch()

class Mine:
    recorded = True

    def decide(self, view):
        Path("called").touch()
        if Path("down").exists():
            raise ConnectionError("no route")
        return Decision(cost_usd=0.01)
"""


@pytest.fixture
def module(own, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    (own.folder / "my_agent.py").write_text(SOURCE)
    yield own.folder
    sys.modules.pop("my_agent", None)


@pytest.mark.parametrize("name", ["my_agent:Mine", "my_agent.py:Mine", "my_agent.py"])
def test_a_policy_is_named_on_the_command_line(own, module, name):
    tier = ("--tier", f"mine={name}")
    code, said = own.cli("estimate", own.file, *tier)
    assert (code, "are unknown" in said, (module / "called").exists()) == (0, True, False)
    (module / "down").touch()
    code, said = own.cli("run", own.file, *tier, "--out", "run", "--max-cost", 1, "--no-report")
    assert code == 3
    assert all(part in said for part in ("Traceback", "tier 'mine' failed", "ConnectionError: no route", "to resume"))
    (module / "down").unlink()
    code, said = own.cli("run", "run", "--max-cost", 1)
    assert (code, "--tier mine=" in said) == (2, True)
    assert own.cli("run", "run", *tier, "--max-cost", 1, "--no-report")[0] == 0


@pytest.mark.parametrize(
    "tier", ["my_agent:Mine", "my_agent.py:Mine", "my_agent.py", {"policy": "custom", "name": "my_agent:Mine"}]
)
def test_a_file_never_imports_a_module(own, module, tier):
    own.write(tiers={"mine": tier})
    assert own.cli("check", own.file)[0] == 2
    assert not (module / "imported").exists()


def test_a_file_can_name_an_installed_policy(own, module):
    (info := module / "my_agent-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: my-agent\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[marketsim.policies]\nacme = my_agent:Mine\n")
    sys.path.append(str(module))
    own.write(tiers={"mine": "acme"})
    assert set(own.run(None).calls["model"]) == {"my_agent.Mine"}
