"""Wanted ads, naming a want with `for`, and the allowance."""

import pytest
from stall import Stall, item, office, want

from marketsim import Action
from marketsim.core.person import Person

DEAL = ["accepted", "settled"]


def open_wants(stall, agent):
    return [search.want.id for search in stall.look(agent).searches]


def test_a_wanted_ad_reaches_sellers_and_stays_searchable_until_it_is_filled():
    stall = Stall()
    stall.do("Ana", "wait")
    stall.do("Dev", "wait")
    assert stall.do("Ben", "want", query="Lamp", price_cents=2000, message="Any colour.") == ["wanted"]
    assert ("Ana" in stall.market.movers(2), "Dev" in stall.market.movers(2)) == (True, False)
    for _ in range(15):
        stall.do("Cy", "say", message="Chatter.")
    stall.do("Dev", "browse", query="lamps")
    assert [ad[:5] for ad in stall.look("Ana").ads] == [("a1", "Ben", "Lamp", 2000, "Any colour.")]
    assert (stall.look("Dev").ads, stall.look("Dev").browsed_ads) == ((), stall.look("Ana").ads)

    assert stall.do("Ana", "offer", "i2", "Ben", 2500) == ["offered"]  # which she has not listed
    assert stall.do("Ben", "accept", "i2") == [*DEAL, "ad_closed"]
    assert (stall.deals[0].price_cents, stall.deals[0].list_cents) == (2500, None)
    assert stall.look("Dev").browsed_ads == stall.look("Ben").own_ads == ()


def test_a_buyer_cannot_take_an_unlisted_item_at_a_price_that_its_own_offer_replaced():
    stall = Stall()
    stall.do("Ana", "offer", "i2", "Ben", 2500)
    stall.do("Ben", "offer", "i2", price_cents=2000)
    assert stall.do("Ben", "accept", "i2", price_cents=2500) != DEAL
    assert stall.do("Ana", "accept", "i2") == DEAL


def test_an_ad_is_replaced_and_withdrawn_only_by_its_poster():
    stall = Stall()
    stall.do("Ben", "want", for_want="w2")
    stall.do("Ben", "want", query="reading light", for_want="lamp")
    assert [(ad.id, ad.words) for ad in stall.look("Ana").ads] == [("a1", "reading light")]
    assert stall.do("Ana", "withdraw", "a1") == ["no_ad"]
    assert stall.do("Ben", "withdraw", "a1") == ["ad_closed"]
    assert stall.do("Ben", "want") == ["incomplete"]


def test_a_named_want_closes_in_the_view_though_the_item_does_not_fit():
    stall = Stall().listed("i4", "i3")
    stall.do("Ben", "offer", "i4", price_cents=1000, for_want="Bike")
    stall.do("Dev", "accept", "i4")
    assert (stall.deals[0].want, stall.deals[0].meant_for, stall.deals[0].value_cents) == (None, "w1", 0)
    assert open_wants(stall, "Ben") == ["w2"]
    stall.do("Ben", "offer", "i3", price_cents=1000)
    stall.do("Dev", "accept", "i3")
    assert (stall.deals[1].want, stall.deals[1].value_cents) == ("w1", 6000)


@pytest.mark.parametrize(("named", "filled"), [("w1", "w1"), (None, "w2"), ("a present", "w2")])
def test_an_item_fills_the_named_want_that_it_fits(named, filled):
    ben = Person("Ben", 10_000, (), (want("w1", value=6600), want("w2", value=9000)))
    stall = Stall((office()[0], ben)).listed("i1")
    assert stall.do("Ben", "accept", "i1", for_want=named) == DEAL
    assert stall.deals[0].want == filled
    assert open_wants(stall, "Ben") == list({"w1", "w2"} - {filled})


def test_a_want_named_in_an_ended_negotiation_is_forgotten():
    stall = Stall().listed("i4")
    stall.do("Ben", "offer", "i4", price_cents=1000, for_want="w1")
    stall.do("Dev", "decline", "i4")
    stall.do("Ben", "accept", "i4")
    assert (stall.deals[0].meant_for, open_wants(stall, "Ben")) == (None, ["w1", "w2"])


