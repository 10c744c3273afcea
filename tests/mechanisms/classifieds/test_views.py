"""What agents see, and when they are asked."""

from stall import Stall, item, want

from marketsim import Action
from marketsim.core.person import Person


def all_pass(stall):
    for agent in stall.market.movers(stall.round):
        stall.act(stall.look(agent))
    stall.next_round()
    return list(stall.market.movers(stall.round))


def test_a_passing_agent_rests_until_a_new_hit_and_the_feed_wakes_nobody():
    stall = Stall()
    assert all_pass(stall) == ["Ana", "Dev"]  # they still have things to list
    stall.do("Ana", "say", message="Anyone there?")
    stall.listed("i4")
    assert list(stall.market.movers(2)) == ["Ana", "Dev"]
    stall.listed("i2")
    assert list(stall.market.movers(2)) == ["Ana", "Ben", "Dev"]


def test_a_buyer_who_looked_before_the_seller_listed_still_gets_to_buy():
    stall = Stall()
    early = stall.look("Cy")
    stall.listed("i1").act(early)
    assert "Cy" in stall.market.movers(2)
    assert stall.do("Cy", "accept", "i1") == ["accepted", "settled"]


def test_a_message_a_refusal_a_new_price_or_the_last_round_wakes_an_agent():
    stall = Stall(rounds=9).listed("i1", "i2", "i3", "i4")
    assert all_pass(stall) == []
    stall.do("Ana", "say", to="Dev", message="Hello")
    assert all_pass(stall) == []
    stall.do("Ana", "list", "i2", price_cents=4000)
    assert list(stall.market.movers(3)) == ["Ana", "Ben"]
    assert list(stall.market.movers(9)) == ["Ana", "Ben", "Cy", "Dev"]


def test_a_message_that_arrives_while_an_agent_thinks_is_kept_for_it():
    stall = Stall()
    thinking = stall.look("Cy")
    stall.do("Ana", "say", to="Cy", message="Hello")
    stall.act(thinking)
    assert "Cy" in stall.market.movers(2)
    assert [post.message for post in stall.look("Cy").inbox] == ["Hello"]
    assert not stall.look("Ben").feed


def test_a_forfeit_is_no_pass_and_loses_no_news():
    stall = Stall()
    stall.do("Cy", "offer", "i9", price_cents=1)
    stall.do("Ana", "say", to="Cy", message="Hello")
    stall.act(stall.look("Cy"), forfeit="unreadable")
    stall.act(stall.look("Ben"), forfeit="unreadable")
    assert {"Ben", "Cy"} <= set(stall.market.movers(2))
    assert (len(stall.look("Cy").inbox), len(stall.look("Cy").refusals)) == (1, 1)


def test_a_busy_feed_does_not_hide_an_agents_own_negotiations():
    stall = Stall().listed("i1")
    stall.do("Ben", "offer", "i1", price_cents=4000, message="Forty?")
    for _ in range(100):
        stall.do("Dev", "say", message="Noise")
    for agent in ("Ana", "Ben"):
        assert stall.look(agent).negotiations[0].moves[0].message == "Forty?"
    assert not stall.look("Cy").negotiations


def test_hits_that_fit_come_before_cheaper_ones_that_do_not():
    stall = Stall().listed("i1", "i3")
    assert [hit.item for hit in stall.look("Cy").searches[0].hits] == ["i1", "i3"]
    assert [hit.item for hit in stall.look("Ben").searches[0].hits] == ["i3", "i1"]


def test_browsing_finds_listings_by_their_words_and_forgets_those_that_sell():
    stall = Stall(feed_length=0).listed("i1", "i2", "i4")
    stall.do("Cy", "browse", query="any LAMPS?")
    assert [listing.item for listing in stall.look("Cy").browsed] == ["i2"]
    stall.do("Ben", "accept", "i2")
    assert not stall.look("Cy").browsed
    stall.do("Ana", "browse")
    assert [listing.item for listing in stall.look("Ana").browsed] == ["i4"]


def test_a_view_holds_nobody_elses_limits():
    people = (
        Person("Ana", 77_777, (item("i1", "Ana", cost=3517),)),
        Person("Ben", 88_888, (), (want("w1", value=6123),)),
    )
    stall = Stall(people, public_offers=True, price_record=True).listed("i1")
    stall.do("Ben", "offer", "i1", price_cents=4000)
    assert not any(secret in repr(stall.look("Ben")) for secret in ("3517", "77777"))
    assert not any(secret in repr(stall.look("Ana")) for secret in ("6123", "88888"))


def test_a_view_does_not_grow_with_the_market():
    def size(sellers):
        people = [Person(f"S{n:04}", 0, (item(f"i{n:04}", f"S{n:04}"),)) for n in range(sellers)]
        stall = Stall((*people, Person("Ben", 100, (), (want("w1"),)))).listed(*(f"i{n:04}" for n in range(sellers)))
        stall.act(stall.look("Ben"), Action("browse", query="bike"))
        return len(repr(stall.look("Ben")))

    assert size(1000) == size(100)


def test_a_crowded_search_still_finds_the_only_listing_that_fits():
    sellers = [Person(f"S{n}", 0, (item(f"i{n}", f"S{n}", brand="Velo" if n == 7 else "Other"),)) for n in range(60)]
    buyers = [Person(f"B{n}", 0, (), (want(f"w{n}", brand="Velo"),)) for n in range(10)]
    stall = Stall((*sellers, *buyers)).listed(*(f"i{n}" for n in range(60)))
    hits = [[hit.item for hit in stall.look(buyer.name).searches[0].hits] for buyer in buyers]
    assert {found[0] for found in hits} == {"i7"}
    assert len({found[1] for found in hits}) > 1  # they do not all get the same others
