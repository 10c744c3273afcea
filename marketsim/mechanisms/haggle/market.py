"""The rules of haggling: alternating offers over one price."""

from typing import NamedTuple

from marketsim.core.draws import Draws
from marketsim.core.mechanism import BUYER, SELLER, Cast, Outcome
from marketsim.mechanisms.bargaining.offers import Negotiation, PairMarket, Rules
from marketsim.mechanisms.haggle.settings import HaggleDesign, HaggleSettings
from marketsim.mechanisms.haggle.view import HAGGLE, HaggleView


class Haggled(NamedTuple):
    """A row of `negotiations`."""

    seller_tier: str
    buyer_tier: str
    outcome: str
    moves: int
    price_cents: int | None
    closer: str | None  # who accepted or walked
    refusals: int
    forfeits: int
    cost_cents: int
    value_cents: int
    list_cents: int | None
    last_ask_cents: int | None  # the seller's last offer
    last_bid_cents: int | None


class Haggle(PairMarket):
    """Each side knows its own limit, and both know the list price if there is one."""

    Settings = HaggleSettings
    design = HaggleDesign()
    schema = HAGGLE

    def __init__(self, settings: HaggleSettings, cast: Cast, draws: Draws) -> None:
        seller, buyer = cast.people
        item = seller.items[0]
        self._cast = cast
        self._limits = {SELLER: item.cost_cents, BUYER: buyer.wants[0].value_cents}
        self._list = item.ask_cents if settings.budgets or settings.list_price is not None else None
        self._description = str(cast.labels.get("description", "")) or None
        worth = (self._limits[SELLER], self._limits[BUYER])
        rules = Rules(HAGGLE, str(cast.labels["first"]), settings.max_moves, lambda quantity: worth, self._list)
        self._talk = Negotiation(settings, cast, rules)

    def view(self, agent: str, turn: int, round: int) -> HaggleView:
        talk = self._talk
        own = (talk.talk(agent), self._limits[agent], self._list, self._description)
        return HaggleView(turn, round, talk.people[agent], HAGGLE, talk.terms, *own, self.now)

    def outcome(self) -> Outcome:
        talk, cost, value = self._talk, self._limits[SELLER], self._limits[BUYER]
        last = {move.by: move.price_cents for move in talk.history if move.kind == "offered"}
        row = Haggled(
            seller_tier=self._cast.tiers[SELLER],
            buyer_tier=self._cast.tiers[BUYER],
            outcome=str(talk.outcome),
            moves=talk.moves,
            price_cents=talk.deal.price_cents if talk.deal else None,
            closer=talk.closer,
            refusals=talk.refusals,
            forfeits=talk.forfeits,
            cost_cents=cost,
            value_cents=value,
            list_cents=self._list,
            last_ask_cents=last.get(SELLER),
            last_bid_cents=last.get(BUYER),
        )
        return Outcome(max(value - cost, 0), tables={"negotiations": [row]})
