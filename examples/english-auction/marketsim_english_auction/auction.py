"""The rules. All lots are open at once, and the house bids for each agent up to the maximum that it names.

After a round with no new lot or bid, each lot that has a bid is sold. If none has, the market closes.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from marketsim.mechanisms import (
    Action,
    Cast,
    Decision,
    Draws,
    Event,
    Item,
    Ledger,
    Outcome,
    Refusal,
    RefusedError,
    TellsTime,
    Want,
    cents,
    checked,
    fits,
    guard_payment,
    guard_purchase,
    guard_sale,
    want_filled_by,
)
from marketsim_english_auction.settings import AuctionSettings
from marketsim_english_auction.view import SCHEMA, AuctionView, PublicLot


@dataclass
class Lot:
    """An item on sale."""

    item: Item
    price_cents: int  # what the leader would pay now
    leader: str | None = None
    maximum_cents: int = 0  # the leader's, which nobody else sees
    want: Want | None = None  # the leader's want that it would fill

    def lost_by(self, bidder: str) -> Event:
        """The event that ends a bid. With a kind that marketsim knows, the report can tell its story."""
        return Event("lapsed", bidder, self.item.id, self.item.owner, self.price_cents, reason="outbid: Another leads.")


class EnglishAuction(TellsTime):
    """One market."""

    Settings = AuctionSettings
    schema = SCHEMA

    def __init__(self, settings: AuctionSettings, cast: Cast, draws: Draws) -> None:
        self._settings, self._draws = settings, draws
        self._increment, self._reserve = cents(settings.increment), cents(settings.reserve)
        self._ledger = Ledger(cast.people, settings.terms())
        self._lots: dict[str, Lot] = {}  # those that are open, by item
        self._by_product: dict[str, dict[str, Lot]] = defaultdict(dict)
        self._led: dict[str, dict[str, Lot]] = defaultdict(dict)  # by their leader
        self._refusals: dict[str, tuple[Refusal, ...]] = {}  # of each agent whose last turn went wrong
        self._quiet, self._closed = True, False

    def movers(self, round: int) -> Sequence[str] | None:
        if self._closed:
            return None
        bidding = round > 1  # the first round opens with nothing to bid on
        wants = self._ledger.open_wants
        return [name for name in self._ledger.people if self._unlisted(name) or (bidding and wants[name])]

    def view(self, agent: str, turn: int, round: int) -> AuctionView:
        return AuctionView(
            turn=turn,
            round=round,
            now=self.now,
            person=self._ledger.people[agent],
            schema=SCHEMA,
            terms=self._ledger.terms,
            increment_cents=self._increment,
            reserve_cents=self._reserve,
            cash_cents=self._free_cash(agent),
            unlisted=self._unlisted(agent),
            leading=tuple((self._public(lot), lot.maximum_cents) for lot in self._led[agent].values()),
            searches=tuple((want, self._search(agent, want)) for want in self._spare_wants(agent)),
            refusals=self._refusals.get(agent, ()),
        )

    def act(self, view: AuctionView, decision: Decision) -> Sequence[Event]:
        agent, events, refusals = view.person.name, [], []
        for index, given in enumerate(decision.actions):
            try:
                action = checked(given, index, SCHEMA)
                events += self._list(agent, action) if action.type == "list" else self._bid(agent, action)
                self._quiet = False
            except RefusedError as refusal:
                events.append(refusal.event(agent, given))
                refusals.append(refusal.told(given))
        had_second_try = self._refusals.pop(agent, None) is not None
        if refusals or decision.forfeit is not None:  # neither is a pass, so the hammer waits for one more try
            self._refusals[agent] = tuple(refusals[: SCHEMA.most + 1])
            self._quiet = self._quiet and had_second_try
        return events

    def end_round(self, round: int) -> Sequence[Event]:
        quiet, self._quiet = self._quiet, True
        if not quiet and round < self._settings.rounds:
            return ()
        # A lot that was bid on for no want goes last, so that it cannot fill a want that another lot is for.
        won = sorted((lot for lot in self._lots.values() if lot.leader), key=lambda lot: lot.want is None)
        self._closed = not won or round == self._settings.rounds
        return [self._sell(lot) for lot in won]

    def outcome(self) -> Outcome:
        return self._ledger.outcome()

    def _list(self, agent: str, action: Action) -> list[Event]:
        item = self._item(action)
        if item.owner != agent:
            raise RefusedError("not_yours", "That item is not yours.")
        if item.id in self._lots or item.id in self._ledger.buyers:
            raise RefusedError("already_listed", "An item is listed once, and its opening price cannot change.")
        opening = max(action.price_cents, self._reserve)
        guard_sale(self._ledger.terms, opening, item.cost_cents)
        self._lots[item.id] = self._by_product[item.product][item.id] = Lot(item, opening)
        return [Event("listed", agent, item.id, None, opening, action.message)]

    def _bid(self, agent: str, action: Action) -> list[Event]:
        lot, bid = self._lots.get(self._item(action).id), action.price_cents
        if lot is None:
            raise RefusedError("not_on_sale", "That item is not on sale.")
        want = self._check_bid(agent, lot, bid)
        events = [Event("bid", agent, lot.item.id, lot.item.owner, bid, action.message)]
        if lot.leader not in (None, agent):
            lower, higher = sorted((bid, lot.maximum_cents))
            lot.price_cents = min(lower + self._increment, higher)
            if bid <= lot.maximum_cents:  # of two equal bids, the earlier wins
                return [*events, lot.lost_by(agent)]
            events.append(lot.lost_by(lot.leader))
            del self._led[lot.leader][lot.item.id]
        lot.leader, lot.maximum_cents, lot.want = agent, bid, want
        self._led[agent][lot.item.id] = lot
        return events

    def _check_bid(self, agent: str, lot: Lot, bid: int) -> Want | None:
        """Refuse a bid that breaks a rule or a guardrail, or else return the want that it is for."""
        ledger = self._ledger
        if lot.item.owner == agent:
            raise RefusedError("own_item", "You cannot bid on your own item.")
        if lot.leader == agent and bid <= lot.maximum_cents:
            raise RefusedError("too_low", "You lead this lot, and can only raise your maximum.")
        if lot.leader != agent and bid < self._least_bid(lot):
            raise RefusedError("too_low", "That is below the least bid, which may have risen since you looked.")
        if ledger.outlay(bid) > self._free_cash(agent, but=lot):
            raise RefusedError("no_cash", "Your cash does not cover this and the other lots that you lead.")
        spare = self._spare_wants(agent, but=lot)
        guard_purchase(ledger.terms, ledger.people[agent], spare, lot.item, bid, None)
        want = want_filled_by(lot.item, spare)
        for other in () if want else ledger.open_wants[agent]:  # it would fill one if that one's own lot were lost
            if fits(lot.item, other):
                guard_payment(ledger.terms, bid, other.value_cents, None)
        return want

    def _sell(self, lot: Lot) -> Event:
        item, buyer = lot.item, lot.leader
        del self._lots[item.id], self._by_product[item.product][item.id], self._led[buyer][item.id]
        deal = self._ledger.settle(item, buyer, lot.price_cents, None, lot.want)
        return Event("settled", buyer, item.id, item.owner, lot.price_cents, deal=deal)

    def _item(self, action: Action) -> Item:
        if (item := self._ledger.items.get(action.item.strip().lower())) is None:
            raise RefusedError("unknown_item", "No item has that id.")
        return item

    def _unlisted(self, agent: str) -> tuple[Item, ...]:
        items = self._ledger.people[agent].items
        return tuple(item for item in items if item.id not in self._lots and item.id not in self._ledger.buyers)

    def _free_cash(self, agent: str, but: Lot | None = None) -> int:
        held = sum(self._ledger.outlay(lot.maximum_cents) for lot in self._led[agent].values() if lot is not but)
        return self._ledger.cash[agent] - held

    def _spare_wants(self, agent: str, but: Lot | None = None) -> list[Want]:
        covered = [lot.want for lot in self._led[agent].values() if lot is not but]
        return [want for want in self._ledger.open_wants[agent] if want not in covered]

    def _search(self, agent: str, want: Want) -> tuple[PublicLot, ...]:
        """The cheapest lots, with those that suit the want first. Each agent has its own order among equals."""
        lots = [lot for product in want.products for lot in self._by_product[product].values()]
        others = [lot for lot in lots if agent not in (lot.item.owner, lot.leader)]
        others = self._draws.shuffled(f"lots {agent}", others, lambda lot: lot.item.id)
        others.sort(key=lambda lot: (not fits(lot.item, want), self._least_bid(lot)))
        return tuple(map(self._public, others[: self._settings.lots_per_want]))

    def _least_bid(self, lot: Lot) -> int:
        return lot.price_cents + (self._increment if lot.leader else 0)

    def _public(self, lot: Lot) -> PublicLot:
        item = lot.item
        return PublicLot(
            item.id, item.product, item.title, item.brand, item.condition, lot.price_cents, self._least_bid(lot)
        )
