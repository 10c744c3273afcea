"""What a user's policy can call on: its view as JSON and as text, and the tiers that it wraps."""

import json
from dataclasses import dataclass
from enum import Enum

import numpy as np
import pytest
from loopback import error
from stall import Stall

import marketsim
from marketsim import Decision, InputError
from marketsim.cli.estimate_summary import estimate_lines
from marketsim.core.policy import Seat
from marketsim.llm.prompts import Prompts
from marketsim.people.styles import Style
from marketsim.policies.briefing import Briefing
from marketsim.runner.estimate import estimate
from marketsim.runner.request import load_study


def test_a_view_has_named_fields():
    view = marketsim.view_json(Stall().listed("i1").look("Ben"))
    assert view["searches"][0]["hits"][0]["price_cents"] == view["stake_cents"] == 6500
    assert view["schema"]["types"]["offer"]["needs"] == ["item", "price_cents"]
    assert json.loads(json.dumps(view)) == view


def test_a_users_view_may_hold_any_plain_data():
    class Lot:
        def __init__(self):
            self.name, self._reserve = "lamp", 5

    @dataclass
    class View:
        lot: object
        rest: object = None

    side = Enum("Side", "BUY SELL").SELL
    found = marketsim.view_json(View(Lot(), {1: {"b", "a"}, "x": [np.int64(3), np.array([0.5]), float("nan"), side]}))
    assert found == {"lot": {"name": "lamp"}, "rest": {"1": ["a", "b"], "x": [3, [0.5], None, "SELL"]}}
    with pytest.raises(InputError, match="no public fields"):
        marketsim.view_json(View(object()))


def test_a_mechanism_with_no_templates_still_has_a_text():
    view = Stall().look("Ana")
    prompt = Briefing(Seat(1, view.person, Style(brief="Be kind."), None), Prompts({})).of_any(view)
    assert json.loads(prompt.turn) == marketsim.view_json(view)
    assert "Be kind." in prompt.system
    assert prompt.schema in prompt.system


@pytest.mark.parametrize(
    ("experiment", "overrides"),
    [
        ("project-deal", {"market.mechanism": "call_market", "population.size": 4}),
        ("haggle", {}),
        ("supply-chain", {}),
        ("listing-test", {"market.buyers": 2}),
    ],
)
def test_a_recorded_wrapper_of_a_script_plays_as_the_script_does(tmp_path, experiment, overrides):
    class Wrapper:
        recorded, wraps = True, ("small",)

        def decide(self, view):
            assert json.dumps(marketsim.view_json(view), allow_nan=False)
            assert marketsim.view_text(view).turn
            return marketsim.ask_tier("small", view)

    name = next(iter(load_study(experiment).scenarios[0].tiers))
    options = {"replicates": 1, "overrides": overrides, "report": False}
    wrapped, script = (
        marketsim.run(experiment, out=tmp_path / out, tiers={name: tier}, **options)
        for out, tier in (("a", Wrapper), ("b", "small"))
    )
    assert wrapped.calls.height > 0
    assert wrapped.events.equals(script.events)


def test_a_wrapped_script_keeps_its_place_through_a_resume(own):
    class Wrapper:
        recorded, wraps, fails = True, ("small",), True

        def remember(self, view, decision):
            pass

        async def decide(self, view):
            if view.round == 3 and self.fails:
                raise ConnectionError
            return await marketsim.ask_tier_async("small", view)

    own.write(market={"rounds": 6}, population={"size": 8})
    own.stopped(Wrapper, "ConnectionError")
    Wrapper.fails = False
    assert own.run(Wrapper).events.equals(own.run(None, out="script").events)


