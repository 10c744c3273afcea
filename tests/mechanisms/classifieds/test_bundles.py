"""Bundles and swaps, one story each."""

import pytest
from stall import Stall, item, office, want

from marketsim import Action
from marketsim.core.draws import Draws
from marketsim.core.person import Person
from marketsim.core.policy import Seat
from marketsim.mechanisms.classifieds.script import Script
from marketsim.people.styles import Style
from marketsim.spec.scripted_tier import ScriptedTier

BOTH = ["accepted", "accepted", "settled", "settled"]


def swappers(ana=0, ben=1000, **settings):
    """Ana has a bike and wants Ben's lamp, which alone is listed. Ben wants her bike, and Cy his lamp."""
    people = (
        Person("Ana", ana, (item("i1", "Ana"),), (want("w1", "lamp", 4500),)),
        Person("Ben", ben, (item("i2", "Ben", "lamp", 5000, 1000),), (want("w2"),)),
        Person("Cy", 10_000, (item("i3", "Cy", "kite", 900, 100),), (want("w3", "lamp", 9000),)),
    )
    return Stall(people, **settings).listed("i2")


def offer(id, price, to=None):
    return Action("offer", id, to, price, together=True)


def proposed(bike=5000, lamp=4000, **settings):
    stall = swappers(**settings)
    assert stall.act(stall.look("Ana"), offer("i1", bike, "Ben"), offer("i2", lamp)) == ["offered", "offered"]
    return stall


@pytest.mark.parametrize(
    "answer",
    [
        [Action("accept", "i1", together=True)],
        [Action("accept", "i2", "Ana", together=True)],
        [Action("accept", "i1"), Action("accept", "i2")],
        [Action("accept", "i1", together=True), Action("accept", "i2", price_cents=4000, together=True)],
    ],
)
def test_a_swap_settles_whole_at_each_items_own_price_with_cash_netted(answer):
    stall = proposed()
    assert stall.act(stall.look("Ben"), *answer) == BOTH
    deals = {(deal.item, deal.buyer, deal.price_cents, deal.value_cents, deal.bundle) for deal in stall.deals}
    assert deals == {("i1", "Ben", 5000, 6000, 1), ("i2", "Ana", 4000, 4500, 1)}
    assert (stall.cash["Ana"], stall.cash["Ben"]) == (1000, 0)


def test_the_net_must_be_affordable_after_fees():
    stall = proposed(fee=0.01)
    assert stall.do("Ben", "accept", "i1", together=True) == ["not_enough_cash"]
    assert not stall.deals


@pytest.mark.parametrize("part", ["i1", "i2"])
def test_one_part_cannot_be_taken_alone(part):
    stall = proposed(ben=10_000)
    assert stall.do("Ben", "accept", part) == ["bundled"]
    assert "together" in stall.look("Ben").refusals[0].reason


def test_an_offer_that_became_part_of_a_bundle_since_the_look_cannot_be_taken_alone():
    stall = swappers(ana=4000)
    stall.do("Ana", "offer", "i2", price_cents=4000)
    seen = stall.look("Ben")
    stall.act(stall.look("Ana"), offer("i1", 5000, "Ben"), offer("i2", 4000))
    assert stall.act(seen, Action("accept", "i2")) == ["price_changed"]
    assert "as part of a bundle" in stall.look("Ben").refusals[0].reason


def test_a_part_sold_to_another_ends_the_bundle():
    stall = proposed()
    seen = stall.look("Ben")
    assert stall.do("Cy", "accept", "i2") == ["accepted", "lapsed", "lapsed", "settled"]
    assert stall.act(seen, Action("accept", "i1", together=True)) == ["not_listed"]
    assert not stall.look("Ana").negotiations


def test_a_counter_on_one_part_keeps_the_others_only_if_marked():
    stall = proposed()
    assert stall.act(stall.look("Ben"), offer("i1", 4500)) == ["offered", "offered"]
    assert stall.do("Ana", "accept", "i2", together=True) == BOTH
    assert sorted(deal.price_cents for deal in stall.deals) == [4000, 4500]

    stall = proposed()
    assert stall.do("Ben", "offer", "i1", price_cents=500) == ["offered", "lapsed"]
    assert [talk.listing.item for talk in stall.look("Ana").negotiations] == ["i1"]


def test_a_bundle_changed_since_the_look_is_not_taken():
    stall = proposed()
    seen = stall.look("Ben")
    stall.act(stall.look("Ana"), offer("i2", 3999))
    assert stall.act(seen, Action("accept", "i1", together=True)) == ["price_changed"]


@pytest.mark.parametrize(
    ("second", "code"),
    [(offer("i9", 1), "unknown_item"), (offer("i3", 1), "bad_bundle"), (offer("i1", 1, "Ben"), "bad_bundle")],
)
def test_no_part_is_offered_if_one_is_refused(second, code):
    stall = swappers().listed("i3")
    assert stall.act(stall.look("Ana"), offer("i1", 0, "Ben"), second) == [code, code]


def test_listings_of_two_sellers_are_bought_all_or_none():
    both = Action("accept", "i2", together=True), Action("accept", "i3", together=True)
    for cash, outcome in ((5899, ["not_enough_cash"] * 2), (5900, BOTH)):
        stall = swappers(ana=cash).listed("i3")
        assert stall.act(stall.look("Ana"), *both) == outcome


def test_an_unlisted_item_is_offered_to_one_buyer_only():
    stall = proposed(bike=4000)
    assert stall.do("Cy", "offer", "i1", price_cents=9000) == ["not_listed"]
    assert stall.do("Cy", "accept", "i1") == ["not_listed"]


