"""What an agent sees and may do in the supply chain."""

from typing import NamedTuple

from marketsim.core.actions import ActionSchema
from marketsim.core.person import Person
from marketsim.core.terms import Terms
from marketsim.mechanisms.bargaining.view import Talk, offer_schema
from marketsim.mechanisms.supply_chain.economics import Chain

SUPPLY_CHAIN = offer_schema("supply_chain", "quantity", "price_cents")


class SupplyView(NamedTuple):
    """One side's look at a negotiation over a quantity and a payment."""

    turn: int
    round: int  # an offer made now belongs to this round, and an acceptance to the one before
    person: Person
    schema: ActionSchema
    terms: Terms
    talk: Talk
    chain: Chain  # known to both sides, with the patience that they are told
    demand: str | None  # "high" or "low"; only the buyer knows
    now: float = 0.0

    @property
    def stake_cents(self) -> int:
        """The largest payment that this turn could set or agree to."""
        demand, live = self.demand or "high", self.talk.live
        return max(self.chain.revenue(demand, self.chain.best_quantity(demand)), live.price_cents if live else 0)

    @property
    def script_only(self) -> tuple[str, ...]:
        """These are of one unit, and would pass for limits on the whole payment."""
        return "person.budget_cents", "person.items", "person.wants"
