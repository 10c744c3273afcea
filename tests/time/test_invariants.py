"""Random actions, stays, speeds, lives and shocks break no rule of time."""

import math
import random
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st
from stall import office
from timed import Story, staying

from marketsim import Action

NAMES = [person.name for person in office()]
OWNERS = {item.id: item.owner for person in office() for item in person.items}
PRICES = [2000, 3600, 4400, 5000, 5500, 6000, 9500]


def at_random(view, dice):
    name, price = view.person.name, dice.choice(PRICES)
    options = [Action("list", stock.item.id, None, price) for stock in view.stock if stock.listed_cents is None] * 4
    options += [Action("list", stock.item.id, dice.choice([None, *NAMES]), price) for stock in view.stock[:1]]
    options += [Action("wait", until=dice.choice([None, view.now + 70])), Action("browse")]
    options += [Action(kind, dice.choice([*OWNERS]), dice.choice(NAMES), price, "Hi") for kind in ("say", "offer")]
    for hit in (hit for search in view.searches for hit in search.hits):
        options += [Action("offer", hit.item, None, price)] * 4 + [Action("accept", hit.item)]
    for talk in view.negotiations:
        to = talk.buyer if talk.buyer != name else None
        options += [Action(kind, talk.listing.item, to) for kind in ("accept", "accept", "decline", "withdraw")]
    return dice.choices(options, k=dice.randint(0, 3))


def random_market(dice):
    starts = {name: dice.choice([0, 0, 100, dice.uniform(0, 600)]) for name in NAMES}
    people = staying(**{name: (at, at + dice.choice([100, 300, 555.5, 2000])) for name, at in starts.items()})
    effects = [
        {"notice": "Hear ye"},
        {"set": {"fee": 0.6, "fee_payer": "buyer"}},
        {"swap": {"Ben": "Cy", "Ana": "Ben"}},
    ]
    effects += [{"set": {"binding_offers": True}}, {"set": {"approval_above": 1.0}}]
    terms = {
        "think_time": {name: dice.choice([0, 5, 20, 60]) for name in NAMES},
        "think_spread": dice.choice([0.0, 1.0]),
        "listing_life": dice.choice([None, 40, 200]),
        "offer_life": dice.choice([None, 10, 50]),
        "approval_above": dice.choice([None, 30.0]),
        "approval_delay": dice.choice([None, 0, 30, 5000]),
        "fee": dice.choice([0.0, 0.07]),
        "binding_offers": dice.random() < 0.2,
        "looks_per_round": dice.choice([1, 4]),
        "shocks": [{"at": dice.choice([0, 100, 333.3])} | effect for effect in dice.sample(effects, 2)],
    }
    story = Story(lambda view: at_random(view, dice), people, dice.random(), **terms)
    return story, {one.name: one.stay(1000) for one in people}, terms


def check_presence(story, stays, terms):
    for agent, looked, acted in story.turns.select("agent", "looked", "acted").rows():
        assert stays[agent][0] <= looked <= acted < stays[agent][1]
    for time, kind, *names in story.events.select("time", "kind", "agent", "counterparty").rows():
        for name in filter(None, names[: 1 if kind == "refused" else 2]):
            assert stays[name][0] <= time <= stays[name][1]
    assert story.events["time"].is_sorted()
    for name in NAMES:
        own, views = story.turns.filter(agent=name), story.seen_by(name)
        assert len(views) == own.height  # no decision is asked for and then dropped
        assert (own["looked"][1:] >= own["acted"][:-1]).all()
        assert max(Counter(view.round for view in views).values(), default=0) <= terms["looks_per_round"] + 2


def check_expiry(story, terms):
    ends = {}  # from the events alone: (item, buyer or None) -> (price, when it expires)
    columns = ("time", "kind", "agent", "item", "counterparty", "price_cents")
    for time, kind, agent, item, other, price in story.events.select(columns).rows():
        talk = item, other if agent == OWNERS.get(item) else agent
        if kind == "listed":
            ends[item, None] = price, time + (terms["listing_life"] or math.inf)
        elif kind == "unlisted":  # which ends its negotiations too
            assert time <= ends[item, None][1]
            ends = {key: offer for key, offer in ends.items() if key[0] != item}
        elif kind == "offered":
            ends[talk] = price, time + (terms["offer_life"] or math.inf)
        elif kind == "accepted":
            assert time <= ends.get((item, None), (0, math.inf))[1]
            taken = [ends.get(talk), ends.get((item, None)) if agent != OWNERS[item] else None]
            assert any(offer and offer[0] == price and time <= offer[1] for offer in taken)


def check_conservation(story):
    cash, fees = Counter({one.name: one.budget_cents for one in office()}), 0
    for deal in story.deals.iter_rows(named=True):
        cash[deal["buyer"]] -= deal["price_cents"] + deal["buyer_fee_cents"]
        cash[deal["seller"]] += deal["price_cents"] - deal["seller_fee_cents"]
        fees += deal["buyer_fee_cents"] + deal["seller_fee_cents"]
        assert min(cash.values()) >= 0
    assert (dict(cash), fees) == (story.market.ledger.cash, story.market.ledger.fees_cents)
    unsold = [item for own in story.market.state.agents.values() for item in own.stock]
    assert sorted([*unsold, *story.deals["item"]]) == sorted(OWNERS)
    assert (story.deals["value_cents"] - story.deals["cost_cents"]).sum() <= story.first_best


def test_nothing_happens_to_the_absent_nothing_expired_is_accepted_and_all_is_conserved():
    reached = Counter()

    @settings(max_examples=150)
    @given(st.integers(0, 10**6))
    def check(seed):
        story, stays, terms = random_market(random.Random(seed))
        check_presence(story, stays, terms)
        check_expiry(story, terms)
        check_conservation(story)
        reached.update(story.events["kind"])
        reached.update(code for _, _, code in story.log("refused", "lapsed", "unlisted"))

    check()
    rare = "settled parked rejected waited expired left absent not_listed price_changed not_enough_cash"
    assert all(reached[kind] >= 3 for kind in rare.split()), reached  # or the checks would prove little