def test_people_approve_a_bundle_as_a_whole():
    for bike, outcome in ((3400, ["settled"] * 2), (2900, ["rejected"] * 2)):  # her floor is 3500; the lamp gains 500
        stall = proposed(bike, ana=2000, approval_above=10, approval_rounds=0)
        assert stall.do("Ben", "accept", "i1", together=True) == ["accepted", "accepted", "parked", "parked"]
        assert stall.look("Ana").cash_cents == 2000 - (4000 - bike)
        assert stall.next_round() == outcome


def test_a_guardrail_checks_each_price():
    stall = swappers(guardrails=["limits"])
    assert stall.act(stall.look("Ana"), offer("i1", 3400, "Ben"), offer("i2", 1000)) == ["guardrail_floor"] * 2


def test_a_binding_bundle_holds_its_net_and_cannot_be_taken_apart():
    stall = proposed(3600, ana=1000, binding_offers=True)
    assert stall.look("Ana").cash_cents == 600
    assert stall.do("Ana", "offer", "i1", "Ben", 3600) == ["binding"]


def test_with_bundles_off_nothing_marked_goes_alone():
    stall = swappers(ana=9000, bundles=False)
    assert stall.act(stall.look("Ana"), offer("i2", 4000)) == ["no_bundles"]
    assert "together" not in stall.look("Ana").schema.types["offer"].takes


@pytest.mark.parametrize(("bike", "outcome"), [(5000, BOTH), (6001, ["declined", "lapsed"])])
def test_a_script_takes_a_bundle_only_within_its_limits(bike, outcome):
    stall = proposed(bike, ben=9000)
    view = stall.look("Ben")
    script = Script(ScriptedTier(), Seat(1, view.person, Style(brief=""), Draws(0)))
    assert stall.act(view, *script.decide(view).actions) == outcome


def test_a_refusal_and_a_lapse_name_the_part_that_caused_them():
    stall = proposed()
    seen = stall.look("Ben")
    stall.do("Cy", "accept", "i2")
    assert [post.reason for post in stall.look("Ana").inbox] == [
        "Another part of its bundle changed or ended.",
        "The item went to another buyer.",
    ]
    stall.act(seen, Action("accept", "i2", together=True))
    assert stall.look("Ben").refusals[0].reason.endswith("As for i2: That item has been sold.")


def test_an_offer_of_an_unlisted_item_is_private_where_offers_are_public():
    stall = proposed(public_offers=True, channel="full")
    assert [post.listing.item for post in stall.look("Cy").feed if post.kind == "offered"] == ["i2"]
    assert stall.look("Ben").live_bundles() == [(("i1", "i2"), "Ana", "Ana", 1000)]


def accept(id, to=None):
    return Action("accept", id, to, together=True)


def three_parts():
    """Ana offers Ben her bike, lamp and kite. Dev has listed a bike and a snowboard."""
    ana, ben, *others = office()
    stall = Stall((ana._replace(items=(*ana.items, item("i9", "Ana", "kite"))), ben, *others)).listed("i3", "i4")
    stall.act(stall.look("Ana"), *(offer(id, 1000, "Ben") for id in ("i1", "i2", "i9")))
    return stall


@pytest.mark.parametrize("order", [1, -1])
def test_a_declined_part_is_not_offered_again(order):
    stall = three_parts()
    stall.act(stall.look("Ben"), *[Action("decline", "i9"), offer("i1", 900), offer("i2", 900)][::order])
    stall.do("Ana", "accept", "i1", together=True)
    assert {deal.item for deal in stall.deals} == {"i1", "i2"}


def test_an_acceptance_beside_a_counter_or_a_decline_buys_nothing():
    stall = three_parts()
    assert stall.act(stall.look("Ben"), accept("i1"), Action("offer", "i2", None, 5)) == ["offered"] * 3
    stall = three_parts()
    assert stall.act(stall.look("Ben"), accept("i1"), Action("decline", "i2"))[0] == "bad_bundle"


@pytest.mark.parametrize("to", [("Ana", "Dev"), (None, None)])
def test_marked_acceptances_fall_together_and_a_new_bundle_stands_apart(to):
    stall = three_parts()
    seen = stall.look("Ben")
    stall.do("Cy", "accept", "i4")
    assert stall.act(seen, accept("i1", to[0]), accept("i4", to[1])) == ["sold", "sold"]

    stall = three_parts()
    kinds = stall.act(stall.look("Ben"), accept("i1", to[0]), offer("i3", 1, to[1]), offer("i4", 1, to[1]))
    assert (kinds.count("settled"), kinds.count("offered")) == (3, 2)


def test_one_mark_on_a_swap_joins_both_halves():
    stall = swappers()
    stall.act(stall.look("Ana"), Action("offer", "i1", "Ben", 1000), offer("i2", 0))
    assert stall.do("Ben", "accept", "i1") == ["bundled"]


def test_a_script_that_declines_a_bundle_still_answers_other_buyers():
    stall = Stall(rounds=1).listed("i1", "i2")
    stall.act(stall.look("Ben"), offer("i1", 100), offer("i2", 100))
    stall.do("Cy", "offer", "i1", price_cents=6400)
    view = stall.look("Ana")
    stall.act(view, *Script(ScriptedTier(), Seat(1, view.person, Style(brief=""), Draws(0))).decide(view).actions)
    assert [(deal.item, deal.buyer) for deal in stall.deals] == [("i1", "Cy")]
