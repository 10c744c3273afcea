"""What an agent sees and may do in the sealed-bid call market."""

from typing import NamedTuple

from marketsim.core.actions import ActionSchema, ActionShape
from marketsim.core.person import Person
from marketsim.core.terms import Terms
from marketsim.mechanisms.refusals import Refusal

SCHEMA = ActionSchema(
    mechanism="call_market",
    types={
        "list": ActionShape(needs=("item", "price_cents")),  # the least that it will take for an item
        "bid": ActionShape(needs=("item", "price_cents")),  # the most that it will pay; `item` is a want's id
    },
    most=1000,  # a view narrows this to one for each item and want
)


class CallView(NamedTuple):
    """An agent sees nothing of the others."""

    turn: int
    round: int
    person: Person
    schema: ActionSchema
    terms: Terms
    refusals: tuple[Refusal, ...]  # on a second turn, which follows a refusal or a forfeit; its other orders stand
    now: float = 0.0

    @property
    def stake_cents(self) -> int:
        """The largest price that this turn could set or agree to."""
        asks, values = [item.ask_cents for item in self.person.items], [want.value_cents for want in self.person.wants]
        return max(asks + values, default=0)
