"""What a user's agent is shown, what it is taken for, and what is said of its cost."""

import json
from dataclasses import replace
from functools import partial

import pytest
from own_agents import agent_class

import marketsim
from marketsim import Decision, InputError
from marketsim.core.policy import Seat
from marketsim.policies.own import UnrecordedPolicy
from marketsim.policies.wrapping import Workspace
from marketsim.present.sections.records import cost
from marketsim.runner.models import check_templates
from marketsim.runner.request import load_study
from marketsim.spec.tiers import load_tier


def views_in(experiment, tier, folder, overrides):
    views = []

    class Watcher:
        def decide(self, view):
            views.append(view)
            return Decision()

    marketsim.run(experiment, tiers={tier: Watcher()}, replicates=1, overrides=overrides, out=folder, report=False)
    assert views
    return views


def test_a_buyer_in_the_listing_test_is_not_shown_the_value_that_scripts_assume(tmp_path):
    for view in views_in("listing-test", "small", tmp_path, {"market.buyers": 2}):
        shown = marketsim.view_json(view)
        assert shown["price_cents"] == 18_000
        assert str(view.assumed_cents) not in json.dumps(shown)


def test_a_buyer_in_the_supply_chain_is_not_shown_a_budget_that_it_does_not_have(tmp_path):
    shown = marketsim.view_json(views_in("supply-chain", "buyer", tmp_path, {"market.rounds": 2})[0])
    assert shown["person"].keys().isdisjoint({"budget_cents", "wants"})
    assert shown["chain"]["retail_cents"] == 6_000


@pytest.mark.parametrize("given", [partial, lambda agent, words: agent(Seat(1, None, None, None), words)])
def test_reuse_warns_that_it_cannot_see_the_arguments_of_a_partial_or_an_object(own, given):
    own.write(market={"rounds": 1})
    agent = agent_class()
    own.run(given(agent, words="a"))
    with pytest.warns(UserWarning, match="taken to have the same arguments"):
        own.run(given(agent, words="b"), out="other", reuse=["run"])


def test_a_cost_that_was_not_reported_is_not_given_as_nothing(own):
    own.write(market={"rounds": 1})
    [finding] = cost(own.run(agent_class(None))).findings
    assert "That leaves out 4 decisions for which no cost was reported." in finding.text


def test_a_policy_keeps_its_own_methods_that_are_named_like_hooks():
    told = []

    class Noting:
        take_over = False

        def remember(self, note):
            told.append(note)

        def observe(self, view):
            told.append(view)

    policy = UnrecordedPolicy("mine", Noting(), Workspace(Seat(1, None, None, None), None, {}))
    policy.observe("view")
    policy.remember("view", Decision())
    policy.take_over(None)
    assert told == ["view"]


def test_only_a_model_needs_templates():
    study = load_study("haggle", tiers={"seller": "mcp", "buyer": agent_class()})
    check_templates(replace(study, files={name: data for name, data in study.files.items() if "haggle/" not in name}))


def test_the_mcp_tier_is_listed(paid):
    code, said = paid.cli("list")
    assert (code, "mcp An outside agent, over MCP" in said) == (0, True)


def test_assign_does_not_claim_to_have_looked_for_a_module():
    with pytest.raises(InputError, match="cannot name code to import"):
        load_tier("json:JSONDecoder", "--assign")
