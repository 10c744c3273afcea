"""Making an offer and closing a deal, for one item or for several at once. Every check comes before any change."""

from collections.abc import Sequence
from typing import NamedTuple

from marketsim.core.actions import Action
from marketsim.core.events import Event
from marketsim.core.money import dollars
from marketsim.mechanisms.classifieds.approvals import Approvals
from marketsim.mechanisms.classifieds.references import live_offer, price_seen, want_named
from marketsim.mechanisms.classifieds.state import Key, MarketState
from marketsim.mechanisms.classifieds.timers import Timers
from marketsim.mechanisms.classifieds.view import ClassifiedsView, Listing, Move, Post, Trade
from marketsim.mechanisms.guardrails import guard_payment, guard_purchase, guard_sale
from marketsim.mechanisms.refusals import RefusedError


class Part(NamedTuple):
    """One item of an offer or an acceptance."""

    trade: Trade
    message: str | None = None
    meant_for: str | None = None  # named by the agent that is acting, if it is the buyer

    @property
    def key(self) -> Key:
        return self.trade.listing.item, self.trade.buyer

    def other(self, agent: str) -> str:
        """Whom the agent is dealing with."""
        return self.trade.listing.seller if agent == self.trade.buyer else self.trade.buyer


def part_of(action: Action, trade: Trade, view: ClassifiedsView) -> Part:
    """The part that an action makes of this trade."""
    names_want = action.for_want and trade.buyer == view.person.name and "for_want" in view.schema.types["offer"].takes
    want = want_named(action.for_want, view, trade.listing) if names_want else None
    return Part(trade, action.message, want and want.id)


def binding() -> RefusedError:
    """The refusal to take back what is binding."""
    return RefusedError("binding", "Offers and listings are binding here: they cannot be withdrawn or worsened.")


