"""The sealed-bid call market."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from stall import item, office, want

import marketsim
from marketsim import Action, Decision
from marketsim.core.draws import Draws
from marketsim.core.mechanism import Cast
from marketsim.core.person import Person, Want, fits
from marketsim.mechanisms.call_market.market import CallMarket
from marketsim.people.markets import cast_of, markets_of
from marketsim.runner.request import load_study


def limits_of(people):
    floors = {item.id: item.cost_cents for person in people for item in person.items}
    return floors | {want.id: want.value_cents for person in people for want in person.wants}


def cleared(people, prices, second=None, **settings):
    """Play a market in which each item's or want's id has an order at its price."""
    market = CallMarket(CallMarket.Settings(**settings), Cast(tuple(people), {}), Draws())
    events, round = [], 1
    while (movers := market.movers(round)) is not None:
        for name in movers:
            view, given = market.view(name, 1, round), prices if round == 1 else second
            own = [("list", thing.id) for thing in view.person.items] + [("bid", w.id) for w in view.person.wants]
            events += market.act(
                view, Decision(tuple(Action(kind, id, None, given[id]) for kind, id in own if id in given))
            )
        events += market.end_round(round)
        round += 1
    return [event.deal for event in events if event.deal], events, market.outcome()


def trades(deals):
    return sorted((deal.item, deal.buyer, deal.price_cents) for deal in deals)


def test_it_clears_the_best_matching_at_each_midpoint():
    deals, _, _ = cleared(office(), {"i1": 4000, "i2": 3000, "i3": 2000, "w1": 6000, "w2": 3000, "w3": 5000})
    assert trades(deals) == [("i1", "Cy", 4500), ("i2", "Ben", 3000), ("i3", "Ben", 4000)]


def test_a_buyer_who_cannot_pay_leaves_the_item_to_the_next_and_income_can_be_spent():
    people = [
        Person("Ana", 0, (item("i1", "Ana"),), (want("w3", "lamp"),)),
        Person("Poor", 10, (), (want("w1"),)),
        Person("Rich", 9000, (item("i2", "Rich", "lamp"),), (want("w2"),)),
    ]
    deals, _, outcome = cleared(people, {"i1": 1000, "w1": 9000, "w2": 2000, "i2": 100, "w3": 2500})
    assert [(deal.buyer, deal.price_cents) for deal in deals] == [("Rich", 1500), ("Ana", 1300)]
    assert outcome.cash_cents == {"Ana": 200, "Poor": 10, "Rich": 8800}


def test_a_buyer_who_is_short_of_cash_gets_the_best_set_and_not_the_best_single_thing():
    people = [
        Person("Ana", 0, tuple(item(f"i{n}", "Ana", f"p{n}") for n in range(3))),
        Person("Ben", 100, (), tuple(want(f"w{n}", f"p{n}") for n in range(3))),
    ]
    deals, _, _ = cleared(people, {"i0": 40, "w0": 120, "i1": 20, "w1": 80, "i2": 20, "w2": 80})
    assert trades(deals) == [("i1", "Ben", 50), ("i2", "Ben", 50)]


def test_a_dearer_ask_is_taken_where_that_funds_a_better_deal():
    people = [
        Person("Ana", 0, (item("i1", "Ana", "lamp"),), (want("w1"),)),
        Person("Ben", 1000, (item("i2", "Ben"), item("i3", "Ben", "lamp")), ()),
        Person("Cy", 1000, (), (want("w2", "lamp"),)),
    ]
    deals, _, _ = cleared(people, {"i1": 190, "i3": 180, "w2": 210, "i2": 0, "w1": 400})
    assert [(deal.item, deal.buyer) for deal in deals] == [("i1", "Cy"), ("i2", "Ana")]


@pytest.mark.parametrize("budget", [10, 100])
def test_nobody_is_ever_in_debt_and_no_deal_that_could_be_paid_for_is_left(budget):
    study = load_study("project-deal", overrides={"population.size": 30, "population.budget": budget})
    people = cast_of(study, markets_of(study)[0]).people
    limits = limits_of(people)
    deals, _, outcome = cleared(people, limits, fee=0.05)  # the ledger refuses any debt
    used = {id for deal in deals for id in (deal.item, deal.want)}
    unsold = [thing for person in people for thing in person.items if thing.id not in used]
    left = [
        outcome.cash_cents[person.name] - (need.value_cents + thing.cost_cents) // 2
        for person in people
        for need in person.wants
        for thing in unsold
        if need.id not in used and fits(thing, need) and need.value_cents >= thing.cost_cents
    ]
    assert len(deals) > 10
    assert all(spare < 0 for spare in left)


def test_a_refused_agent_is_told_and_may_mend_its_order():
    deals, events, _ = cleared(office(), {"i2": 10, "w2": 3000}, {"i2": 2000}, guardrails=["limits"])
    assert [event.kind for event in events] == ["refused", "bid", "listed", "settled"]
    assert trades(deals) == [("i2", "Ben", 2500)]


def test_a_person_rejects_a_dear_deal_that_would_lose_them_money():
    deals, events, _ = cleared(office(), {"i2": 6000, "w2": 9000}, approval_above=50.0)
    assert (deals, events[-1].kind, events[-1].agent) == ([], "rejected", "Ben")


@given(st.data())
def test_truthful_orders_with_cash_to_spare_reach_the_first_best(data):
    money, products = st.integers(0, 30), st.sampled_from("xyz")
    people = [
        Person(
            name,
            10_000,
            tuple(item(f"i{name}{n}", name, data.draw(products), cost=data.draw(money)) for n in range(2)),
            tuple(
                Want(
                    f"w{name}{n}",
                    "any",
                    tuple(sorted(data.draw(st.sets(products, min_size=1)))),
                    None,
                    None,
                    data.draw(money),
                )
                for n in range(2)
            ),
        )
        for name in "abc"
    ]
    limits = limits_of(people)
    deals, _, outcome = cleared(people, limits)
    assert sum(deal.value_cents - deal.cost_cents for deal in deals) == outcome.first_best_cents


def test_truthful_tiers_reach_the_first_best_and_shading_ones_do_not(tmp_path):
    settings = {"market.use": "call", "population.budget": 10**6, "sweep.tiers.flagship.shading": [0.0, 0.2]}
    tiers = {"flagship": "truthful", "small": "truthful"}
    results = marketsim.run("project-deal", out=tmp_path, replicates=2, tiers=tiers, overrides=settings, report=False)
    welfare = results.welfare().filter(arm="A")
    assert welfare.filter(point=1)["efficiency"].to_list() == [1, 1]
    assert welfare.filter(point=2)["efficiency"].max() < 0.99
