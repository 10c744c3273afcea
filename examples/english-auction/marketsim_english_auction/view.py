"""What an agent sees and may do in the auction."""

from typing import NamedTuple

from marketsim.mechanisms import ActionSchema, ActionShape, Item, Person, Refusal, Terms, Want

SCHEMA = ActionSchema(
    mechanism="english_auction",
    types={
        "list": ActionShape(needs=("item", "price_cents")),  # the opening price
        "bid": ActionShape(needs=("item", "price_cents")),  # the most that the house may bid for this agent
    },
    most=5,
)


class PublicLot(NamedTuple):
    """A lot, without its seller's floor or its leader's maximum."""

    item: str
    product: str
    title: str
    brand: str | None
    condition: str | None
    price_cents: int  # the standing price, or the opening price if nobody has bid
    least_bid_cents: int


class AuctionView(NamedTuple):
    """Every view has the first six fields, and `stake_cents`."""

    turn: int
    round: int
    now: float
    person: Person
    schema: ActionSchema
    terms: Terms
    increment_cents: int
    reserve_cents: int
    cash_cents: int  # less what is held for the lots that it leads
    unlisted: tuple[Item, ...]
    leading: tuple[tuple[PublicLot, int], ...]  # each with its own maximum
    searches: tuple[tuple[Want, tuple[PublicLot, ...]], ...]  # for each want that it has not filled or led a lot for
    refusals: tuple[Refusal, ...]

    @property
    def stake_cents(self) -> int:
        """The largest price that this turn could set or agree to."""
        asks = [item.ask_cents for item in self.unlisted]
        return max([*asks, *(want.value_cents for want, lots in self.searches if lots)], default=0)
