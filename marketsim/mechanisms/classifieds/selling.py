"""A scripted agent's selling in the classifieds."""

import math
from collections.abc import Iterator
from statistics import fmean

from marketsim.core.actions import Action
from marketsim.core.person import Item
from marketsim.core.policy import Seat
from marketsim.mechanisms.classifieds.talks import history, refused, unanswered
from marketsim.mechanisms.classifieds.view import ClassifiedsView, Negotiation, Stock
from marketsim.policies.phrases import Voice
from marketsim.policies.tactics import Stance, bargainer
from marketsim.spec.scripted_tier import ScriptedTier

_LISTINGS_PER_TURN = 3


class Seller:
    """Lists items, marks down those that do not sell, and answers offers."""

    def __init__(self, tier: ScriptedTier, seat: Seat, voice: Voice) -> None:
        self._tier = tier
        self._draws = seat.draws
        self._voice = voice
        self._items = {item.id: item for item in seat.person.items}
        self._bargainer = bargainer(tier, tier.seller, seat)
        self._pace = 1.0 if "in_a_hurry" in seat.person.quirks else tier.pace
        self._listed: dict[str, int] = {}  # the round in which it listed each item that it has not yet marked down
        self._priced: dict[str, float] = {}  # the share of its stay at which it last priced each item

    def take_over(self, other: "Seller") -> None:
        """Remember when the other priced each item."""
        self._listed, self._priced = other._listed, other._priced

    def answers(self, view: ClassifiedsView) -> Iterator[Action]:
        """Answer each buyer, the highest first. Accepting one ends the others' talks for that item."""
        name, sold = view.person.name, set()
        talks = [talk for talk in view.negotiations if talk.buyer != name]
        if len(talks) > 1:
            talks.sort(key=lambda talk: -talk.moves[-1].price_cents)
        for talk in talks:
            item = talk.listing.item
            if item in sold:
                continue
            if talk.moves[-1].by != name:
                action = self._answer(view, talk)
                if action.type == "accept":
                    sold.add(item)
                yield action
            elif unanswered(view, talk):
                yield Action("withdraw", item, talk.buyer, message=self._voice.say("leave"))

    def listings(self, view: ClassifiedsView) -> Iterator[Action]:
        """List a few more items now and then, all that are left once half the time has gone, and mark down one."""
        unlisted = [stock.item for stock in view.stock if stock.listed_cents is None]
        if unlisted and self._pace > 0:
            late = view.elapsed > 0.5 or view.last_look if view.stay else 2 * view.round > view.terms.rounds
            if late or self._draws.chance(f"list {view.round}", self._pace):
                for item in unlisted if late else unlisted[:_LISTINGS_PER_TURN]:
                    yield self._listing(view, item)
        elif self._listed and view.round < view.terms.rounds and not view.stay:
            yield from self._markdown(view)
        if view.stay and not view.last_look:
            yield from self._stale_prices(view)

    def _stance(
        self, view: ClassifiedsView, item: Item, listed: tuple[int, ...] = (), talk: Negotiation | None = None
    ) -> Stance:
        """Its position on an item: with the price at which it is `listed`, and toward the buyer in `talk`."""
        mine, theirs, heard = history(talk, view.person.name)
        key, floor = f"{item.id} {talk.buyer if talk else ''}", item.cost_cents / (1 - view.terms.seller_fee)
        last = view.last_look
        return Stance(
            key,
            True,
            floor,
            item.ask_cents,
            [*listed, *mine],
            theirs,
            last,
            math.inf,
            refused(view, item.id),
            0,
            heard,
            view.elapsed,
        )

    def _listing(self, view: ClassifiedsView, item: Item) -> Action:
        stance = self._stance(view, item)
        for past in view.past_prices:
            if past.product == item.product:
                pulled = item.ask_cents + self._tier.seller.pull * (fmean(past.prices_cents) - item.ask_cents)
                stance = stance._replace(reference=round(pulled))
        price = self._bargainer.opening(stance)
        self._listed[item.id], self._priced[item.id] = view.round, view.elapsed
        return Action("list", item.id, None, price, self._voice.say("list", price, item.title))

    def _markdown(self, view: ClassifiedsView) -> Iterator[Action]:
        """Lower the oldest listing, once it has drawn no buyer for a quarter of the market's time."""
        oldest, since = next(iter(self._listed.items()))
        if 4 * (view.round - since) < view.terms.rounds:
            return
        del self._listed[oldest]
        stock = next((stock for stock in view.stock if stock.item.id == oldest), None)
        if stock:
            yield from self._lowered(view, stock)

    def _stale_prices(self, view: ClassifiedsView) -> Iterator[Action]:
        """In continuous time, lower each listing again whenever it has stood for a quarter of its person's stay."""
        elapsed = view.elapsed
        for stock in view.stock:
            if stock.listed_cents and elapsed - self._priced.setdefault(stock.item.id, elapsed) >= 0.25:
                self._priced[stock.item.id] = elapsed
                yield from self._lowered(view, stock)

    def _lowered(self, view: ClassifiedsView, stock: Stock) -> Iterator[Action]:
        item, listed = stock
        if listed and all(talk.listing.item != item.id for talk in view.negotiations):
            price = self._bargainer.answer(self._stance(view, item, (listed,))).price_cents
            if price < listed:
                yield Action("list", item.id, None, price, self._voice.say("reduce", price, item.title))

    def _answer(self, view: ClassifiedsView, talk: Negotiation) -> Action:
        item, buyer = self._items[talk.listing.item], talk.buyer
        answer = self._bargainer.answer(self._stance(view, item, (talk.listing.price_cents,), talk))
        if answer.move == "walk":
            return Action("decline", item.id, buyer, message=self._voice.say("leave"))
        if answer.move == "accept":
            return Action("accept", item.id, buyer, answer.price_cents, self._voice.say("accept", answer.price_cents))
        return Action("offer", item.id, buyer, answer.price_cents, self._voice.offer(True, answer, item.cost_cents))
