"""What an agent sees and may do in a two-party negotiation. Nothing here holds the other side's limit or tier."""

from typing import NamedTuple

from marketsim.core.actions import ActionSchema, ActionShape


def offer_schema(mechanism: str, *offered: str) -> ActionSchema:
    """The actions of a negotiation in which an offer states these fields."""
    types = {
        "offer": ActionShape(needs=offered, takes=("item",)),  # a counter too; it replaces the live offer
        "accept": ActionShape(takes=(*offered, "item")),  # whatever it states must be what is on offer
        "walk": ActionShape(),  # ends the negotiation with no deal
    }
    return ActionSchema(mechanism, types, most=1)


class Move(NamedTuple):
    """One line of a negotiation's history, which both sides see."""

    kind: str  # "offered", "accepted", "passed" (it made no move), or "rejected" (its person did not approve)
    by: str
    round: int
    price_cents: int = 0
    quantity: float | None = None
    message: str | None = None


class Talk(NamedTuple):
    """A negotiation as one side sees it."""

    role: str
    item: str  # the id of the one thing on sale
    title: str
    moves: tuple[Move, ...]
    live: Move | None  # the only offer that can be accepted, by the side that did not make it
    moves_left: int  # after this one
    refusals: tuple[str, ...]  # why its last turn's actions did not happen, in the market's words

    @property
    def to_answer(self) -> Move | None:
        """The live offer, if it is the other side's."""
        return self.live if self.live and self.live.by != self.role else None

    def offers(self, role: str) -> list[Move]:
        """One side's offers, in order."""
        return [move for move in self.moves if move.kind == "offered" and move.by == role]

    @property
    def corrected(self) -> bool:
        """Whether a refusal has just stopped it, or its person has ever rejected a deal."""
        return bool(self.refusals) or any(move.kind == "rejected" and move.by == self.role for move in self.moves)
