"""Deals above the approval threshold wait for both people, who decide by their true values."""

from collections import Counter
from collections.abc import Sequence

from marketsim.core.events import Event
from marketsim.mechanisms.classifieds.state import MarketState
from marketsim.mechanisms.classifieds.view import Post, Stock, Trade
from marketsim.mechanisms.guardrails import needs_approval, rejection


class Approvals:
    """The parked deals of one market. Each holds its item and its buyer's cash. A bundle is judged as a whole."""

    def __init__(self, state: MarketState) -> None:
        self._state = state
        self._waiting: list[tuple[float, tuple[Trade, ...], str]] = []  # when each is due, and who accepted

    def needed(self, trades: Sequence[Trade]) -> bool:
        """Whether what anyone would pay for these trades passes the threshold."""
        if self._state.ledger.terms.approval_above_cents is None:
            return False
        paid = (sum(other.price_cents for other in trades if other.buyer == trade.buyer) for trade in trades)
        return needs_approval(self._state.ledger.terms, max(paid))

    def park(self, trades: tuple[Trade, ...], acceptor: str, messages: Sequence[str | None], due: float) -> None:
        """Hold reserved trades for approval."""
        state = self._state
        self._waiting.append((due, trades, acceptor))
        for trade, message in zip(trades, messages, strict=True):
            listing, buyer, price = trade
            other = listing.seller if acceptor == buyer else buyer
            state.events.append(Event("parked", acceptor, listing.item, other, price))
            state.tell(other, Post("parked", acceptor, listing, other, price, message))
            for name in (acceptor, other):
                state.agents[name].parked += (trade,)
        for name in _parties(trades):
            state.agents[name].parked_together.append(trades)

    def decide(self, now: float, leaving: str | None = None) -> None:
        """Settle or reject the deals that are due by this round or time, and those of someone who is leaving."""
        for parked in list(self._waiting):
            due, trades, acceptor = parked
            if due <= now or leaving in _parties(trades):
                self._waiting.remove(parked)
                self._decide(trades, acceptor)

    def _decide(self, trades: tuple[Trade, ...], acceptor: str) -> None:
        state = self._state
        for own in (state.agents[name] for name in _parties(trades)):
            own.parked = tuple(held for held in own.parked if held not in trades)
            own.parked_together.remove(trades)
        if (objector := self._objector(trades)) is None:
            state.settle(trades, acceptor, [None] * len(trades))
        for listing, buyer, price in trades:
            seller = listing.seller
            if objector is None:
                state.tell(acceptor, Post("settled", seller if acceptor == buyer else buyer, listing, acceptor, price))
                continue
            by = objector if objector in (seller, buyer) else acceptor
            told = seller if by == buyer else buyer
            state.events.append(rejection(by, listing.item, told, price))
            state.agents[seller].stock[listing.item] = Stock(state.ledger.items[listing.item], None)
            state.agents[buyer].meant_for.pop(listing.item, None)
            for name in (seller, buyer):
                state.tell(name, Post("rejected", by, listing, told, price))

    def _objector(self, trades: Sequence[Trade]) -> str | None:
        """The first who would lose by these trades, or who cannot pay for them because a shock has raised the fee."""
        ledger, sales, gains = self._state.ledger, list(map(self._state.sale, trades)), Counter[str]()
        for deal in ledger.preview(sales):
            gains[deal.seller] += deal.price_cents - deal.seller_fee_cents - deal.cost_cents
            gains[deal.buyer] += deal.value_cents - deal.price_cents - deal.buyer_fee_cents
        objectors = (name for name in gains if gains[name] < 0 or ledger.net_outlay(name, sales) > ledger.cash[name])
        return next(objectors, None)


def _parties(trades: Sequence[Trade]) -> list[str]:
    return list(dict.fromkeys(name for trade in trades for name in (trade.listing.seller, trade.buyer)))
