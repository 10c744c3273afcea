"""Each action of the classifieds: what refuses it, and what it does. Every check comes before any change."""

import math
from collections.abc import Callable, Iterator

from marketsim.core.actions import Action
from marketsim.core.durations import duration_text, parse_duration
from marketsim.core.events import Event
from marketsim.core.money import dollars
from marketsim.core.person import Item
from marketsim.mechanisms.classifieds.approvals import Approvals
from marketsim.mechanisms.classifieds.state import MarketState
from marketsim.mechanisms.classifieds.timers import Timers
from marketsim.mechanisms.classifieds.view import ClassifiedsView, Listing, Move, Negotiation, Post, Trade
from marketsim.mechanisms.guardrails import guard_purchase, guard_sale, needs_approval
from marketsim.mechanisms.refusals import RefusedError, clipped


class Rules:
    """Applies actions to the market's state. A handler gets the agent, its action, and the view on which it decided."""

    def __init__(self, state: MarketState, approvals: Approvals, timers: Timers) -> None:
        self._timers = timers
        self._state = state
        self._approvals = approvals
        self._ledger = state.ledger
        self._names = {name.casefold(): name for name in state.agents}

    def handlers(self) -> dict[str, Callable[[str, Action, ClassifiedsView], None]]:
        """The handler of each type of action."""
        return {
            "list": self._list,
            "browse": self._browse,
            "offer": self._offer,
            "accept": self._accept,
            "decline": self._decline,
            "withdraw": self._withdraw,
            "say": self._say,
            "wait": self._wait,
        }

    def _list(self, agent: str, action: Action, view: ClassifiedsView) -> None:
        state, item, price = self._state, self._item(action), action.price_cents or 0
        if self._ledger.buyers.get(item.id) == agent:
            raise RefusedError("no_resale", "What you have bought cannot be sold again.")
        if item.owner != agent:
            raise RefusedError("not_yours", "Only its owner can list an item.")
        if item.id not in state.agents[agent].stock:
            raise RefusedError("sold", "You have already agreed to sell this item.")
        before = state.index.listings.get(item.id)
        if state.house.binding_offers and before and price > before.price_cents:
            raise _binding()
        guard_sale(self._ledger.terms, price, item.cost_cents)
        listing = Listing(item.id, agent, item.product, item.title, item.brand, item.condition, price, action.message)
        state.put(listing)
        self._timers.listed(listing)
        state.feed.append(Post("listed", agent, listing, None, price, action.message))
        state.events.append(Event("listed", agent, item.id, None, price, action.message))

    def _browse(self, agent: str, action: Action, view: ClassifiedsView) -> None:
        state, own = self._state, self._state.agents[agent]
        own.query = clipped(action.query) or ""
        found = state.index.browse(own.query, agent, own.slot, state.settings.hits_per_browse)
        own.browsed = tuple([listing.item for listing in found])
        state.events.append(Event("browsed", agent, message=own.query))

    def _offer(self, agent: str, action: Action, view: ClassifiedsView) -> None:
        state, price = self._state, action.price_cents or 0
        listing, buyer = self._parties(agent, action, view)
        negotiation = state.negotiations[listing.item].get(buyer)
        if negotiation is None:
            self._check_offer_cap(agent)
        elif state.house.binding_offers and (live := negotiation.moves[-1]).by == agent:
            if price < live.price_cents if agent == buyer else price > live.price_cents:
                raise _binding()
        self._check_price(agent, listing, price)
        other = listing.seller if agent == buyer else buyer
        state.add_move(listing, buyer, Move(agent, price, action.message, view.round))
        self._timers.offered(listing.item, buyer)
        state.events.append(Event("offered", agent, listing.item, other, price, action.message))
        if state.house.public_offers:
            state.feed.append(Post("offered", agent, listing, other, price, action.message))

    def _accept(self, agent: str, action: Action, view: ClassifiedsView) -> None:
        state = self._state
        listing, buyer = self._parties(agent, action, view)
        other = listing.seller if agent == buyer else buyer
        price = _price_seen(view, listing.item, buyer, other, action.price_cents)
        negotiation = state.negotiations[listing.item].get(buyer)
        offered = _live_offer(negotiation, other) == price
        if not offered and not (agent == buyer and listing.price_cents == price):
            raise RefusedError("price_changed", f"The offer of {dollars(price)} that you saw no longer stands.")
        self._check_price(agent, listing, price)
        try:
            self._check_price(other, listing, price)
        except RefusedError as error:
            self._void(negotiation, other, listing, price, error)
        state.events.append(Event("accepted", agent, listing.item, other, price, action.message))
        trade = Trade(listing, buyer, price)
        state.reserve(trade)
        if needs_approval(self._ledger.terms, price):
            self._approvals.park(trade, agent, action.message, self._timers.approval_due(view.round))
        else:
            state.settle(trade, agent, action.message)

    def _void(self, negotiation: Negotiation | None, maker: str, listing: Listing, price: int, why: Exception) -> None:
        """Refuse to accept an offer that its maker can no longer honour. The reason is logged, and not disclosed."""
        event = Event("refused", maker, listing.item, price_cents=price, reason=str(why), action="settle")
        self._state.events.append(event)
        if negotiation:
            self._state.lapse(negotiation, "void: The offer could no longer be honoured.", tell=maker)
        raise RefusedError("void", "The other side can no longer honour that offer.")

    def _decline(self, agent: str, action: Action, view: ClassifiedsView) -> None:
        self._leave("declined", agent, action, self._negotiation(agent, action, view))

    def _withdraw(self, agent: str, action: Action, view: ClassifiedsView) -> None:
        state, listing = self._state, self._listing(action)
        if listing.seller == agent and action.to is None:
            if state.house.binding_offers:
                raise _binding()
            state.events.append(Event("unlisted", agent, listing.item, None, listing.price_cents, action.message))
            state.take_down(listing, "unlisted: The seller took the item off the market.")
            return
        negotiation = self._negotiation(agent, action, view)
        if negotiation.moves[-1].by != agent:
            raise RefusedError("no_offer", "You have no live offer here. To end the negotiation, decline.")
        self._leave("withdrawn", agent, action, negotiation)

    def _leave(self, kind: str, agent: str, action: Action, negotiation: Negotiation) -> None:
        state, listing, live = self._state, negotiation.listing, negotiation.moves[-1]
        if state.house.binding_offers and live.by == agent:
            raise _binding()
        other = listing.seller if agent == negotiation.buyer else negotiation.buyer
        state.close(negotiation)
        state.events.append(Event(kind, agent, listing.item, other, live.price_cents, action.message))
        state.tell(other, Post(kind, agent, listing, other, live.price_cents, action.message))

    def _say(self, agent: str, action: Action, view: ClassifiedsView) -> None:
        state = self._state
        item = None if action.item is None else self._item(action).id
        to = None if action.to is None else self._agent(agent, action.to)
        post = Post("said", agent, state.index.listings.get(item or ""), to, None, action.message)
        if to is None:
            state.feed.append(post)
        else:
            state.tell(to, post)
        state.events.append(Event("said", agent, item, to, None, action.message))

    def _wait(self, agent: str, action: Action, view: ClassifiedsView) -> None:
        timed, until = view.stay is not None, math.inf
        if action.until is not None:
            text = str(action.until).lower().removeprefix("round")
            try:
                until = parse_duration(action.until) if timed else float(text)
            except ValueError:
                until = math.nan
        if not until > (view.now if timed else view.round):
            example = 'a later time since the opening, such as "2d 6h"' if timed else "the number of a later round"
            raise RefusedError("bad_time", f"`until` must be {example}. Leave it out to wait for news.")
        self._state.agents[agent].waiting = until
        end = "news" if until == math.inf else duration_text(until) if timed else f"round {until:g}"
        self._state.events.append(Event("waited", agent, reason=f"until: {end}"))

    def _check_price(self, agent: str, listing: Listing, price: int) -> None:
        """Refuse a price that this side cannot pay, or that its guardrails forbid."""
        if agent == listing.seller:
            guard_sale(self._ledger.terms, price, self._ledger.items[listing.item].cost_cents)
            return
        cash = self._state.free_cash(agent, apart_from=listing.item)
        if self._ledger.outlay(price) > cash:
            raise RefusedError("not_enough_cash", f"You have {dollars(cash)} free to spend.")
        person, wants = self._ledger.people[agent], self._ledger.open_wants[agent]
        guard_purchase(self._ledger.terms, person, wants, listing, price, listing.price_cents)

    def _check_offer_cap(self, agent: str) -> None:
        """Refuse to open a negotiation beyond the cap on those that one agent has opened."""
        most = self._state.house.max_open_offers
        if most and sum(open.moves[0].by == agent for open in self._state.agents[agent].negotiations.values()) >= most:
            raise RefusedError("too_many_offers", f"You may have started at most {most} open negotiations.")

    def _item(self, action: Action) -> Item:
        item = self._ledger.items.get((action.item or "").strip().lower())
        if item is None:
            raise RefusedError("unknown_item", "No item has that id. Use an id exactly as it is shown.")
        return item

    def _listing(self, action: Action) -> Listing:
        item = self._item(action)
        listing = self._state.index.listings.get(item.id)
        if listing is None and item.id not in self._state.agents[item.owner].stock:
            raise RefusedError("sold", "That item has been sold.")
        if listing is None:
            raise RefusedError("not_listed", "That item is not listed.")
        return listing

    def _agent(self, agent: str, name: str) -> str:
        other = name if name in self._state.agents else self._names.get(name.strip().casefold())
        if other is None:
            raise RefusedError("unknown_agent", "Nobody has that name. Use a name exactly as it is shown.")
        if other == agent:
            raise RefusedError("self", "You cannot deal with yourself.")
        if not self._timers.present(other):
            raise RefusedError("absent", "That agent is not in the market now.")
        return other

    def _parties(self, agent: str, action: Action, view: ClassifiedsView) -> tuple[Listing, str]:
        """The listing and the buyer that an action is about. A seller who saw one buyer need not name it."""
        listing = self._listing(action)
        named = None if action.to is None else self._agent(agent, action.to)
        if listing.seller != agent:
            if named not in (None, listing.seller):
                raise RefusedError("not_the_seller", "That agent is not the seller of this item.")
            return listing, agent
        if named:
            return listing, named
        buyers = [seen.buyer for seen in view.negotiations if seen.listing.item == listing.item]
        if not buyers:
            raise RefusedError("own_item", "This is your own item, and nobody has made an offer for it.")
        if len(buyers) > 1:
            raise RefusedError("which_buyer", "Several buyers are bargaining for this item. Name one with `to`.")
        return listing, buyers[0]

    def _negotiation(self, agent: str, action: Action, view: ClassifiedsView) -> Negotiation:
        listing, buyer = self._parties(agent, action, view)
        negotiation = self._state.negotiations[listing.item].get(buyer)
        if negotiation is None:
            raise RefusedError("no_negotiation", "There is no such open negotiation.")
        return negotiation


