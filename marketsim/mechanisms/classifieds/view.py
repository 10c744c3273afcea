"""What an agent sees and may do in the classifieds. Nothing here holds another person's limits, reasoning or tier."""

from typing import NamedTuple

from marketsim.core.actions import ActionSchema, ActionShape
from marketsim.core.person import Item, Person, Want
from marketsim.core.terms import Terms
from marketsim.mechanisms.refusals import Refusal

SCHEMA = ActionSchema(
    mechanism="classifieds",
    types={
        "list": ActionShape(needs=("item", "price_cents")),  # again, to change the price
        "browse": ActionShape(takes=("query",)),  # with no query, the newest listings
        "offer": ActionShape(needs=("item", "price_cents"), takes=("to",)),  # a counter too; it replaces the last
        "accept": ActionShape(needs=("item",), takes=("to", "price_cents")),  # a price must be the one on offer
        "decline": ActionShape(needs=("item",), takes=("to",)),  # ends the negotiation
        "withdraw": ActionShape(needs=("item",), takes=("to",)),  # one's own offer; a seller without `to` unlists
        "say": ActionShape(needs=("message",), takes=("to", "item")),  # without `to`, to the public feed
    },
    most=5,
)
# With `until`, it is next asked then. Either way, news or its last turn comes first.
SCHEMA_WITH_WAIT = SCHEMA._replace(types={**SCHEMA.types, "wait": ActionShape(takes=("until",))})


class Listing(NamedTuple):
    """An item on sale: a live offer to everyone at its price."""

    item: str
    seller: str
    product: str
    title: str
    brand: str | None
    condition: str | None
    price_cents: int
    message: str | None


class Move(NamedTuple):
    """One offer in a negotiation."""

    by: str
    price_cents: int
    message: str | None
    round: int  # in which its maker looked


class Negotiation(NamedTuple):
    """An open negotiation over one item with one buyer. The last move is the only live offer."""

    listing: Listing
    buyer: str
    moves: tuple[Move, ...]


class Stock(NamedTuple):
    """One of the agent's own unsold items."""

    item: Item
    listed_cents: int | None  # None while it is not listed


class Search(NamedTuple):
    """An open want and a few listings of its product: those that fit first, and then the cheapest."""

    want: Want
    hits: tuple[Listing, ...]


class Trade(NamedTuple):
    """One of the agent's own deals."""

    listing: Listing
    buyer: str
    price_cents: int


class Post(NamedTuple):
    """A line of the public feed, or of an agent's inbox. It is named after the event that caused it."""

    kind: str  # "listed", "offered", "settled", "said", "declined", "withdrawn", "lapsed", "parked" or "rejected"
    by: str
    listing: Listing | None = None
    to: str | None = None
    price_cents: int | None = None
    message: str | None = None  # the words of `by`


class Ended(NamedTuple):
    """A listing over which the agent has already bargained, without a deal."""

    item: str
    price_cents: int  # the last price named


class PastPrice(NamedTuple):
    """The public record of one product's latest sales."""

    product: str
    prices_cents: tuple[int, ...]


class RivalOffer(NamedTuple):
    """The best live offer of another buyer, where offers are public."""

    item: str
    price_cents: int


class House(NamedTuple):
    """The terms that only the classifieds have."""

    public_offers: bool = False  # offers and sale prices show in the feed, and buyers see their best rival
    price_record: bool = False  # each product's latest sale prices are public
    binding_offers: bool = False  # an offer cannot be withdrawn or worsened, and a buyer's offer holds its cash
    max_open_offers: int | None = None  # open negotiations that one agent may have started
    listing_life: float | None = None  # seconds for which a listing stands, unless it is changed
    offer_life: float | None = None


class Expiry(NamedTuple):
    """When a listing ends, or the live offer in its negotiation with a buyer."""

    item: str
    buyer: str | None
    at: float


class Notice(NamedTuple):
    """What the market itself has announced."""

    at: float
    text: str


class ClassifiedsView(NamedTuple):
    """What one agent sees on its turn. Its size does not grow with the market."""

    turn: int
    round: int
    person: Person
    schema: ActionSchema
    terms: Terms
    house: House
    cash_cents: int  # free to spend
    stock: tuple[Stock, ...]
    searches: tuple[Search, ...]
    negotiations: tuple[Negotiation, ...]  # all that are open, as buyer and as seller
    trades: tuple[Trade, ...]  # settled
    parked: tuple[Trade, ...]  # agreed, and waiting for approval
    ended: tuple[Ended, ...]
    refusals: tuple[Refusal, ...]
    inbox: tuple[Post, ...]  # since its last turn
    query: str | None  # its last browse: "" for the newest listings, None if it has made none
    browsed: tuple[Listing, ...]
    feed: tuple[Post, ...]
    rival_offers: tuple[RivalOffer, ...]  # on its search hits and on what it is bargaining for
    past_prices: tuple[PastPrice, ...]  # for the products that it sells or wants
    now: float = 0.0
    last_look: bool = False  # whether it may get no other turn
    stay: tuple[float, float] | None = None  # in continuous time, when it came, and when it or the market is gone
    expiries: tuple[Expiry, ...] = ()  # of its own listings, its negotiations and its hits, soonest first
    notices: tuple[Notice, ...] = ()
    offered_at: tuple[float, ...] = ()  # in continuous time, when each negotiation's live offer was made

    @property
    def stake_cents(self) -> int:
        """The largest price that this turn could set or agree to."""
        prices = [stock.item.ask_cents for stock in self.stock if stock.listed_cents is None]
        prices += [negotiation.moves[-1].price_cents for negotiation in self.negotiations]
        prices += [hit.price_cents for search in self.searches for hit in search.hits]
        prices += [listing.price_cents for listing in self.browsed]
        return max(prices, default=0)

    @property
    def elapsed(self) -> float:
        """In continuous time, the share of its stay that has passed. Under rounds, 0."""
        return (self.now - self.stay[0]) / (self.stay[1] - self.stay[0]) if self.stay else 0.0

    def trimmed(self) -> "ClassifiedsView":
        """What a model reads: no repeats, none of its own older words, and no haggling over others' goods."""
        me = self.person.name
        hits = {hit.item for search in self.searches for hit in search.hits}
        shown = hits.union(listing.item for listing in self.browsed)
        products = {stock.item.product for stock in self.stock}
        products.update(*(search.want.products for search in self.searches))

        def is_news(post: Post) -> bool:
            if post.kind == "said" or post.listing is None:
                return True
            if me in (post.by, post.to):  # its items, negotiations and deals have their own sections
                return False
            if post.kind == "offered":
                return post.listing.product in products
            return post.kind != "listed" or post.listing.item not in shown

        return self._replace(
            negotiations=tuple([_without_old_words(talk, me) for talk in self.negotiations]),
            browsed=tuple([it._replace(message=None) if it.item in hits else it for it in self.browsed]),
            feed=tuple(filter(is_news, self.feed)),
        )


def _without_old_words(talk: Negotiation, me: str) -> Negotiation:
    """Drop the agent's own messages but the last. The other side's stay, since it has no other memory of them."""
    older = [move for move in talk.moves if move.by == me][:-1]
    if not older:
        return talk
    return talk._replace(moves=tuple([move._replace(message=None) if move in older else move for move in talk.moves]))
