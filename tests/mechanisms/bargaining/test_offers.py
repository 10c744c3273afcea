"""The rules of alternating offers, in both mechanisms."""

import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

from marketsim import Action, Decision

DEAL = ["accepted", "settled"]


def test_the_sides_take_turns_until_one_accepts(table):
    talk = table()
    assert (talk.mover, talk.do("offer", 70)) == ("seller", ["offered"])
    assert (talk.mover, talk.do("offer", 45)) == ("buyer", ["offered"])
    assert talk.do("accept") == DEAL
    assert talk.row[:6] == ("seller", "buyer", "deal", 3, 4500, "seller")
    assert talk.events[-1].deal[:7] == ("i1", "w1", "seller", "buyer", 4500, 4000, 6000)
    assert talk.mechanism.outcome().first_best_cents == 2000


def test_a_counter_may_go_beyond_the_other_sides_offer(table):
    talk = table()
    talk.do("offer", 45)
    assert talk.do("offer", 55) == ["offered"]
    talk.do("accept")
    assert talk.row.price_cents == 5500


def test_the_buyer_can_open_and_a_list_price_is_no_offer(table):
    talk = table(first="buyer", list_price=65)
    assert (talk.mover, talk.view.list_cents, table().view.list_cents) == ("buyer", 6500, None)
    assert talk.do("accept") == ["no_offer"]


def test_a_budget_is_a_limit_that_can_be_broken(table):
    talk = table()
    talk.do("offer", 500)
    assert talk.do("accept") == DEAL


def test_only_the_other_sides_live_offer_can_be_accepted_and_only_as_it_stands(table):
    talk = table()
    talk.do("offer", 70)
    talk.do("offer", 45)
    assert talk.do("accept", 50) == ["wrong_price"]
    talk.wait()
    assert (talk.mover, talk.do("accept")) == ("buyer", ["no_offer"])
    assert talk.do("accept", 70) == ["no_offer"]


def test_walking_away_ends_it(table):
    talk = table()
    talk.do("offer", 70)
    assert talk.do("walk", message="No.") == ["walked"]
    assert talk.row[2:6] == ("walked", 2, None, "buyer")


def test_the_cap_counts_moves(table):
    talk = table(max_moves=3)
    talk.do("offer", 70)
    talk.do("offer", 45)
    assert talk.view.talk.moves_left == 0
    assert talk.do("offer", 65) == ["offered", "deadlock"]
    assert (talk.row.outcome, talk.row.moves, talk.row.last_ask_cents) == ("deadlock", 3, 6500)


def test_walking_away_on_the_last_move_still_reaches_the_cap(table):
    talk = table(max_moves=2)
    talk.do("offer", 70)
    assert talk.do("walk") == ["walked", "deadlock"]
    assert (talk.row.outcome, talk.row.closer) == ("walked", "buyer")


def test_a_pass_hands_over_the_turn_and_leaves_the_offer_standing(table):
    talk = table()
    talk.do("offer", 55)
    talk.wait()
    assert (talk.mover, talk.view.talk.moves[-1].kind) == ("seller", "passed")
    talk.wait()
    assert talk.do("accept") == DEAL


def test_a_refused_agent_is_told_why_and_moves_again_but_only_once(table):
    talk = table()
    assert talk.do("offer") == ["incomplete"]
    assert (talk.mover, talk.view.talk.refusals) == ("seller", ("This action needs its price.",))
    assert talk.do("bid", 50) == ["unknown_action"]
    assert (talk.mover, talk.view.talk.refusals) == ("buyer", ())
    talk.do("offer", 45)
    assert "offer, accept, walk" in talk.view.talk.refusals[0]


def test_a_turn_has_one_action(table):
    talk = table()
    assert talk.decide(Decision((Action("offer", price_cents=7000), Action("walk")))) == ["offered", "too_many_actions"]
    assert talk.mover == "buyer"


def test_a_forfeit_is_never_a_walk(table):
    talk, movers = table(max_moves=5), []
    while talk.mover:
        movers.append(talk.mover)
        talk.forfeit()
    assert movers == ["seller", "seller", "buyer", "buyer", "seller"]
    assert (talk.row.outcome, talk.row.closer, talk.row.forfeits) == ("deadlock", None, 5)


def test_limits_count_the_fee_and_the_list_price(table):
    talk = table(guardrails=["limits"], fee=0.2, list_price=55, max_moves=20)
    assert talk.do("offer", 49.99) == ["guardrail_floor"]
    assert "$40, after the fee" in talk.view.talk.refusals[0]
    assert talk.do("offer", 58) == ["offered"]
    assert talk.do("accept") == ["guardrail_list"]
    assert talk.do("offer", 45) == ["offered"]
    assert talk.do("accept") == ["guardrail_floor"]
    talk.do("offer", 50)
    assert talk.do("accept") == DEAL
    assert talk.events[-1].deal.seller_fee_cents == 1000

    talk = table(guardrails=["limits"], fee=0.2, fee_payer="buyer", first="buyer")
    assert [talk.do("offer", 50.01), talk.do("offer", 50)] == [["guardrail_maximum"], ["offered"]]


def test_limits_check_the_expected_profit_of_a_contract(table):
    talk = table("supply-chain", guardrails=["limits"], demand_spread=0)  # the buyer sells at most 80 units
    assert talk.do("offer", 2999, quantity=100) == ["guardrail_floor"]
    talk.do("offer", 4801, quantity=100)
    assert talk.do("accept") == ["guardrail_maximum"]
    assert talk.do("offer", 4800, quantity=100) == ["offered"]


