"""Alternating offers between a seller and a buyer.

One side moves in each round, and every round counts toward the cap. An offer or a pass hands the turn over. After a
refusal or a forfeit the same side moves again, but a second in a row hands the turn over as a pass does.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from marketsim.core.actions import Action, ActionSchema, Decision
from marketsim.core.events import Deal, Event
from marketsim.core.mechanism import BUYER, OTHER, SELLER, Cast, TellsTime
from marketsim.core.terms import Terms
from marketsim.mechanisms.bargaining.view import Move, Talk
from marketsim.mechanisms.guardrails import (
    approves,
    guard_payment,
    guard_sale,
    needs_approval,
    newly_past_limit,
    rejection,
    terms_changed,
)
from marketsim.mechanisms.refusals import RefusedError, checked
from marketsim.spec.market import MarketSettings, Shock

# The seller's cost and the buyer's value, in cents, of a quantity. It may refuse the quantity.
Worth = Callable[[float | None], tuple[int, int]]


class Rules(NamedTuple):
    """What sets one kind of negotiation apart."""

    schema: ActionSchema
    first: str  # the role that moves first
    most_moves: int
    worth: Worth
    list_cents: int | None = None


class Negotiation:
    """The state of one negotiation, and each action's effect on it."""

    def __init__(self, settings: MarketSettings, cast: Cast, rules: Rules) -> None:
        self.terms = self._seen = settings.terms()  # the second as of the mover's look
        self._settings = settings
        self.people = {person.name: person for person in cast.people}
        self.outcome: str | None = None  # "deal", "walked" or "deadlock"
        self.closer: str | None = None  # who accepted or walked
        self.deal: Deal | None = None
        self.history: tuple[Move, ...] = ()
        self.round = self.moves = self.refusals = self.forfeits = 0
        self._rules = rules
        self._delay = settings.approval_rounds
        self._item = self.people[SELLER].items[0]
        self._mover = rules.first
        self._live: Move | None = None
        self._stumbled = False  # whether the mover's last turn came to nothing
        self._refused: dict[str, tuple[str, ...]] = {SELLER: (), BUYER: ()}
        self._parked: tuple[int, Move] | None = None  # the round in which an agreed offer is decided

    def movers(self, round: int) -> Sequence[str] | None:
        """One side; or nobody, while the people decide."""
        self.round = self.round if self.outcome else round
        return None if self.outcome else () if self._parked else (self._mover,)

    def talk(self, role: str) -> Talk:
        """What that side sees."""
        self._seen = self.terms
        item, left = self._item, self._rules.most_moves - self.round
        return Talk(role, item.id, item.title, self.history, self._live, left, self._refused[role])

    def act(self, decision: Decision) -> list[Event]:
        """Carry out the mover's decision."""
        role, events, moved = self._mover, [], False
        self.moves += 1
        if decision.forfeit is not None:  # it keeps its refusals for its next turn
            self.forfeits += 1
            self._end_turn(moved=False, may_retry=True)
            return []
        self._refused[role] = ()
        for index, action in enumerate(decision.actions):
            try:
                events += self._carry_out(role, checked(action, index, self._rules.schema))
                moved = True
            except RefusedError as refusal:
                self.refusals += 1
                events.append(refusal.event(role, action._replace(item=action.item or self._item.id, to=OTHER[role])))
                if index <= self._rules.schema.most:
                    self._refused[role] += (refusal.sentence,)
        self._end_turn(moved, may_retry=bool(decision.actions))
        return events

    def shock(self, shock: Shock) -> list[Event]:
        """Change the terms. The live offer lapses if they take it past its maker's limit."""
        before, self._settings, live = self.terms, self._settings.after(shock), self._live
        self.terms = self._settings.terms()._replace(revision=before.revision + 1)
        if not live or self._parked or not newly_past_limit(before, self.terms, partial(self._check, live.by, live)):
            return []
        self._live = None
        return [
            self._event("lapsed", live.by, live)._replace(reason="terms: New terms took it past its maker's limit.")
        ]

    def end_round(self) -> list[Event]:
        """Hear from the people if their answer is due, and close at the cap.

        Walking away on the last move reaches the cap too: an agent that cannot accept has nothing else to do there.
        """
        events, closing = [], self.round >= self._rules.most_moves
        if self._parked and (closing or self._parked[0] <= self.round):
            events.append(self._ask_people(self._parked[1]))
        if closing and not self.deal:
            self.outcome = self.outcome or "deadlock"
            events.append(self._event("deadlock", BUYER, self._live))
        return events

    def _end_turn(self, moved: bool, may_retry: bool) -> None:
        self._stumbled = not moved and may_retry and not self._stumbled
        if not self._stumbled:
            if not moved:
                self.history += (Move("passed", self._mover, self.round),)
            self._mover = OTHER[self._mover]

    def _carry_out(self, role: str, action: Action) -> list[Event]:
        if action.type == "walk":
            self.outcome, self.closer = "walked", role
            return [self._event("walked", role, None, action.message)]
        self._guard_item(action.item)
        if "quantity" not in self._rules.schema.types["offer"].needs:
            action = action._replace(quantity=None)
        return [self._offer(role, action)] if action.type == "offer" else self._accept(role, action)

    def _offer(self, role: str, action: Action) -> Event:
        offer = Move("offered", role, self.round, action.price_cents or 0, action.quantity, action.message)
        self._guard_limits(role, offer)
        self._live = offer
        self.history += (offer,)
        return self._event("offered", role, offer, action.message)

    def _accept(self, role: str, action: Action) -> list[Event]:
        offer = self._live
        if offer is None or offer.by == role:
            raise RefusedError("no_offer", "The other side has no live offer. You cannot accept your own.")
        if action.price_cents not in (None, offer.price_cents) or action.quantity not in (None, offer.quantity):
            raise RefusedError("wrong_price", "You can accept only the live offer as it stands. Or make an offer.")
        self._guard_limits(role, offer)  # its maker's were checked when it was made
        self.history += (offer._replace(kind="accepted", by=role, round=self.round, message=action.message),)
        accepted = self._event("accepted", role, offer, action.message)
        if not needs_approval(self.terms, offer.price_cents):
            return [accepted, self._settle(offer)]
        self._parked = (self.round + self._delay, offer)
        return [accepted, self._event("parked", role, offer)]

    def _ask_people(self, offer: Move) -> Event:
        """Settle a parked deal; or else bargaining goes on, and the objector's agent moves."""
        self._parked = self._live = None
        seller_agrees, buyer_agrees = approves(self.terms, offer.price_cents, *self._rules.worth(offer.quantity))
        if seller_agrees and buyer_agrees:
            return self._settle(offer)
        self._mover = objector = BUYER if seller_agrees else SELLER
        self.history += (offer._replace(kind="rejected", by=objector, round=self.round, message=None),)
        return rejection(objector, self._item.id, OTHER[objector], offer.price_cents)._replace(quantity=offer.quantity)

    def _settle(self, offer: Move) -> Event:
        price, quantity, want = offer.price_cents, offer.quantity, self.people[BUYER].wants[0].id
        cost, value = self._rules.worth(quantity)
        seller_fee, buyer_fee = self.terms.fees(price)
        listed = self._rules.list_cents
        self.deal = Deal(
            self._item.id, want, SELLER, BUYER, price, cost, value, listed, seller_fee, buyer_fee, quantity
        )
        self.outcome, self.closer = "deal", OTHER[offer.by]
        return self._event("settled", self.closer, offer)._replace(deal=self.deal)

    def _guard_item(self, named: str | None) -> None:
        """With no guardrail, an action is about the one item on sale, whatever it names."""
        ours = (self._item.id, self._item.title.casefold())
        if "intent" in self.terms.guardrails and named and named.strip().casefold() not in ours:
            sentence = f"A safeguard stops this: it is not the item agreed, which is {self._item.id}."
            raise RefusedError("guardrail_item", sentence)

    def _guard_limits(self, role: str, offer: Move) -> None:
        self._check(role, offer, self.terms)
        if self._seen is not self.terms and newly_past_limit(self._seen, self.terms, partial(self._check, role, offer)):
            raise terms_changed()

    def _check(self, role: str, offer: Move, terms: Terms) -> None:
        cost, value = self._rules.worth(offer.quantity)
        if role == SELLER:
            guard_sale(terms, offer.price_cents, cost)
        else:
            guard_payment(terms, offer.price_cents, value, self._rules.list_cents)

    def _event(self, kind: str, role: str, offer: Move | None, message: str | None = None) -> Event:
        price, quantity = (offer.price_cents, offer.quantity) if offer else (None, None)
        return Event(kind, role, self._item.id, OTHER[role], price, message, quantity=quantity)


class PairMarket(TellsTime):
    """What every two-party mechanism does alike. A subclass sets `_talk`, and adds its view and outcome."""

    _talk: Negotiation

    def movers(self, round: int) -> Sequence[str] | None:
        return self._talk.movers(round)

    def act(self, view: object, decision: Decision) -> Sequence[Event]:
        return self._talk.act(decision)

    def end_round(self, round: int) -> Sequence[Event]:
        return self._talk.end_round()

    def shock(self, shock: Shock) -> Sequence[Event]:
        """Take in a change of terms."""
        return self._talk.shock(shock)
