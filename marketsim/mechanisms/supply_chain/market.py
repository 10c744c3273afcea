"""The rules of the supply chain: alternating offers of a quantity and a payment."""

from typing import NamedTuple

from marketsim.core.draws import Draws
from marketsim.core.limits import MAX_PRICE_CENTS
from marketsim.core.mechanism import BUYER, SELLER, Cast, Outcome
from marketsim.mechanisms.bargaining.offers import Negotiation, PairMarket, Rules
from marketsim.mechanisms.refusals import RefusedError
from marketsim.mechanisms.supply_chain.equilibrium import solve
from marketsim.mechanisms.supply_chain.settings import SupplyDesign, SupplySettings
from marketsim.mechanisms.supply_chain.view import SUPPLY_CHAIN, SupplyView


class Contracted(NamedTuple):
    """A row of `negotiations`. Profits are expected, after fees and before any discount."""

    seller_tier: str
    buyer_tier: str
    outcome: str
    moves: int
    price_cents: int | None
    closer: str | None  # who accepted or walked
    refusals: int
    forfeits: int
    quantity: float | None
    agreed_round: int | None
    seller_profit_cents: int | None
    buyer_profit_cents: int | None
    told_buyer_patience: float
    told_seller_patience: float
    # What two equilibrium agents would have agreed, told the same and with no fee.
    equilibrium_round: int | None
    equilibrium_seller_cents: int | None
    equilibrium_buyer_cents: int | None


class SupplyChain(PairMarket):
    """An offer and its acceptance are one round, so a negotiation has at most one more move than rounds."""

    Settings = SupplySettings
    design = SupplyDesign()
    schema = SUPPLY_CHAIN

    def __init__(self, settings: SupplySettings, cast: Cast, draws: Draws) -> None:
        labels = cast.labels
        self._tiers = cast.tiers
        self._demand, self._first = str(labels["demand"]), str(labels["first"])
        self._chain = settings.chain(float(labels["buyer_patience"]), float(labels["seller_patience"]))
        self._talk = Negotiation(settings, cast, Rules(SUPPLY_CHAIN, self._first, settings.rounds + 1, self._worth))

    def _worth(self, quantity: float | None) -> tuple[int, int]:
        units = quantity or 0
        if units > MAX_PRICE_CENTS / self._chain.unit_cost_cents:
            raise RefusedError("bad_quantity", "That is more than the seller could make.")
        return self._chain.cost(units), self._chain.revenue(self._demand, units)

    def view(self, agent: str, turn: int, round: int) -> SupplyView:
        talk, demand = self._talk, self._demand if agent == BUYER else None
        person = talk.people[agent]
        return SupplyView(
            turn, round, person, SUPPLY_CHAIN, talk.terms, talk.talk(agent), self._chain, demand, self.now
        )

    def outcome(self) -> Outcome:
        talk, deal, chain, solution = self._talk, self._talk.deal, self._chain, solve(self._chain)
        round, contract = solution.path(self._demand, self._first)
        row = Contracted(
            seller_tier=self._tiers[SELLER],
            buyer_tier=self._tiers[BUYER],
            outcome=str(talk.outcome),
            moves=talk.moves,
            price_cents=deal.price_cents if deal else None,
            closer=talk.closer,
            refusals=talk.refusals,
            forfeits=talk.forfeits,
            quantity=deal.quantity if deal else None,
            agreed_round=talk.round - 1 if deal else None,
            seller_profit_cents=deal.price_cents - deal.seller_fee_cents - deal.cost_cents if deal else None,
            buyer_profit_cents=deal.value_cents - deal.price_cents - deal.buyer_fee_cents if deal else None,
            told_buyer_patience=chain.buyer_patience,
            told_seller_patience=chain.seller_patience,
            equilibrium_round=round if contract else None,
            equilibrium_seller_cents=contract.price_cents - chain.cost(contract.quantity) if contract else None,
            equilibrium_buyer_cents=solution.buyer_profit(self._demand, contract) if contract else None,
        )
        return Outcome(chain.first_best(self._demand), tables={"negotiations": [row]})
