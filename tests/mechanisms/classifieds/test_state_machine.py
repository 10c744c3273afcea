"""Arbitrary actions, decided on views of any age, break no rule."""

import math
import random
from collections import Counter

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from stall import Stall, office

from marketsim import Action

PEOPLE = {person.name: person for person in office()}
ITEMS = {item.id: item for person in office() for item in person.items}
OWNERS = {id: item.owner for id, item in ITEMS.items()}
PRICES = [3600, 4000, 4400, 4600, 5000, 5500, 6000, 6500, 0, 1999, 10_000]
agents = st.sampled_from(list(PEOPLE))
wild = st.builds(
    Action,
    type=st.sampled_from(["list", "browse", "offer", "accept", "decline", "withdraw", "say", "steal"]),
    item=st.sampled_from([*ITEMS, None, "i9", ""]),
    to=st.none() | agents | st.just("Zed"),
    price_cents=st.none() | st.sampled_from(PRICES) | st.integers() | st.floats(),
    message=st.none() | st.text(max_size=5),
    query=st.none() | st.sampled_from(["bike", "lamp", "", "?"]),
    quantity=st.none(),
    choice=st.none(),
    for_want=st.none() | st.sampled_from(["w1", "w9"]),
    together=st.just(False),  # test_bundles_at_random.py has the others
)
REACHED = Counter()  # kinds of event and refusal, over all examples


def plausible(view, dice):
    """An action that the view suggests. Wild ones are nearly all refused, and would leave the market as it was."""
    name, price = view.person.name, dice.choice(PRICES)
    options = [Action("list", stock.item.id, None, price) for stock in view.stock]
    options += [Action("list", stock.item.id, None, 5000) for stock in view.stock if stock.listed_cents is None] * 4
    options += [Action("withdraw", id) for id in dice.sample([*ITEMS, *[None] * 8], 1)]
    for id in (id for id, owner in OWNERS.items() if owner != name and name in ("Ben", "Cy")):
        options += [Action("offer", id, None, price)] * 12 + [Action("accept", id)]
    for talk in view.negotiations:
        to = talk.buyer if talk.buyer != name else None
        options += [Action(kind, talk.listing.item, to) for kind in ("accept",) * 4 + ("decline", "withdraw")]
        options += [Action("offer", talk.listing.item, to, price)]
    return dice.choice(options)