class Dealing:
    """The checks and the changes that single offers and bundles share."""

    def __init__(self, state: MarketState, approvals: Approvals, timers: Timers) -> None:
        self._state, self._approvals, self._timers, self._ledger = state, approvals, timers, state.ledger

    def offer(self, agent: str, parts: Sequence[Part], round: int) -> None:
        """Offer these to one agent. Several are a bundle."""
        state = self._state
        if state.house.max_open_offers:
            self._check_offer_cap(agent, [part.key for part in parts], state.house.max_open_offers)
        if state.house.binding_offers:
            self._check_not_worse(agent, parts)
        self._check_prices(agent, parts)
        if state.bundles:
            state.untie([part.key for part in parts])
        reason = _together(parts) if len(parts) > 1 else None
        for part in parts:
            listing, buyer, price = part.trade
            other = listing.seller if agent == buyer else buyer
            state.events.append(Event("offered", agent, listing.item, other, price, part.message, reason))
            state.add_move(listing, buyer, Move(agent, price, part.message, round))
            self._timers.offered(listing.item, buyer)
            if part.meant_for:
                state.agents[agent].meant_for[listing.item] = part.meant_for
            if state.house.public_offers and listing.listed:
                state.channel.publish(Post("offered", agent, listing, other, price, part.message))
        if reason:
            state.tie([part.key for part in parts])

    def price_to_accept(self, agent: str, action: Action, listing: Listing, buyer: str, view: ClassifiedsView) -> int:
        """The price that the agent saw for this item alone, if it still stands."""
        state, other = self._state, listing.seller if agent == buyer else buyer
        price = price_seen(view, listing.item, buyer, other, action.price_cents)
        offered = live_offer(state.negotiations[listing.item].get(buyer), other) == price
        offered = offered and (listing.item, buyer) not in state.bundles
        if not offered and not (agent == buyer and listing.listed and listing.price_cents == price):
            raise RefusedError("price_changed", f"The offer of {dollars(price)} that you saw no longer stands.")
        return price

    def accept(self, agent: str, parts: Sequence[Part], round: int) -> None:
        """Close all of these deals, or park them for approval."""
        state, trades = self._state, tuple([part.trade for part in parts])
        sales = [state.sale(part.trade, part.meant_for) for part in parts]
        self._check_prices(agent, parts)
        for part in parts:
            try:
                self._check_prices(part.other(agent), parts)
            except RefusedError as error:
                self._void(part, part.other(agent), error)
        if state.bundles:
            state.untie([part.key for part in parts])
        for part, sale in zip(parts, sales, strict=True):
            said = (part.other(agent), sale.price_cents, part.message, _together(parts))
            state.events.append(Event("accepted", agent, sale.item.id, *said))
            state.reserve(part.trade, sale.meant_for)
        messages = [part.message for part in parts]
        if self._approvals.needed(trades):
            self._approvals.park(trades, agent, messages, self._timers.approval_due(round))
        else:
            state.settle(trades, agent, messages)

    def _void(self, part: Part, maker: str, why: Exception) -> None:
        """Refuse to accept an offer that its maker can no longer honour. The reason is logged, and not disclosed."""
        state, (item, buyer), price = self._state, part.key, part.trade.price_cents
        state.events.append(Event("refused", maker, item, price_cents=price, reason=str(why), action="settle"))
        if negotiation := state.negotiations[item].get(buyer):
            state.lapse(negotiation, "void: The offer could no longer be honoured.", tell=maker)
        raise RefusedError("void", "The other side can no longer honour that offer.")

    def _check_prices(self, agent: str, parts: Sequence[Part]) -> None:
        """Refuse what this side cannot pay, net of its sales among these, or what its guardrails forbid."""
        ledger, terms = self._ledger, self._ledger.terms
        if len(parts) == 1 and not (terms.guardrails or terms.buyer_fee or self._state.house.binding_offers):
            _, buyer, price = parts[0].trade  # the usual case, in which nothing below can refuse it
            if agent != buyer or (price <= ledger.cash[agent] and not self._state.agents[agent].parked):
                return
        sales = [self._state.sale(part.trade, part.meant_for) for part in parts]
        if (net := ledger.net_outlay(agent, sales)) > 0:
            cash = self._state.free_cash(agent, apart_from=[sale.item.id for sale in sales])
            if net > cash:
                raise RefusedError("not_enough_cash", f"You have {dollars(cash)} free to spend.")
        if not terms.guardrails:
            return
        wants = ledger.open_wants[agent]
        for sale, deal in zip(sales, ledger.preview(sales), strict=True):
            if agent == deal.seller:
                guard_sale(terms, deal.price_cents, deal.cost_cents)
            elif agent == deal.buyer and deal.allowance:
                guard_payment(terms, deal.price_cents, None, deal.list_cents)
            elif agent == deal.buyer:
                filled = [want for want in wants if want.id == deal.want]
                guard_purchase(
                    terms, ledger.people[agent], filled or wants, sale.item, sale.price_cents, sale.list_cents
                )
                wants = tuple(want for want in wants if want not in filled)

    def _check_offer_cap(self, agent: str, keys: Sequence[Key], most: int) -> None:
        """Refuse to open negotiations beyond the cap on those that one agent has opened."""
        talks = self._state.agents[agent].negotiations
        new = sum(key not in talks for key in keys)
        if new and new + sum(talk.moves[0].by == agent for talk in talks.values()) > most:
            raise RefusedError("too_many_offers", f"You may have started at most {most} open negotiations.")

    def _check_not_worse(self, agent: str, parts: Sequence[Part]) -> None:
        """A binding offer is worsened by a worse price, and by any change in what it is bundled with."""
        state, keys = self._state, {part.key for part in parts}
        for part in parts:
            _, buyer, price = part.trade
            live = live_offer(state.agents[agent].negotiations.get(part.key), agent)
            if live is not None:
                worse = price < live if agent == buyer else price > live
                if worse or keys != set(state.bundles.get(part.key, [part.key])):
                    raise binding()


def _together(parts: Sequence[Part]) -> str | None:
    """The `reason` of a bundle's events."""
    return f"together: {', '.join(part.key[0] for part in parts)}" if len(parts) > 1 else None