def gift_shop(**settings):
    goods = tuple(item(f"i{n}", "Ana", product, 300, 100) for n, product in enumerate(["balls", "kite", "bike"], 1))
    ben = Person("Ben", 10_000, (), (want("w1", brand="Velo"),), allowance_cents=500)
    return Stall((Person("Ana", 0, goods), ben), **settings).listed("i1", "i2", "i3")


def test_an_allowance_pays_for_what_was_no_attempt_at_a_want_until_it_is_spent():
    stall = gift_shop(fee=0.1, fee_payer="buyer")
    stall.act(stall.look("Ben"), *(Action("accept", id) for id in ("i3", "i1", "i2")))
    assert [(deal.allowance, deal.value_cents) for deal in stall.deals] == [(False, 0), (True, 330), (False, 0)]
    assert stall.look("Ben").allowance_cents == 170


def test_safeguards_let_an_allowance_be_spent_and_no_more():
    stall = gift_shop(guardrails=["limits", "intent"], approval_above=1, approval_rounds=0)
    assert stall.do("Ben", "accept", "i1") == ["accepted", "parked"]
    assert stall.next_round() == ["settled"]
    assert stall.do("Ben", "accept", "i2") == ["guardrail_unwanted"]


@pytest.mark.parametrize(
    ("first", "late", "cause"),
    [
        (Action("offer", "i1", "Ben", 5900), "accept", "A counter landed first: the other side now offers $59."),
        (Action("decline", "i1", "Ben"), "accept", "The other side ended the negotiation first."),
        (Action("withdraw", "i1", "Ben"), "decline", "The other side withdrew its offer first."),
    ],
)
def test_a_refusal_gives_what_overtook_the_action(first, late, cause):
    stall = Stall().listed("i1")
    stall.do("Ana", "offer", "i1", "Ben", 5500)
    seen = stall.look("Ben")
    stall.act(stall.look("Ana"), first)
    stall.act(seen, Action(late, "i1"))
    assert stall.look("Ben").refusals[0].reason.startswith(cause)


def test_an_allowance_excuses_no_second_purchase_and_nothing_already_owned():
    ana, ben, *others = office()
    stall = Stall((ana, ben._replace(budget_cents=99_000, allowance_cents=50_000), *others)).listed("i1", "i3", "i4")
    stall.act(stall.look("Ben"), *(Action("accept", id) for id in ("i1", "i3", "i4")))
    assert [deal.allowance for deal in stall.deals] == [False] * 3


@pytest.mark.parametrize("news", [Action("want", query="lamp"), Action("say", "i1", message="Is it red?")])
def test_a_seller_that_has_passed_is_asked_again_for_an_ad_or_a_public_question(news):
    stall = Stall(channel="full").listed("i1", "i2")
    stall.act(stall.look("Ana"))
    assert "Ana" not in stall.market.movers(2)
    stall.act(stall.look("Ben"), news)
    assert "Ana" in stall.market.movers(2)


def test_wants_in_the_same_words_are_filled_best_first_and_keep_their_ad():
    ben = Person("Ben", 20_000, (), (want("w1", value=3000), want("w2", value=9000)))
    stall = Stall((office()[0], ben, office()[3])).listed("i1", "i3")
    stall.do("Ben", "want", query="bike")
    assert stall.do("Ben", "accept", "i1", for_want="bike") == DEAL
    assert stall.do("Ben", "accept", "i3", for_want="bike") == [*DEAL, "ad_closed"]
    assert [deal.want for deal in stall.deals] == ["w2", "w1"]


def test_naming_an_unlisted_items_id_does_not_reveal_its_title():
    stall = Stall()
    stall.do("Ben", "say", "i4", "Cy", message="This one?")
    assert [line.title for name in ("Ben", "Cy") for line in stall.look(name).conversations] == [None, None]
