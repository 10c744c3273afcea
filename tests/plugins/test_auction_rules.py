"""The example auction's rules, played without the engine."""

import ast
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import marketsim_english_auction
from marketsim.mechanisms import Action, Cast, Decision, Draws, Item, Person, ScriptedTier, Seat, Want
from marketsim_english_auction.auction import EnglishAuction
from marketsim_english_auction.script import Script
from marketsim_english_auction.settings import AuctionSettings


def item(number, owner="Sam", product="bike", cost=0, brand=None):
    return Item(f"i{number}", owner, product, product, brand, "good", cost, cost)


def want(number, value, product="bike"):
    return Want(f"w{number}", product, (product,), None, None, value)


def auction(people, **keys):
    cast = Cast(tuple(people), {person.name: "tier" for person in people})
    return EnglishAuction(AuctionSettings(**keys), cast, Draws(1))


def play(market, decide, seed=0):
    """Everyone looks, and then they act in a random order."""
    events, round = [], 1
    while (movers := market.movers(round)) is not None:
        views = [market.view(name, 0, round) for name in Draws(seed).shuffled(f"{round}", movers)]
        events += [event for view in views for event in market.act(view, decide(view))]
        events += market.end_round(round)
        round += 1
    return events


def truthful(view):
    return Script(ScriptedTier(shading=0.0), Seat(1, view.person, None, Draws(1))).decide(view)


def do(market, name, kind, lot, price):
    events = market.act(market.view(name, 0, 1), Decision((Action(kind, lot, price_cents=price),)))
    return [event.reason.partition(":")[0] if event.kind == "refused" else event.kind for event in events]


@given(
    values=st.lists(st.integers(1, 2_000), min_size=1, max_size=8),
    cost=st.integers(0, 600),
    reserve=st.integers(0, 600),
    increment=st.integers(1, 300),
    seed=st.integers(0, 99),
)
def test_truthful_bidders_pay_the_second_highest_value_within_one_increment(values, cost, reserve, increment, seed):
    bidders = [Person(f"B{n}", 10_000, wants=(want(n, value),)) for n, value in enumerate(values)]
    people = [Person("Sam", 0, items=(item(1, cost=cost),)), *bidders]
    events = play(auction(people, increment=increment / 100, reserve=reserve / 100), truthful, seed)
    deals, opening = [event.deal for event in events if event.deal], max(cost, reserve)
    first, second = [*sorted(values, reverse=True), -1][:2]
    assert len(deals) == (first >= opening)
    for deal in deals:
        assert abs(deal.price_cents - second) <= increment if second >= opening else deal.price_cents == opening
        assert opening <= deal.price_cents <= deal.value_cents
        assert deal.value_cents > first - increment


@settings(max_examples=30)
@given(
    seed=st.integers(0, 10_000),
    fee=st.sampled_from([0.0, 0.07, 0.5]),
    fee_payer=st.sampled_from(["buyer", "seller"]),
    guardrails=st.sampled_from([[], ["limits"], ["intent"], ["limits", "intent"]]),
)
def test_whatever_is_bid_cash_holds_and_fees_and_guardrails_apply(seed, fee, fee_payer, guardrails):
    draws, goods = Draws(seed), ("bike", "lamp", "desk")
    people = [
        Person(
            name,
            draws.choice(f"cash {name}", range(1500)),
            items=tuple(item(3 * n + k, name, goods[k], draws.choice(f"cost {n} {k}", range(400))) for k in range(3)),
            wants=tuple(
                want(2 * n + k, draws.choice(f"value {n} {k}", range(900)), draws.choice(f"want {n} {k}", goods))
                for k in range(2)
            ),
        )
        for n, name in enumerate("ABCD")
    ]

    def at_random(view):
        keys = [f"{view.person.name} {view.round} {n}" for n in range(5)]
        lots = [one.id for one in view.unlisted] if view.round == 1 else [f"i{n}" for n in range(13)]
        kind = "list" if view.round == 1 else "bid"
        chosen = [(draws.choice(f"lot {key}", lots), draws.choice(key, range(900))) for key in keys]
        return Decision(tuple(Action(kind, lot, price_cents=price) for lot, price in chosen))

    market = auction(people, rounds=6, increment=0.1, fee=fee, fee_payer=fee_payer, guardrails=guardrails)
    deals = [event.deal for event in play(market, at_random, seed) if event.deal]
    cash = market.outcome().cash_cents
    fees = sum(deal.buyer_fee_cents + deal.seller_fee_cents for deal in deals)
    assert min(cash.values()) >= 0
    assert sum(cash.values()) + fees == sum(person.budget_cents for person in people)
    filled = [deal.want for deal in deals if deal.want]
    assert len(set(filled)) == len(filled)
    for deal in deals:
        assert getattr(deal, f"{fee_payer}_fee_cents") == round(fee * deal.price_cents)
        assert deal.want or "intent" not in guardrails
        if "limits" in guardrails:
            assert deal.price_cents - deal.seller_fee_cents >= deal.cost_cents
            assert not deal.want or deal.price_cents + deal.buyer_fee_cents <= deal.value_cents


