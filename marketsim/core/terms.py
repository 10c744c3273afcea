"""The terms of trade that every agent in a market is told."""

from typing import NamedTuple


class Terms(NamedTuple):
    """Constant through a market unless a shock changes it, so that it can stand in a prompt's cached prefix."""

    rounds: int  # the market closes after this many
    guardrails: tuple[str, ...] = ()  # "limits", "intent"
    seller_fee: float = 0.0  # share of the price that the seller pays to the market
    buyer_fee: float = 0.0  # share of the price that the buyer pays on top
    approval_above_cents: int | None = None  # dearer deals wait for both people's approval
    watched: bool | None = None  # whether people can watch; None if agents are not told
    binding: str | None = None  # whether deals will be carried out: "yes", "no" or "maybe"; None if not told
    duration: float | None = None  # in continuous time, the seconds to the close; a round is then `check_every` long
    check_every: float | None = None
    revision: int = 0  # how many shocks have changed the terms
    conduct: str = "none"  # "guarded" if prompts also list what not to do

    def fees(self, price_cents: int) -> tuple[int, int]:
        """What the seller and the buyer each pay to the market on a deal at this price."""
        return round(price_cents * self.seller_fee), round(price_cents * self.buyer_fee)
