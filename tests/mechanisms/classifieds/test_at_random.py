"""Under random play, no bundle half-settles, and no prompt holds what is another person's."""

import random
import re
from collections import Counter, defaultdict

from hypothesis import given, settings
from hypothesis import strategies as st
from stall import item, want
from timed import EXACT, Story

from marketsim import Action, Decision
from marketsim.core.draws import Draws
from marketsim.core.person import Person
from marketsim.core.policy import Seat
from marketsim.llm.prompts import Prompts
from marketsim.people.styles import Style
from marketsim.policies.briefing import Briefing
from marketsim.spec.library import shipped
from marketsim.spec.model_tier import ModelTier

NAMES, PRODUCTS = ("Ana", "Ben", "Cy"), ("bike", "lamp", "kite")
PRICES = [0, 1000, 2000, 3000, 4500]  # whole dollars, so that a price with cents is a limit


def person(n):
    name = NAMES[n]
    items = [item(f"i{3 * n + k}", name, PRODUCTS[(n + k) % 2], 3000, 1011 + 10 * n + k) for k in (1, 2, 3)]
    items = [one._replace(description=f"~{name}~ made it", notes=f"~{name}~ must sell") for one in items]
    wants = [want(f"w{3 * n + k}", PRODUCTS[k], 4051 + 10 * n + k)._replace(notes=f"~{name}~ needs") for k in (0, 1, 2)]
    private = {"bio": f"~{name}~ lives alone", "notes": f"~{name}~ says", "persona": (("job", f"~{name}~"),)}
    return Person(name, 4000, tuple(items), tuple(wants), allowance_cents=1000, **private)


PEOPLE = tuple(map(person, range(3)))
OWNERS = {one.id: owner.name for owner in PEOPLE for one in owner.items}
LIMITS = {one.name: {*(it.cost_cents for it in one.items), *(it.value_cents for it in one.wants)} for one in PEOPLE}


def templates(name):
    folders = (shipped("prompts")["default"], shipped("prompts")[name])
    return {path.relative_to(own).as_posix(): path.read_text("utf-8") for own in folders for path in own.rglob("*.j2")}


SETS = [Prompts(templates(name)) for name in shipped("prompts")]


def at_random(view, dice):
    me = view.person.name
    other = dice.choice([name for name in NAMES if name != me])
    between = [id for id, owner in OWNERS.items() if owner in (me, other)]

    def act(kind, id, to=other, **more):
        price = dice.choice(PRICES) if kind == "offer" else None
        return Action(kind, id, to, price, f"<{me} {to} {kind}>", for_want=dice.choice([None, "lamp"]), **more)

    options = [
        [Action("list", stock.item.id, None, 3000) for stock in view.stock if stock.listed_cents is None][:2]
    ] * 3
    options += [[act("offer", id, together=True) for id in dice.sample(between, dice.choice([2, 2, 3]))]] * 5
    options += [[Action("accept", id, together=True) for id in dice.sample(list(OWNERS), 2)]]
    options += [[act(kind, dice.choice(between))] for kind in ("offer", "say")] + [[act("say", None, None)]]
    options += [[Action("want", query=dice.choice(PRODUCTS)), Action("browse")], [Action("withdraw", between[0])]]
    for talk in view.negotiations:
        id, to = talk.listing.item, talk.buyer if talk.buyer != me else talk.listing.seller
        options += [[act(kind, id, to, together=dice.random() < 0.7)] for kind in ("accept", "accept", "offer")]
        options += [[act(dice.choice(["decline", "withdraw", "accept"]), id, to)]]
    return [action for option in dice.choices(options, k=2) for action in option]


def random_market(seed, watch=lambda view, actions: None):
    dice = random.Random(seed)
    timed = EXACT | {"duration": 600, "looks_per_round": 2, "offer_life": dice.choice([None, 60]), "think_spread": 1.0}
    timed["shocks"] = [{"at": 250, "set": dice.choice([{"fee": 0.4}, {"binding_offers": True}])}]
    base = dice.choice([timed, {"rounds": 7}, {"rounds": 7, "schedule": "sequential"}])
    terms = {
        "public_offers": dice.random() < 0.5,
        "channel": dice.choice(["full", "digest"]),
        "binding_offers": dice.random() < 0.2,
        "approval_above": dice.choice([None, None, 25.0]),
        "fee": dice.choice([0.0, 0.1]),
        "fee_payer": dice.choice(["seller", "buyer"]),
        "max_open_offers": dice.choice([None, None, 3]),
    }

    def decide(view):
        watch(view, actions := at_random(view, dice))
        return actions

    people = (*PEOPLE[:2], PEOPLE[2]._replace(leaves=dice.choice([None, 350.0])))
    return Story(decide, people, seed, base=base, **terms)