def test_the_text_is_what_a_model_is_sent(paid):
    texts = []

    class Reads:
        def decide(self, view):
            texts.append(marketsim.view_text(view))
            return marketsim.read_decision('{"actions": []}', view)

    paid.write(size=3, rounds=1, prompts="formal")
    assert paid.run()[0] == 0
    marketsim.run(paid.file, out="own", tiers={"model": Reads()}, report=False)
    assert sorted(text[:2] for text in texts) == sorted((call.system, call.prompt) for call in paid.server.answered)
    with pytest.raises(InputError, match="only while a run"):
        marketsim.view_text(Stall().look("Ana"))


class Careful:
    """Catches every failure, as a user's agent might."""

    recorded, version, wraps = True, 1, ("model",)

    def remember(self, view, decision):
        pass

    def decide(self, view):
        try:
            return marketsim.ask_tier("model", view)._replace(cost_usd=0.001)
        except Exception:
            return Decision(reasoning="gave up")


class Unrecorded:
    wraps = ("model",)

    async def decide(self, view):
        return await marketsim.ask_tier_async("model", view)


@pytest.fixture
def wrapping(own, paid):
    model = paid.server.tier(max_tokens=500, price={"input": 2.0, "output": 10.0})
    own.write(tiers={"mine": "small", "model": model}, population={"size": 3})
    return own


@pytest.mark.parametrize("policy", [Careful, Unrecorded])
def test_a_wrapped_models_calls_are_journalled_and_capped(wrapping, paid, policy):
    with pytest.raises(InputError, match="--max-cost"):
        wrapping.run(policy, max_cost=None)
    whole = wrapping.run(policy, out="whole")
    assert whole.calls.filter(tier="mine > model")["cost_usd"].sum() == pytest.approx(paid.billed())
    assert whole.calls.height == whole.turns.height * (2 if policy is Careful else 1)

    paid.server.calls.clear()
    wrapping.stopped(policy, "cap", max_cost=(cap := wrapping.spent("whole") + 0.06), replicates=4)
    assert wrapping.spent() <= cap
    results = wrapping.run(policy, replicates=4)
    assert len(paid.server.answered) == results.turns.height
    assert "gave up" not in results.turns["reasoning"]


def test_a_wrapped_models_outage_is_no_decision_and_its_cost_follows_a_reused_one(wrapping, paid):
    paid.server.fault = lambda call: error(503, "down") if len(paid.server.answered) >= 4 else None
    wrapping.stopped(Careful, "503", overrides={"tiers.model.retry_for": 0})
    paid.server.fault = None
    first = wrapping.run(Careful)
    assert "gave up" not in first.turns["reasoning"]
    calls = len(paid.server.answered)
    again = wrapping.run(Careful, out="again", reuse=["run"])
    assert again.welfare()["cost_usd"].to_list() == first.welfare()["cost_usd"].to_list()
    assert wrapping.cli("replay", "run", "--out", "replayed", "--no-report")[0] == 0
    assert len(paid.server.answered) == calls
    assert wrapping.spent("again") == 0


def test_an_estimate_counts_a_wrapped_model_and_calls_no_policy(wrapping):
    class Never:
        wraps = ("model",)

        def __init__(self):
            raise AssertionError

    study = load_study(wrapping.file, tiers={"mine": Never})
    [tier] = estimate(study)
    assert (tier.name, tier.likely.cost > 0) == ("mine > model", True)
    assert "asked on every turn" in " ".join(" ".join(estimate_lines(study, [tier], None)).split())


def test_misuse_is_explained(wrapping):
    class Undeclared:
        def decide(self, view):
            return marketsim.ask_tier("small", view)

    class Blocks(Unrecorded):
        def decide(self, view):
            return marketsim.ask_tier("model", view)

    class Alters(Careful):
        def decide(self, view):
            return marketsim.ask_tier("model", view._replace(cash_cents=1))

    with pytest.raises(InputError, match="does not name 'small' in its `wraps`"):
        wrapping.run(Undeclared, out="a")
    with pytest.raises(InputError, match="ask_tier_async"):
        wrapping.run(Blocks, out="b")
    wrapping.stopped(Alters, "unchanged", out="c")