def _binding() -> RefusedError:
    return RefusedError("binding", "Offers and listings are binding here: they cannot be withdrawn or worsened.")


def _live_offer(negotiation: Negotiation | None, by: str) -> int | None:
    return negotiation.moves[-1].price_cents if negotiation and negotiation.moves[-1].by == by else None


def _price_seen(view: ClassifiedsView, item: str, buyer: str, other: str, stated: int | None) -> int:
    """The price that an agent accepts: the one that it states, or else the best on offer, as its view showed them."""
    negotiation = next((seen for seen in view.negotiations if (seen.listing.item, seen.buyer) == (item, buyer)), None)
    offered = _live_offer(negotiation, other)
    listing = next((shown for shown in _listings(view) if shown.item == item), None) if other != buyer else None
    prices = [price for price in (offered, listing and listing.price_cents) if price is not None]
    if not prices and other == buyer:
        raise RefusedError("no_offer", "You saw no live offer from that buyer. You cannot accept your own.")
    if not prices:
        raise RefusedError("not_seen", "That listing was not in your view. Make an offer, or browse for it first.")
    if stated is not None and stated not in prices:
        shown = " or ".join(dollars(price) for price in dict.fromkeys(prices))
        raise RefusedError("wrong_price", f"You could accept only {shown}. To name another price, make an offer.")
    if stated is None and offered is None and negotiation:
        # It may mean a counter that its own later offer replaced. That must not buy at the higher list price.
        if any(move.by == other and move.price_cents < min(prices) for move in negotiation.moves):
            raise RefusedError(
                "no_offer", "Your offer replaced the seller's. Offer that price, or state the list price."
            )
    return min(prices) if stated is None else stated


def _listings(view: ClassifiedsView) -> Iterator[Listing]:
    """Every listing in a view, with the most recent version of each first."""
    yield from (negotiation.listing for negotiation in view.negotiations)
    yield from (hit for search in view.searches for hit in search.hits)
    yield from view.browsed
    posts = (*reversed(view.feed), *reversed(view.inbox))
    yield from (post.listing for post in posts if post.listing and post.kind in ("listed", "said"))