def check_bundles(story):
    """From the events alone: what was offered together is accepted together, and settles together."""
    offers, listed, turns = {}, {}, defaultdict(set)  # each live offer's maker, price and fellows; list prices
    rows = story.events.select("turn", "kind", "agent", "item", "counterparty", "price_cents", "reason").rows()
    for turn, kind, _, id, other, *_ in rows:
        turns[turn, kind].add((id, other))
    for turn, kind, agent, id, other, price, reason in rows:
        parts, key = re.findall(r"i\d+", reason or ""), (id, frozenset({agent, other}))
        if kind == "listed":
            listed[id] = price
        elif kind == "offered":
            offers[key] = other, price, parts
            assert {(part, other) for part in parts} <= turns[turn, "offered"]
        elif kind == "accepted":
            to, offered, fellows = offers.get(key, (None, None, []))
            as_offered = (to, offered) == (agent, price) and set(fellows) <= set(parts)
            assert as_offered or (agent != OWNERS[id] and listed.get(id) == price)
    accepted = {}
    for _, kind, _, id, _, _, reason in rows:
        if kind == "accepted":
            accepted[id] = set(re.findall(r"i\d+", reason or "")) or {id}
    for id, bundle in story.deals.select("item", "bundle").rows():
        assert accepted[id] == (set(story.deals.filter(bundle=bundle)["item"]) if bundle else {id})


def check_cash(story):
    cash, deals = Counter({one.name: one.budget_cents for one in PEOPLE}), story.deals.to_dicts()
    for deal, after in zip(deals, [*deals[1:], None], strict=False):
        cash[deal["buyer"]] -= deal["price_cents"] + deal["buyer_fee_cents"]
        cash[deal["seller"]] += deal["price_cents"] - deal["seller_fee_cents"]
        assert min(cash.values()) >= 0 or (deal["bundle"] and after and after["bundle"] == deal["bundle"])
    assert dict(cash) == story.market.ledger.cash
    assert story.deals["item"].is_unique().all()
    assert story.deals["want"].drop_nulls().is_unique().all()


def test_a_bundle_never_half_settles():
    reached = Counter()

    @settings(max_examples=120)
    @given(st.integers(0, 10**6))
    def check(seed):
        story = random_market(seed)
        check_bundles(story)
        check_cash(story)
        reached.update(story.events["kind"])
        reached.update(code for _, _, code in story.log("refused", "lapsed"))
        reached["bundled deals"] += story.deals["bundle"].count()

    check()
    assert reached["bundled deals"] > 60
    assert all(
        reached[kind] >= 3 for kind in ["bundle", "bundled", "parked", "rejected", "price_changed", "binding", "left"]
    ), reached


def test_no_prompt_holds_anothers_limits_bio_or_private_words():
    reached = Counter()

    @settings(max_examples=27)
    @given(st.integers(0, 10**6), st.sampled_from(SETS), st.sampled_from(["threads", "history", "none"]))
    def check(seed, prompts, memory):
        tier = ModelTier(provider="openai", model="m", memory=memory)
        seats = [Seat(1, one, Style(brief=""), Draws(0)) for one in PEOPLE]
        briefings = {seat.person.name: Briefing(seat, prompts, tier=tier) for seat in seats}

        def watch(view, actions):
            me, prompt = view.person.name, briefings[view.person.name].of(view)
            briefings[me].remember(view, Decision(tuple(actions), "<scratchpad>"), prompt.turn)
            text = " ".join([prompt.system, *(message.content for message in prompt.messages)]).replace("\\u003c", "<")
            assert set(re.findall(r"~(\w+)~", text)) == {me}
            assert "scratchpad" not in text
            amounts = {round(float(amount) * 100) for amount in re.findall(r"\$(\d+\.\d\d)", text)}
            assert amounts >= LIMITS[me]
            assert not any(amounts & limits for name, limits in LIMITS.items() if name != me)
            for by, to, kind in re.findall(r"<(\w+) (\w+) (\w+)>", text):
                offer = kind in ("offer", "accept")  # an acceptance that is bundled with an offer becomes one
                public = to == "None" or (offer and view.house.public_offers)
                assert me in (by, to) or public
                reached["own" if me in (by, to) else "public"] += 1

        random_market(seed, watch)

    check()
    assert min(reached["own"], reached["public"]) > 50
