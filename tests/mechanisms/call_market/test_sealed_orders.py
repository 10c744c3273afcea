"""Who gets a second turn in the call market, and which settings are said to do nothing."""

import pytest

import marketsim
from marketsim import Action, Decision
from marketsim.runner.request import load_study

PEOPLE = "person,budget,kind,item,price,limit\nAna,100,sell,Bike,65,35\nBen,100,buy,Bike,,60\n"


def played(folder, ben):
    """Ana asks $40, and Ben decides as he is told."""

    class Agent:
        def decide(self, view):
            return ben(view) if view.person.wants else Decision((Action("list", "i1", price_cents=4000),))

    (folder / "people.csv").write_text(PEOPLE)
    (folder / "call.toml").write_text('market.mechanism = "call_market"\npopulation.people = "people.csv"')
    tiers = {"flagship": Agent()}
    return marketsim.run(folder / "call.toml", out=folder / "run", replicates=1, tiers=tiers, workers=1, report=False)


BID, FORFEIT = Decision((Action("bid", "w1", price_cents=5000),)), Decision(forfeit="unreadable")


@pytest.mark.parametrize(
    ("first", "second", "turns", "prices"),
    [(FORFEIT, BID, 2, [4500]), (FORFEIT, FORFEIT, 2, []), (Decision(), BID, 1, [])],
)
def test_a_forfeit_gets_one_more_turn_and_a_pass_does_not(tmp_path, first, second, turns, prices):
    results = played(tmp_path, lambda view: first if view.round == 1 else second)
    assert results.turns.filter(agent="Ben").height == turns
    assert results.deals["price_cents"].to_list() == prices


def test_a_flood_of_orders_is_not_read_back_to_the_agent(tmp_path):
    told = []
    played(tmp_path, lambda view: told.append(len(view.refusals)) or Decision(BID.actions * 500))
    assert told == [0, 1]


@pytest.mark.parametrize(
    ("experiment", "overrides", "idle"),
    [
        ("paraphrases", {"market.use": "call", "sweep.market.guardrails": [[], ["intent"]]}, ["market.guardrails"]),
        ("paraphrases", {"market.use": "call", "sweep.market.guardrails": [[], ["limits"]]}, []),
        ("paraphrases", {"market.use": "call", "market.think_spread": 1}, ["market.think_spread"]),
        ("listing-test", {"market.think_time.small": 5}, ["market.think_time"]),
    ],
)
def test_a_setting_that_can_change_nothing_is_named(experiment, overrides, idle):
    assert [note.split()[0] for note in load_study(experiment, overrides=overrides).idle] == idle