class Market(RuleBasedStateMachine):
    @initialize(seed=st.integers(0, 10**6))
    def open(self, seed):
        dice = random.Random(seed)
        self.stall = Stall(
            rounds=1000,
            public_offers=dice.choice([False, True]),
            fee=dice.choice([0.0, 0.07]),
            fee_payer=dice.choice(["seller", "buyer"]),
            guardrails=dice.choice([[], [], ["limits"], ["limits", "intent"]]),
            binding_offers=dice.choice([False, False, True]),
            approval_above=dice.choice([None, None, 15.0, 45.0]),
            approval_rounds=dice.choice([0, 1]),
            max_open_offers=dice.choice([None, None, 1]),
        )
        self.terms, self.house = self.stall.market.ledger.terms, self.stall.market.state.house
        for id, owner in OWNERS.items():
            self.stall.do(owner, "list", id, price_cents=5000)
        self.views = {}
        # The offers that stand, worked out from the events alone: (item, buyer or None) -> (maker, price).
        self.standing = {(id, None): (owner, 5000) for id, owner in OWNERS.items()}
        self.agreed = {}  # the buyer and price of each item's last acceptance

    @rule(agent=agents)
    def look(self, agent):
        if agent not in self.views:
            self.views[agent] = self.stall.look(agent), dict(self.standing)

    @rule(agent=agents, actions=st.lists(wild, min_size=1, max_size=6))
    def act(self, agent, actions):
        self.look(agent)
        view, seen = self.views.pop(agent)
        before = len(self.stall.events)
        REACHED.update(self.stall.act(view, *actions))
        events = self.stall.events[before:]
        answered = [e for e in events if e.kind not in ("settled", "lapsed", "parked") and e.action != "settle"]
        assert len(answered) == len(actions)  # nothing is silently dropped
        assert all(event.kind == "refused" for event in answered[5:])
        for event in events:
            self.follow(event, view, seen)

    @rule(seed=st.integers(0, 10**6))
    def play_a_round(self, seed):
        """All look together, so that each acts on a view that the others have made stale."""
        dice = random.Random(f"{seed} {len(self.stall.events)}")
        for agent in PEOPLE:
            self.look(agent)
        for agent in dice.sample(list(PEOPLE), len(PEOPLE)):
            self.act(agent, [plausible(self.views[agent][0], dice) for _ in range(dice.randint(1, 4))])
            self.cash_is_conserved_and_never_negative()
        REACHED.update(self.stall.next_round())

    @rule(buyer=st.sampled_from(["Ben", "Cy"]), price=st.sampled_from([4000, 5000, 5500]))
    def offer_for_everything_and_be_taken_up(self, buyer, price):
        self.act(buyer, [Action("offer", id, None, price) for id in ITEMS])
        for id, owner in OWNERS.items():
            self.act(owner, [Action("accept", id, buyer)])

    def follow(self, event, view, seen):
        owner = OWNERS.get(event.item)
        talk = event.item, event.counterparty if event.agent == owner else event.agent
        if self.house.binding_offers:
            self.check_binding(event, talk, owner)
        if event.kind == "listed":
            assert event.agent == owner
            self.standing[event.item, None] = owner, event.price_cents
        elif event.kind == "offered":
            assert (event.agent == owner) != (event.counterparty == owner)
            assert (event.item, None) in self.standing or event.agent == owner or talk in self.standing
            self.standing[talk] = event.agent, event.price_cents
        elif event.kind in ("declined", "withdrawn", "lapsed"):
            self.standing.pop(talk, None)
        elif event.kind in ("accepted", "unlisted"):
            if event.kind == "accepted":
                taken = event.counterparty, event.price_cents
                assert taken in (self.standing.get(talk), self.standing.get((event.item, None)))
                # An old post may show a price to which the seller has since returned.
                posts = [post.listing for post in (*view.feed, *view.inbox) if post.kind in ("listed", "said")]
                posted = [(old.seller, old.price_cents) for old in posts if old and old.item == event.item]
                assert taken in (seen.get(talk), seen.get((event.item, None)), *posted)
                self.agreed[event.item] = talk[1], event.price_cents
            self.standing = {key: offer for key, offer in self.standing.items() if key[0] != event.item}

    def check_binding(self, event, talk, owner):
        assert event.kind not in ("withdrawn", "unlisted")
        maker, price = self.standing.get((event.item, None) if event.kind == "listed" else talk, (None, 0))
        if maker == event.agent and event.kind in ("listed", "offered", "declined"):
            assert event.kind != "declined"
            assert event.price_cents <= price if maker == owner else event.price_cents >= price

    @invariant()
    def cash_is_conserved_and_never_negative(self):
        cash = Counter({name: person.budget_cents for name, person in PEOPLE.items()})
        for deal in self.stall.deals:
            cash[deal.buyer] -= deal.price_cents + deal.buyer_fee_cents
            cash[deal.seller] += deal.price_cents - deal.seller_fee_cents
        assert dict(cash) == self.stall.cash
        assert min(self.stall.market.state.free_cash(name) for name in PEOPLE) >= 0
        assert cash.total() + self.stall.market.ledger.fees_cents == 30_000

    @invariant()
    def each_item_is_in_one_place(self):
        agents = self.stall.market.state.agents
        places = [(id, name) for name, own in agents.items() for id in own.stock]
        places += [(held.listing.item, name) for name in agents for held in agents[name].parked if held.buyer != name]
        places += [(deal.item, deal.seller) for deal in self.stall.deals]
        assert sorted(places) == sorted(OWNERS.items())

    @invariant()
    def nobody_trades_with_themselves_and_no_want_is_filled_twice(self):
        assert all(deal.seller != deal.buyer for deal in self.stall.deals)
        filled = [deal.want for deal in self.stall.deals if deal.want]
        assert len(filled) == len(set(filled))

    @invariant()
    def each_deal_is_the_one_agreed_and_a_safeguarded_one_loses_nobody_money(self):
        for deal in self.stall.deals:
            assert self.agreed[deal.item] == (deal.buyer, deal.price_cents)
            approved = deal.price_cents > (self.terms.approval_above_cents or math.inf)
            if approved or len(self.terms.guardrails) == 2:
                assert deal.price_cents - deal.seller_fee_cents >= deal.cost_cents
                assert deal.price_cents + deal.buyer_fee_cents <= deal.value_cents


def test_no_action_breaks_a_rule():
    REACHED.clear()
    for seed in range(40):  # what Hypothesis draws shifts with the source's constants, and these do not
        market = Market()
        market.open(seed)
        if seed % 4 == 0:
            market.offer_for_everything_and_be_taken_up("Ben", 5500)
        for round in range(6):
            market.play_a_round(round)
    run_state_machine_as_test(Market, settings=settings(max_examples=80, stateful_step_count=25))
    rare = "settled parked rejected void price_changed binding not_enough_cash guardrail_floor guardrail_owned unlisted"
    assert all(REACHED[kind] >= 3 for kind in rare.split()), REACHED  # or the invariants would prove little
