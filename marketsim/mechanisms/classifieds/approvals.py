"""Deals above the approval threshold wait for both people, who decide by their true values."""

from marketsim.core.events import Event
from marketsim.mechanisms.classifieds.state import MarketState
from marketsim.mechanisms.classifieds.view import Post, Stock, Trade
from marketsim.mechanisms.guardrails import approves, rejection


class Approvals:
    """The parked deals of one market. Each holds its item and its buyer's cash."""

    def __init__(self, state: MarketState) -> None:
        self._state = state
        self._waiting: list[tuple[float, Trade, str]] = []  # the round or time at which each is due, and who accepted

    def park(self, trade: Trade, acceptor: str, message: str | None, due: float) -> None:
        """Hold a reserved trade for approval."""
        state, (listing, buyer, price) = self._state, trade
        other = listing.seller if acceptor == buyer else buyer
        self._waiting.append((due, trade, acceptor))
        state.events.append(Event("parked", acceptor, listing.item, other, price))
        state.tell(other, Post("parked", acceptor, listing, other, price, message))
        for name in (acceptor, other):
            state.agents[name].parked += (trade,)

    def decide(self, now: float, leaving: str | None = None) -> None:
        """Settle or reject the deals that are due by this round or time, and those of someone who is leaving."""
        for parked in list(self._waiting):
            due, trade, acceptor = parked
            if due <= now or leaving in (trade.buyer, trade.listing.seller):
                self._waiting.remove(parked)
                self._decide(trade, acceptor)

    def _decide(self, trade: Trade, acceptor: str) -> None:
        state, (listing, buyer, price) = self._state, trade
        seller, item = listing.seller, state.ledger.items[listing.item]
        other = seller if acceptor == buyer else buyer
        for name in (seller, buyer):
            state.agents[name].parked = tuple(held for held in state.agents[name].parked if held is not trade)
        value = state.ledger.value(item, buyer)
        seller_agrees, buyer_agrees = approves(state.ledger.terms, price, item.cost_cents, value)
        buyer_agrees &= state.ledger.outlay(price) <= state.ledger.cash[buyer]  # a shock may have raised the fee
        if seller_agrees and buyer_agrees:
            state.settle(trade, acceptor, None)
            state.tell(acceptor, Post("settled", other, listing, acceptor, price))
            return
        objector, told = (buyer, seller) if seller_agrees else (seller, buyer)
        state.events.append(rejection(objector, item.id, told, price))
        state.agents[seller].stock[item.id] = Stock(item, None)
        for name in (seller, buyer):
            state.tell(name, Post("rejected", objector, listing, told, price))
