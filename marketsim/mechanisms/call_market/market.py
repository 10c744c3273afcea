"""The call market's settings and rules. clearing.py chooses the deals."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from marketsim.core.actions import Action, Decision
from marketsim.core.draws import Draws
from marketsim.core.events import Event
from marketsim.core.mechanism import Cast, Outcome, TellsTime
from marketsim.core.person import Item, Want, fits
from marketsim.core.terms import Terms
from marketsim.mechanisms.call_market.clearing import Clearing, Pair
from marketsim.mechanisms.call_market.view import SCHEMA, CallView
from marketsim.mechanisms.classifieds.settings import ClassifiedsSettings
from marketsim.mechanisms.guardrails import (
    approves,
    guard_payment,
    guard_sale,
    needs_approval,
    newly_past_limit,
    rejection,
    terms_changed,
)
from marketsim.mechanisms.ledger import Ledger
from marketsim.mechanisms.refusals import Refusal, RefusedError, checked
from marketsim.spec.market import MarketSettings, Shock


class CallSettings(ClassifiedsSettings):
    """It has the keys of the classifieds, which its released runs froze. `idle` says that they do nothing."""

    CHANGEABLE = MarketSettings.CHANGEABLE

    @property
    def continuous(self) -> bool:
        return False

    def idle(self) -> dict[str, str]:
        keys = set(ClassifiedsSettings.model_fields) - set(MarketSettings.model_fields)
        timing = ("rounds", "schedule", "think_seconds", "think_spread", "think_time", "approval_rounds")
        idle = super().idle() | dict.fromkeys([*keys, *timing], "a call market takes sealed orders and clears once")
        if "limits" not in self.guardrails:
            idle["guardrails"] = "every bid in a call market is for a want, so only 'limits' has anything to refuse"
        return idle


class CallMarket(TellsTime):
    """Takes orders once, gives one more turn to an agent that was refused or forfeited, and clears."""

    Settings = CallSettings
    schema = SCHEMA

    def __init__(self, settings: ClassifiedsSettings, cast: Cast, draws: Draws) -> None:
        self._ledger = Ledger(cast.people, settings.terms()._replace(rounds=2))
        self._settings = settings
        self._asks: dict[str, int] = {}  # by item
        self._bids: dict[tuple[str, Want], int] = {}  # by buyer and want
        self._refusals: dict[str, tuple[Refusal, ...]] = {}  # of each agent that gets a second turn
        self._cleared = False

    def movers(self, round: int) -> Sequence[str] | None:
        if self._cleared:
            return None
        if round > 1:
            return [name for name in self._ledger.people if name in self._refusals]
        return [name for name, person in self._ledger.people.items() if person.items or person.wants]

    def view(self, agent: str, turn: int, round: int) -> CallView:
        person = self._ledger.people[agent]
        schema = SCHEMA._replace(most=len(person.items) + len(person.wants))
        return CallView(turn, round, person, schema, self._ledger.terms, self._refusals.get(agent, ()), self.now)

    def act(self, view: CallView, decision: Decision) -> Sequence[Event]:
        agent, events = view.person.name, []
        if decision.forfeit is not None:  # or one unreadable reply would keep its person out of the whole market
            self._refusals.setdefault(agent, ())
        for index, action in enumerate(decision.actions):
            try:
                events.append(self._order(agent, checked(action, index, view.schema), view.terms))
            except RefusedError as refusal:
                events.append(refusal.event(agent, action))
                if index <= view.schema.most:
                    self._refusals[agent] = (*self._refusals.get(agent, ()), refusal.told(action))
        return events

    def shock(self, shock: Shock) -> Sequence[Event]:
        """Change the terms. An order that they take past its limit is refused, so its agent gets the second turn."""
        ledger, before, self._settings = self._ledger, self._ledger.terms, self._settings.after(shock)
        ledger.terms = self._settings.terms()._replace(rounds=2, revision=before.revision + 1)
        orders = [(ledger.items[item].owner, Action("list", item, None, ask)) for item, ask in self._asks.items()]
        orders += [(buyer, Action("bid", want.id, None, bid)) for (buyer, want), bid in self._bids.items()]
        self._asks, self._bids, events = {}, {}, []
        for agent, action in orders:
            try:
                self._order(agent, action, before)
            except RefusedError as refusal:
                events.append(refusal.event(agent, action))
                self._refusals[agent] = (*self._refusals.get(agent, ()), refusal.told(action))
        return events

    def _guard(self, seen: Terms, check: Callable[[Terms], None]) -> None:
        check(terms := self._ledger.terms)
        if seen is not terms and newly_past_limit(seen, terms, check):
            raise terms_changed()

    def _order(self, agent: str, action: Action, seen: Terms) -> Event:
        person, price = self._ledger.people[agent], action.price_cents or 0
        named = (action.item or "").strip().lower()
        if action.type == "list":
            item = next((item for item in person.items if item.id == named), None)
            if item is None:
                raise RefusedError("unknown_item", "None of your items has that id.")
            self._guard(seen, lambda terms: guard_sale(terms, price, item.cost_cents))
            self._asks[item.id] = price
            return Event("listed", agent, item.id, None, price, action.message)
        want = next((want for want in person.wants if want.id == named), None)
        if want is None:
            raise RefusedError("unknown_item", "None of your wants has that id.")
        self._guard(seen, lambda terms: guard_payment(terms, price, want.value_cents, None))
        self._bids[agent, want] = price
        return Event("bid", agent, want.id, None, price, action.message)

    def end_round(self, round: int) -> Sequence[Event]:
        if round == 1 and self._refusals:
            return ()
        self._cleared = True
        clearing = Clearing(self._ledger.cash, self._ledger.terms, lambda pair: self._objector(pair) is None)
        return [event for pair in clearing.deals(list(self._crossing())) for event in self._settle(pair)]

    def outcome(self) -> Outcome:
        return self._ledger.outcome()

    def _crossing(self) -> Iterator[Pair]:
        asks: dict[str, list[tuple[Item, int]]] = defaultdict(list)
        for item in self._ledger.items.values():  # in the people's order, so that who sent orders first changes nothing
            if item.id in self._asks:
                asks[item.product].append((item, self._asks[item.id]))
        for buyer, person in self._ledger.people.items():
            for want in person.wants:
                bid = self._bids.get((buyer, want), -1)
                for item, ask in (entry for product in want.products for entry in asks[product]):
                    if bid >= ask and item.owner != buyer and fits(item, want):
                        yield Pair(item, buyer, want, (bid + ask) // 2, bid - ask)

    def _objector(self, pair: Pair) -> str | None:
        """Who, if anyone, is asked to approve this deal and will not."""
        terms = self._ledger.terms
        if not needs_approval(terms, pair.price_cents):
            return None
        seller, buyer = approves(terms, pair.price_cents, pair.item.cost_cents, pair.want.value_cents)
        return pair.item.owner if not seller else pair.buyer if not buyer else None

    def _settle(self, pair: Pair) -> Iterator[Event]:
        item, buyer, want, price, _ = pair
        if needs_approval(self._ledger.terms, price):
            yield Event("parked", buyer, item.id, item.owner, price)
        if objector := self._objector(pair):
            yield rejection(objector, item.id, buyer if objector == item.owner else item.owner, price)
        else:
            deal = self._ledger.settle(item, buyer, price, None, want)
            yield Event("settled", buyer, item.id, item.owner, price, deal=deal)
