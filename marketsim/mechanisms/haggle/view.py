"""What an agent sees and may do in haggling."""

from typing import NamedTuple

from marketsim.core.actions import ActionSchema
from marketsim.core.person import Person
from marketsim.core.terms import Terms
from marketsim.mechanisms.bargaining.view import Talk, offer_schema

HAGGLE = offer_schema("haggle", "price_cents")


class HaggleView(NamedTuple):
    """One side's look at a negotiation over a price."""

    turn: int
    round: int  # the number of this move
    person: Person
    schema: ActionSchema
    terms: Terms
    talk: Talk
    limit_cents: int  # its own cost or budget
    list_cents: int | None  # known to both sides; it is not an offer
    description: str | None
    now: float = 0.0

    @property
    def stake_cents(self) -> int:
        """The largest price that this turn could set or agree to."""
        return max(self.limit_cents, self.list_cents or 0, self.talk.live.price_cents if self.talk.live else 0)
