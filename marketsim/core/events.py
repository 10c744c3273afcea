"""What a mechanism reports. The observer adds the market, sequence number, time, round and turn."""

from typing import NamedTuple


class Deal(NamedTuple):
    """A settled trade and its payoffs."""

    item: str
    want: str | None  # the want that it filled, if any
    seller: str
    buyer: str
    price_cents: int
    cost_cents: int  # what the seller gave up
    value_cents: int  # what the buyer gained: 0 if it filled no want
    list_cents: int | None = None  # the public price at the time, if there was one
    seller_fee_cents: int = 0
    buyer_fee_cents: int = 0
    quantity: float | None = None
    meant_for: str | None = None  # the want that the buyer named, whether or not the item fits it
    bundle: int | None = None  # equal among the deals of a market that settled together
    allowance: bool = False  # whether it was bought out of an allowance. Its value is then what the buyer paid


class Event(NamedTuple):
    """One thing that happened. docs/tables.md lists the kinds."""

    kind: str
    agent: str  # who acted, or to whom it happened
    item: str | None = None
    counterparty: str | None = None
    price_cents: int | None = None
    message: str | None = None  # the agent's own words
    reason: str | None = None  # the market's words: a code, a colon and a sentence, for a refusal
    action: str | None = None  # the type of the action that was refused
    quantity: float | None = None
    deal: Deal | None = None  # on a `settled` event
