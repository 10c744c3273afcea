"""The state of a classifieds market, and the changes that keep its parts consistent. It refuses nothing."""

from collections import defaultdict, deque

from marketsim.core.draws import Draws
from marketsim.core.events import Event
from marketsim.mechanisms.classifieds.agent_state import AgentState
from marketsim.mechanisms.classifieds.listing_index import ListingIndex
from marketsim.mechanisms.classifieds.settings import ClassifiedsSettings
from marketsim.mechanisms.classifieds.view import Ended, Listing, Move, Negotiation, Post, Search, Stock, Trade
from marketsim.mechanisms.ledger import Ledger

RECORD_SIZE = 5  # sales of each product in the public record


class MarketState:
    """The listings, negotiations, agents, feed and ledger of one market."""

    def __init__(self, settings: ClassifiedsSettings, ledger: Ledger, draws: Draws) -> None:
        self.settings = settings
        self.house = settings.house()
        self.ledger = ledger
        self.index = ListingIndex(ledger.items.values())
        self.agents = {
            name: AgentState(person, int(draws.uniform(f"slot {name}") * 2**30))
            for name, person in ledger.people.items()
        }
        self.negotiations: dict[str, dict[str, Negotiation]] = defaultdict(dict)  # by item, and then by buyer
        self.bids: dict[str, dict[str, int]] = defaultdict(dict)  # buyers' live offers, likewise
        self.feed: deque[Post] = deque(maxlen=settings.feed_length)
        self.price_record: dict[str, tuple[int, ...]] = {}  # the latest sale prices, by product
        self.events: list[Event] = []  # not yet handed to the world
        self.news: dict[str, None] = {}  # the agents that something has concerned since this was last emptied
        self.relisted: dict[str, None] = {}  # and the products whose listings have changed
        self._changed: set[str] = set()  # products whose searchers have not yet been marked stale
        # By product: each agent that wants it, as its `stale` set and the want's id.
        self._searchers: dict[str, list[tuple[set[str], str]]] = defaultdict(list)
        for own in self.agents.values():
            for want in own.person.wants:
                for product in want.products:
                    self._searchers[product].append((own.stale, want.id))

    def take_events(self) -> list[Event]:
        """The events since this was last called."""
        events, self.events = self.events, []
        return events

    def tell(self, agent: str, post: Post) -> None:
        """Put something in an agent's inbox."""
        self.agents[agent].inbox.append(post)
        self.news[agent] = None

    def searches(self, own: AgentState) -> tuple[Search, ...]:
        """The current hits of an agent's open wants."""
        while self._changed:
            for stale, want in self._searchers.get(self._changed.pop(), ()):
                stale.add(want)
        changed = False
        while own.stale:
            if before := own.found.get(want := own.stale.pop()):
                hits = self.index.search(before.want, own.person.name, own.slot, self.settings.hits_per_want)
                if hits != before.hits:
                    own.found[want], changed = Search(before.want, hits), True
        if changed:
            own.refresh_searches()
        return own.searches

    def free_cash(self, agent: str, apart_from: str | None = None) -> int:
        """Cash that no parked deal or binding offer holds. An offer on the item `apart_from` holds none."""
        own, cash = self.agents[agent], self.ledger.cash[agent]
        if own.parked:
            cash -= sum(self.ledger.outlay(trade.price_cents) for trade in own.parked if trade.buyer == agent)
        if self.house.binding_offers:
            for (item, buyer), negotiation in own.negotiations.items():
                if buyer == agent == negotiation.moves[-1].by and item != apart_from:
                    cash -= self.ledger.outlay(negotiation.moves[-1].price_cents)
        return cash

    def put(self, listing: Listing) -> None:
        """List an item, or change its listing."""
        self.index.put(listing)
        self._changed.add(listing.product)
        self.relisted[listing.product] = None
        self.agents[listing.seller].stock[listing.item] = Stock(self.ledger.items[listing.item], listing.price_cents)
        for negotiation in list(self.negotiations[listing.item].values()):
            self._store(negotiation._replace(listing=listing))

    def take_down(self, listing: Listing, why: str) -> None:
        """Remove a listing, and tell whoever was bargaining for it."""
        self.index.remove(listing)
        self._changed.add(listing.product)
        self.relisted[listing.product] = None
        self.agents[listing.seller].stock[listing.item] = Stock(self.ledger.items[listing.item], None)
        for negotiation in list(self.negotiations[listing.item].values()):
            self.lapse(negotiation, why, tell=negotiation.buyer)

    def add_move(self, listing: Listing, buyer: str, move: Move) -> None:
        """Make an offer the live one, opening a negotiation if there is none."""
        negotiation = self.negotiations[listing.item].get(buyer)
        self._store(Negotiation(listing, buyer, (*negotiation.moves, move) if negotiation else (move,)))
        other = listing.seller if move.by == buyer else buyer
        self.agents[other].countered, self.news[other] = True, None
        if move.by == buyer:
            self.bids[listing.item][buyer] = move.price_cents
        else:
            self.bids[listing.item].pop(buyer, None)

    def close(self, negotiation: Negotiation) -> None:
        """End a negotiation. The buyer's later views recall its last price."""
        item, buyer = negotiation.listing.item, negotiation.buyer
        del self.negotiations[item][buyer]
        self.bids[item].pop(buyer, None)
        del self.agents[buyer].negotiations[item, buyer]
        del self.agents[negotiation.listing.seller].negotiations[item, buyer]
        self.agents[buyer].ended[item] = Ended(item, negotiation.moves[-1].price_cents)

    def lapse(self, negotiation: Negotiation, why: str, tell: str) -> None:
        """End a negotiation that can no longer lead to a deal, and tell one of its sides."""
        self.close(negotiation)
        listing, price = negotiation.listing, negotiation.moves[-1].price_cents
        self.events.append(Event("lapsed", negotiation.buyer, listing.item, listing.seller, price, reason=why))
        other = listing.seller if tell == negotiation.buyer else negotiation.buyer
        self.tell(tell, Post("lapsed", other, listing, tell, price))

    def reserve(self, trade: Trade) -> None:
        """Take an agreed item off the market."""
        listing = trade.listing
        if negotiation := self.negotiations[listing.item].get(trade.buyer):
            self.close(negotiation)
        self.take_down(listing, "sold: The item went to another buyer.")
        del self.agents[listing.seller].stock[listing.item]

    def settle(self, trade: Trade, acceptor: str, message: str | None) -> None:
        """Carry out a reserved trade that `acceptor` accepted."""
        listing, buyer, price = trade
        deal = self.ledger.settle(self.ledger.items[listing.item], buyer, price, listing.price_cents)
        other = listing.seller if acceptor == buyer else buyer
        self.events.append(Event("settled", acceptor, listing.item, other, price, deal=deal))
        self.agents[buyer].trades += (trade,)
        if deal.want:
            del self.agents[buyer].found[deal.want]
            self.agents[buyer].refresh_searches()
        self.agents[listing.seller].trades += (trade,)
        self.tell(other, Post("settled", acceptor, listing, other, price, message))
        public = self.house.public_offers or self.house.price_record
        self.feed.append(Post("settled", listing.seller, listing, buyer, price if public else None))
        self.price_record[listing.product] = (*self.price_record.get(listing.product, ()), price)[-RECORD_SIZE:]

    def _store(self, negotiation: Negotiation) -> None:
        item, buyer = negotiation.listing.item, negotiation.buyer
        self.negotiations[item][buyer] = negotiation
        self.agents[buyer].negotiations[item, buyer] = negotiation
        self.agents[negotiation.listing.seller].negotiations[item, buyer] = negotiation