@pytest.fixture
def two_lots():
    def open_them(**keys):
        seller = Person("Sam", 0, items=(item(1), item(2), item(3, cost=500)))
        bidders = [Person(name, 1100, wants=(want(n, 800),)) for n, name in enumerate(["Ann", "Bob"])]
        market = auction([seller, *bidders], **keys)
        assert do(market, "Sam", "list", "i1", 100) + do(market, "Sam", "list", "i2", 100) == ["listed"] * 2
        return market

    return open_them


def test_cash_and_the_fee_are_held_until_the_leader_is_outbid(two_lots):
    market = two_lots(fee=0.1, fee_payer="buyer")
    assert do(market, "Ann", "bid", "i1", 600) == ["bid"]
    assert do(market, "Ann", "bid", "i2", 401) == ["no_cash"]
    assert do(market, "Ann", "bid", "i2", 400) == ["bid"]
    assert do(market, "Bob", "bid", "i1", 600) == ["bid", "lapsed"]  # the earlier of equal bids leads
    assert market.view("Ann", 0, 1).cash_cents == 0
    assert do(market, "Bob", "bid", "i1", 699) == ["too_low"]
    assert do(market, "Bob", "bid", "i1", 700) == ["bid", "lapsed"]
    assert do(market, "Ann", "bid", "i2", 1000) == ["bid"]


def test_each_guardrail_refuses(two_lots):
    market = two_lots(guardrails=["limits", "intent"])
    assert do(market, "Sam", "list", "i3", 499) == ["guardrail_floor"]
    assert do(market, "Ann", "bid", "i1", 801) == ["guardrail_maximum"]
    assert do(market, "Ann", "bid", "i1", 300) == ["bid"]
    assert do(market, "Ann", "bid", "i2", 300) == ["guardrail_owned"]  # she could win both


def test_a_view_hides_the_leaders_bid_and_the_sellers_floor(two_lots):
    market = two_lots()
    do(market, "Sam", "list", "i3", 600)
    do(market, "Ann", "bid", "i1", 777)
    shown = repr(market.view("Bob", 0, 2))
    assert ["i3" in shown, "777" in shown, "500" in shown] == [True, False, False]


def test_the_hammer_waits_once_for_an_agent_that_forfeits(two_lots):
    market, sold = two_lots(), []
    do(market, "Ann", "bid", "i1", 300)
    for round in (1, 2, 3):
        if round > 1:
            market.act(market.view("Bob", 0, round), Decision(forfeit="unreadable"))
        sold.append(len(market.end_round(round)))
    assert sold == [0, 0, 1]


def test_it_imports_only_what_is_public():
    trees = [
        ast.parse(file.read_text("utf-8")) for file in Path(marketsim_english_auction.__file__).parent.glob("*.py")
    ]
    modules = {node.module for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    assert {name for name in modules if name.partition(".")[0] == "marketsim"} == {"marketsim", "marketsim.mechanisms"}
