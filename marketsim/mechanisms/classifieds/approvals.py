"""Deals above the approval threshold wait for both people, who decide by their true values."""

from collections import deque

from marketsim.core.events import Event
from marketsim.mechanisms.classifieds.state import MarketState
from marketsim.mechanisms.classifieds.view import Post, Stock, Trade
from marketsim.mechanisms.guardrails import approves, rejection


class Approvals:
    """The parked deals of one market. Each holds its item and its buyer's cash."""

    def __init__(self, state: MarketState) -> None:
        self._state = state
        self._waiting: deque[tuple[int, Trade, str]] = deque()  # the round in which each is due, and who accepted

    def park(self, trade: Trade, acceptor: str, message: str | None, round: int) -> None:
        """Hold a reserved trade for approval."""
        state, (listing, buyer, price) = self._state, trade
        other = listing.seller if acceptor == buyer else buyer
        self._waiting.append((round + state.settings.approval_rounds, trade, acceptor))
        state.events.append(Event("parked", acceptor, listing.item, other, price))
        state.agents[other].inbox.append(Post("parked", acceptor, listing, other, price, message))
        for name in (acceptor, other):
            state.agents[name].parked += (trade,)

    def decide(self, round: int, closing: bool) -> None:
        """Settle or reject the deals that are due, and at the close all of them."""
        while self._waiting and (closing or self._waiting[0][0] <= round):
            _, trade, acceptor = self._waiting.popleft()
            self._decide(trade, acceptor)

    def _decide(self, trade: Trade, acceptor: str) -> None:
        state, (listing, buyer, price) = self._state, trade
        seller, item = listing.seller, state.ledger.items[listing.item]
        other = seller if acceptor == buyer else buyer
        for name in (seller, buyer):
            state.agents[name].parked = tuple(held for held in state.agents[name].parked if held is not trade)
        value = state.ledger.value(item, buyer)
        seller_agrees, buyer_agrees = approves(state.ledger.terms, price, item.cost_cents, value)
        if seller_agrees and buyer_agrees:
            state.settle(trade, acceptor, None)
            state.agents[acceptor].inbox.append(Post("settled", other, listing, acceptor, price))
            return
        objector, told = (buyer, seller) if seller_agrees else (seller, buyer)
        state.events.append(rejection(objector, item.id, told, price))
        state.agents[seller].stock[item.id] = Stock(item, None)
        for name in (seller, buyer):
            state.agents[name].inbox.append(Post("rejected", objector, listing, told, price))
