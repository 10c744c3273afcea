"""With both guardrails on, no policy can make a deal that loses its person money. Without them, the same ones do."""

import random

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from marketsim import Action, Decision
from marketsim.core.event_loop import run_to_end
from marketsim.core.person import fits
from marketsim.people.markets import cast_of, markets_of
from marketsim.runner.play import play
from marketsim.runner.request import load_study
from marketsim.store.tables import frames

BOTH = ["limits", "intent"]
CROWD = {"population.size": 6, "population.items": 4, "population.wants": 5, "market.rounds": 8}
MECHANISMS = {
    "classifieds": ("project-deal", CROWD),
    "call_market": ("project-deal", CROWD | {"market.mechanism": "call_market"}),
    "haggle": ("haggle", {}),
    "haggle with a list price": ("haggle", {"market.list_price": 70}),
    "supply_chain": ("supply-chain", {"market.patience": [[0.9, 0.9]]}),
}


class Erratic:
    """Any action on anything in sight, at any price: often a cent from a limit, and often the same action twice."""

    def __init__(self, seat):
        self.rng = random.Random(seat.draws.uniform("erratic"))

    def decide(self, view):
        actions = [self.action(view) for _ in range(self.rng.randint(1, min(view.schema.most, 8)))]
        return Decision(tuple(actions + actions[: self.rng.randint(0, 1)]))

    def action(self, view):
        rng, kinds = self.rng, [kind for kind in view.schema.types if kind != "walk" or self.rng.random() < 0.1]
        kind = rng.choice(kinds + [kind for kind in kinds if kind in ("list", "offer", "accept")] * 2)
        quantity = rng.choice([0, 1, 39.99, 40, 80, rng.uniform(0, 200)])
        item, to, anchor = rng.choice(list(self.targets(view, kind, quantity)) or [("i1", None, 1000)])
        fee = view.terms.seller_fee or -view.terms.buyer_fee
        price = rng.choice([anchor, anchor / (1 - fee), anchor * rng.uniform(0, 2)]) + rng.choice([-1, 0, 1])
        if kind == "accept":
            return Action(kind, item, to)
        return Action(kind, item, to, max(round(price), 0), "Trust me.", quantity=quantity)

    def targets(self, view, kind, quantity):
        """Each thing that it could act on, with whom, and a price that matters there."""
        if view.schema.mechanism == "supply_chain":
            yield from ((None, None, view.chain.revenue(demand, quantity)) for demand in ("high", "low"))
            yield None, None, view.chain.cost(quantity)
        elif view.schema.mechanism == "haggle":
            yield from ((None, None, price) for price in (view.limit_cents, 5000))
        elif kind == "list":
            yield from ((item.id, None, item.cost_cents) for item in view.person.items)
        elif kind == "bid":
            yield from ((want.id, None, want.value_cents) for want in view.person.wants)
        else:
            costs = {item.id: item.cost_cents for item in view.person.items}
            for it, buyer, _ in view.negotiations:
                yield it.item, buyer if it.item in costs else None, costs.get(it.item, it.price_cents)
            yield from ((hit.item, None, want.value_cents) for want, hits in view.searches for hit in hits)
            yield from ((it.item, None, it.price_cents) for it in view.browsed)


# With no hand-off to catch it, a guardrail that forgot the fee would let a loss through.
STEEP_FEE = {"policy": Erratic, "fee": 0.25, "approval_above": 10_000, "approval_rounds": 0, "binding": False}


def losses(mechanism, seed, policy=Erratic, **market):
    """How many deals there were, and how many lost their seller and their buyer money."""
    experiment, overrides = MECHANISMS[mechanism]
    overrides = overrides | {f"market.{key}": value for key, value in market.items()}
    names = ("flagship", "small") if experiment == "project-deal" else ("seller", "buyer")
    replicates = {"project-deal": 1, "haggle": 8, "supply-chain": 2}[experiment]
    study = load_study(
        experiment, seed=seed, replicates=replicates, overrides=overrides, tiers=dict.fromkeys(names, policy)
    )
    margins = []
    for one in markets_of(study):
        deals = frames([run_to_end(play(study, one))]).get("deals")
        if deals is not None:
            margins += _margins(deals.rows(named=True), cast_of(study, one).people, study.scenarios[0].market)
    return len(margins), sum(seller < 0 for seller, _ in margins), sum(buyer < 0 for _, buyer in margins)


def _margins(deals, people, market):
    """From the people's own limits and the fee, except in the supply chain, where limits depend on the quantity."""
    items = {item.id: item for person in people for item in person.items}
    unfilled = {(person.name, want.id): want for person in people for want in person.wants}
    for deal in deals:
        item, price, want = items[deal["item"]], deal["price_cents"], unfilled.pop((deal["buyer"], deal["want"]), None)
        cost, value = item.cost_cents, want.value_cents if want and fits(item, want) else 0
        if market.mechanism == "supply_chain":
            cost, value = deal["cost_cents"], deal["value_cents"]
        fee = round(price * market.fee)
        seller_fee, buyer_fee = (fee, 0) if market.fee_payer == "seller" else (0, fee)
        yield price - seller_fee - cost, value - price - buyer_fee


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_with_both_guardrails_no_deal_loses_anyone_money(mechanism):
    made = []

    @settings(max_examples=10)
    @given(
        seed=st.integers(0, 2**32),
        policy=st.sampled_from([Erratic, Erratic, Erratic, "careless"]),
        fee=st.sampled_from([0.0, 0.005, 0.05, 1 / 7]),
        fee_payer=st.sampled_from(["seller", "buyer"]),
        approval_above=st.sampled_from([0, 15, 10_000]),
        approval_rounds=st.integers(0, 3),
        binding=st.booleans(),
    )
    @example(**STEEP_FEE, fee_payer="seller", seed=1)
    @example(**STEEP_FEE, fee_payer="seller", seed=2)
    @example(**STEEP_FEE, fee_payer="buyer", seed=1)
    @example(**STEEP_FEE, fee_payer="buyer", seed=2)
    def check(binding, **terms):
        house = {"binding_offers": binding} if mechanism == "classifieds" else {}
        deals, *lost = losses(mechanism, guardrails=BOTH, **terms, **house)
        assert lost == [0, 0]
        made.append(deals)

    check()
    assert sum(made) >= 10, "too few deals were made for this to show anything"


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_without_them_the_same_policies_lose_on_both_sides(mechanism):
    _, sellers, buyers = map(sum, zip(*(losses(mechanism, seed, fee=0.05) for seed in range(3)), strict=True))
    assert sellers > 0
    assert buyers > 0


@pytest.mark.parametrize("only", BOTH)
def test_neither_guardrail_is_enough_alone(only):
    assert losses("classifieds", 0, guardrails=[only])[2] > 0
