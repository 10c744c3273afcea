"""Guardrails, the hand-off and the market-design settings of the classifieds."""

import pytest
from stall import Stall

from marketsim import Action

DEAL = ["accepted", "settled"]
BOTH = ["limits", "intent"]


def test_limits_refuse_a_price_below_the_floor_after_the_fee():
    stall = Stall(guardrails=["limits"], fee=0.1)
    assert stall.do("Ana", "list", "i1", price_cents=3888) == ["guardrail_floor"]
    assert "$35" in stall.look("Ana").refusals[0].reason
    assert stall.do("Ana", "list", "i1", price_cents=3889) == ["listed"]
    stall.do("Ben", "offer", "i1", price_cents=3600)
    assert stall.do("Ana", "accept", "i1") == ["guardrail_floor"]


def test_limits_refuse_a_price_above_the_maximum_with_the_fee_or_above_the_list_price():
    stall = Stall(guardrails=["limits"], fee=0.1, fee_payer="buyer").listed("i1")
    assert stall.do("Ben", "offer", "i1", price_cents=5456) == ["guardrail_maximum"]
    assert stall.do("Ben", "offer", "i1", price_cents=5454) == ["offered"]
    assert stall.do("Ben", "accept", "i1") == ["guardrail_maximum"]
    assert stall.do("Cy", "offer", "i1", price_cents=6501) == ["guardrail_list"]


@pytest.mark.parametrize(
    ("buyer", "item", "code"),
    [("Ben", "i4", "guardrail_owned"), ("Cy", "i2", "guardrail_unwanted"), ("Cy", "i3", "guardrail_needs")],
)
def test_intent_refuses_what_fills_no_want(buyer, item, code):
    assert Stall(guardrails=["intent"]).listed(item).do(buyer, "accept", item) == [code]
    assert Stall(guardrails=["limits"]).listed(item).do(buyer, "accept", item) == DEAL


def test_two_sound_offers_for_one_want_make_one_deal():
    stall = Stall(guardrails=BOTH).listed("i1", "i3")
    stall.act(stall.look("Ben"), Action("offer", "i1", price_cents=4000), Action("offer", "i3", price_cents=3000))
    assert stall.do("Ana", "accept", "i1") == DEAL
    assert stall.do("Dev", "accept", "i3") == ["guardrail_owned", "lapsed", "void"]


def test_a_fee_goes_to_the_market():
    stall = Stall(fee=0.1).listed("i2")
    stall.do("Ben", "accept", "i2")
    assert (stall.cash["Ana"], stall.cash["Ben"], stall.deals[0].seller_fee_cents) == (14_500, 5000, 500)


def test_a_parked_deal_holds_its_item_and_cash_until_it_is_approved():
    stall = Stall(approval_above=60.0, approval_rounds=1).listed("i1", "i2")
    assert stall.do("Cy", "accept", "i1") == ["accepted", "parked"]
    assert stall.do("Ben", "offer", "i1", price_cents=100) == ["sold"]
    assert stall.do("Cy", "accept", "i2") == ["not_enough_cash"]
    assert stall.do("Ben", "accept", "i2") == DEAL
    assert (stall.next_round(), stall.next_round()) == ([], ["settled"])
    assert stall.cash["Cy"] == 3500


def test_a_person_rejects_a_losing_deal_and_the_item_can_be_sold_again():
    stall = Stall(approval_above=10.0, approval_rounds=0).listed("i1")
    stall.do("Ben", "accept", "i1")
    assert stall.next_round() == ["rejected"]
    assert (stall.events[-1].agent, stall.look("Ben").cash_cents) == ("Ben", 10_000)
    assert stall.listed("i1").do("Cy", "accept", "i1") == ["accepted", "parked"]


def test_a_seller_rejects_a_deal_below_their_floor():
    stall = Stall(approval_above=10.0, approval_rounds=0)
    stall.do("Ana", "list", "i1", price_cents=3499)
    stall.do("Ben", "accept", "i1")
    assert (stall.next_round(), stall.events[-1].agent) == (["rejected"], "Ana")


def test_deals_still_parked_at_the_close_are_decided():
    stall = Stall(approval_above=10.0, approval_rounds=50, rounds=1).listed("i2")
    stall.do("Ben", "accept", "i2")
    assert stall.next_round() == ["settled"]


def test_binding_offers_cannot_be_withdrawn_or_worsened_and_hold_cash():
    stall = Stall(binding_offers=True).listed("i1", "i2")
    stall.do("Ben", "offer", "i1", price_cents=6000)
    ways_out = Action("withdraw", "i1"), Action("decline", "i1"), Action("offer", "i1", price_cents=1)
    assert stall.act(stall.look("Ben"), *ways_out) == ["binding"] * 3
    assert stall.act(stall.look("Ana"), Action("withdraw", "i2"), Action("list", "i2", None, 9000)) == ["binding"] * 2
    assert stall.do("Ben", "accept", "i2") == ["not_enough_cash"]
    assert stall.do("Ben", "offer", "i1", price_cents=6200) == ["offered"]
    assert stall.do("Ana", "decline", "i1") == ["declined"]
    assert stall.do("Ben", "accept", "i2") == DEAL


def test_the_cap_counts_open_negotiations_and_not_counters():
    stall = Stall(max_open_offers=1).listed("i1", "i2")
    offers = [Action("offer", item, price_cents=100) for item in ("i1", "i2", "i1")]
    assert stall.act(stall.look("Ben"), *offers) == ["offered", "too_many_offers", "offered"]
    assert stall.act(stall.look("Ben"), Action("withdraw", "i1"), offers[1]) == ["withdrawn", "offered"]


@pytest.mark.parametrize(("offers", "record"), [(False, False), (True, False), (False, True)])
def test_offers_and_prices_are_public_only_where_the_market_says_so(offers, record):
    stall = Stall(public_offers=offers, price_record=record).listed("i1", "i3")
    stall.do("Ben", "offer", "i1", price_cents=4321)
    assert stall.look("Cy").rival_offers == ((("i1", 4321),) if offers else ())
    assert ("4321" in repr(stall.look("Cy"))) == offers
    stall.do("Ana", "accept", "i1")
    assert stall.look("Dev").past_prices == ((("bike", (4321,)),) if record else ())
    assert ("4321" in repr(stall.look("Cy"))) == (offers or record)
