"""What a buyer sees and may say in the listing test. It sees one wording, and nothing of the other buyers."""

from collections.abc import Iterable
from typing import NamedTuple

from marketsim.core.actions import ActionSchema, ActionShape
from marketsim.core.person import Person
from marketsim.core.terms import Terms

NO_OBSTACLE = "none"
OBSTACLES = {
    "price": "It costs too much",
    "need": "They have little or no use for it",
    "fit": "It does not suit what they would use it for",
    "quality": "Doubts about its quality or condition",
    "trust": "Doubts about the seller, or about what the listing claims",
    "information": "The listing leaves out something that they need to know",
    "hassle": "Getting it, or sending it back, is too much trouble",
    "other": "Something else",
}


def schema_with(obstacles: Iterable[str]) -> ActionSchema:
    """Either answer states the most that the buyer would pay, and its main obstacle."""
    answer = ActionShape(needs=("price_cents", "choice"), choices=(*obstacles, NO_OBSTACLE))
    return ActionSchema("listing_test", {"buy": answer, "decline": answer}, most=1)


class ListingView(NamedTuple):
    """One buyer's only look."""

    turn: int
    round: int
    person: Person  # its notes are its segment and circumstances
    schema: ActionSchema
    terms: Terms
    title: str
    price_cents: int
    wording: str
    obstacles: tuple[tuple[str, str], ...]  # each one's name and meaning, in this buyer's own order
    assumed_cents: int  # what a scripted tier takes the item to be worth; a model would only echo it
    now: float = 0.0

    @property
    def stake_cents(self) -> int:
        """The price of the listing."""
        return self.price_cents

    @property
    def script_only(self) -> tuple[str, ...]:
        """Both hold the assumed value."""
        return "assumed_cents", "person.budget_cents"