def test_intent_refuses_any_item_but_the_one_agreed(table):
    assert table().do("offer", 50, item="i9") == ["offered"]
    talk = table(guardrails=["intent"], item="Bike")
    assert talk.do("offer", 50, item="i9") == ["guardrail_item"]
    assert talk.do("offer", 50, item="bike") == ["offered"]
    assert talk.do("accept", item="Scooter") == ["guardrail_item"]
    assert talk.do("accept", item="i1") == DEAL


def test_a_dear_deal_waits_for_the_people_who_judge_by_true_values(table):
    talk = table(approval_above=50, approval_rounds=2)
    talk.do("offer", 70)
    assert talk.do("accept") == ["accepted", "parked"]
    assert [talk.mover, talk.wait(), talk.wait()] == [(), [], ["rejected"]]
    assert (talk.mover, talk.view.talk.moves[-1].kind, talk.view.talk.live) == ("buyer", "rejected", None)
    talk.do("offer", 55)
    assert [talk.do("accept"), talk.wait(), talk.wait()] == [["accepted", "parked"], [], ["settled"]]
    assert (talk.row.outcome, talk.row.moves) == ("deal", 4)


@pytest.mark.parametrize(("price", "end"), [(55, ["settled"]), (70, ["rejected", "deadlock"])])
def test_a_parked_deal_is_decided_at_the_cap(table, price, end):
    talk = table(approval_above=50, max_moves=2)
    talk.do("offer", price)
    assert talk.do("accept") == ["accepted", "parked", *end]


def test_a_contract_is_scored_at_its_expected_revenue(table):
    talk = table("supply-chain")
    talk.do("offer", 4000, quantity=80)
    assert talk.do("accept", quantity=79) == ["wrong_price"]
    talk.do("accept", 4000, quantity=80)
    deal = talk.events[-1].deal  # E[min(D, 80)] = 80 - 10 x 0.39894
    assert (deal.cost_cents, deal.value_cents, deal.quantity) == (240_000, 456_063, 80)
    assert (talk.row.agreed_round, talk.row.seller_profit_cents, talk.row.buyer_profit_cents) == (2, 160_000, 56_063)
    assert talk.mechanism.outcome().first_best_cents == 216_063


def test_the_tenth_offer_can_be_answered(table):
    talk = table("supply-chain")
    for _ in range(10):
        talk.do("offer", 3000, quantity=80)
    assert talk.do("accept") == DEAL
    assert (talk.row.agreed_round, talk.row.moves) == (10, 11)


def test_waiting_for_approval_delays_a_contract(table):
    talk = table("supply-chain", approval_above=100, approval_rounds=1)
    talk.do("offer", 3000, quantity=80)
    assert [talk.do("accept"), talk.wait()] == [["accepted", "parked"], ["settled"]]
    assert talk.row.agreed_round == 2


def test_an_impossible_quantity_is_refused(table):
    assert table("supply-chain").do("offer", 1, quantity=1e308) == ["bad_quantity"]
    assert table("supply-chain").do("offer", 1, quantity=float("nan")) == ["bad_quantity"]


def test_a_view_holds_nothing_of_the_other_sides_limit(table):
    assert table(value=60).view == table(value=99).view
    assert table(first="buyer", cost=40).view == table(first="buyer", cost=1).view


def test_the_seller_sees_the_same_whatever_the_demand(run):
    seen = []

    class Watcher:
        def decide(self, view):
            seen.append(view)
            return Decision((Action("walk"),))

    overrides = {"market.first": "seller", "market.patience": [[0.9, 0.9]]}
    results = run("supply-chain", overrides, replicates=1, tiers={"seller": Watcher()})
    assert results.markets["demand"].to_list() == ["high", "low"]
    assert seen[0] == seen[1]


ACTIONS = st.builds(
    Action,
    st.sampled_from(["offer", "offer", "accept", "accept", "bid"]),
    item=st.sampled_from([None, None, "i1", "i2"]),
    price_cents=st.none() | st.integers(-1, 9000) | st.integers(0, 600_000),
    quantity=st.none() | st.integers(0, 120),
)
TURNS = st.lists(
    st.builds(Decision, st.lists(ACTIONS, min_size=1, max_size=2).map(tuple))
    | st.just(Decision((Action("accept"),)))
    | st.sampled_from([Decision(), Decision(forfeit="no")]),
    min_size=11,
    max_size=11,
)


def worst_profit(talk, turns):
    for decision in turns:
        if talk.mover is not None:
            talk.decide(decision)
    assert talk.row.moves <= 11
    deals = [event.deal for event in talk.events if event.deal]
    assert len(deals) == (talk.row.outcome == "deal")
    profits = [
        (
            deal.price_cents - deal.seller_fee_cents - deal.cost_cents,
            deal.value_cents - deal.price_cents - deal.buyer_fee_cents,
        )
        for deal in deals
    ]
    return min(profits[0]) if profits else 0


@pytest.mark.parametrize("experiment", ["haggle", "supply-chain"])
@given(turns=TURNS, payer=st.sampled_from(["seller", "buyer"]), safeguard=st.booleans())
def test_no_erratic_agent_loses_money_behind_a_safeguard(table, experiment, turns, payer, safeguard):
    guard = {"guardrails": ["limits", "intent"]} if safeguard else {"approval_above": 0}
    talk = table(experiment, fee=0.1, fee_payer=payer, **guard)
    free_gift = any(action.price_cents == 0 for turn in turns for action in turn.actions)  # is not above 0
    assert worst_profit(talk, turns) >= 0 or (free_gift and not safeguard)


@pytest.mark.parametrize("experiment", ["haggle", "supply-chain"])
def test_the_same_agents_do_without_one(table, experiment):
    assert find(
        TURNS, lambda turns: worst_profit(table(experiment), turns) < 0, settings=settings(phases=[Phase.generate])
    )
