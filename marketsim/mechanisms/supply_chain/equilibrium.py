"""The separating equilibrium of supply-chain bargaining, after Feng, Lai and Lu (Management Science 61(2), 2015).

This is a reconstruction, which docs/studies.md derives. It is stationary: it takes no account of the cap on rounds.
It is solved in whole cents and hundredths of a unit, so that agents can play it exactly.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple

from marketsim.mechanisms.supply_chain.economics import DEMANDS, Chain


class Contract(NamedTuple):
    """A quantity, and the payment for all of it."""

    quantity: float
    price_cents: int


class Solution(NamedTuple):
    """Both sides' strategies. Each mapping is by the buyer's demand."""

    chain: Chain
    proposals: Mapping[str, Contract | None]  # what a buyer offers; None if it can gain nothing, and leaves
    reservations: Mapping[str, int]  # the least profit that a buyer accepts
    dues: Mapping[str, int]  # the least profit that the seller accepts, if it believes in that demand
    opening: Contract  # the seller's first offer
    sceptical: Contract  # its offer once it has turned one down, when it believes that demand is high

    def buyer_profit(self, demand: str, contract: Contract | None) -> int:
        """A buyer's expected profit, before any discount."""
        return _buyer_profit(self.chain, demand, contract)

    def buyer_accepts(self, demand: str, contract: Contract) -> bool:
        """Whether an offer is worth as much as proposing next round."""
        return self.buyer_profit(demand, contract) >= self.reservations[demand]

    def seller_accepts(self, contract: Contract) -> bool:
        """It believes that demand is low only of an offer that a high-demand buyer would not gain by making."""
        tempting = self.buyer_profit("high", contract) > self.buyer_profit("high", self.proposals["high"])
        return contract.price_cents - self.chain.cost(contract.quantity) >= self.dues["high" if tempting else "low"]

    def path(self, demand: str, first: str) -> tuple[int, Contract | None]:
        """The round in which bargaining ends, and the contract, if there is one."""
        if first == "seller" and self.buyer_accepts(demand, self.opening):
            return 1, self.opening
        return 2 if first == "seller" else 1, self.proposals[demand]


def proposer_share(chain: Chain) -> float:
    """b: what a proposing buyer keeps if its demand is known. If neither minds waiting, it is the limit, a half."""
    both = chain.buyer_patience * chain.seller_patience
    return (1 - chain.seller_patience) / (1 - both) if both < 1 else 0.5


@lru_cache(maxsize=1024)
def solve(chain: Chain) -> Solution:
    """The equilibrium for any parameters."""
    dues = {demand: round((1 - proposer_share(chain)) * chain.first_best(demand)) for demand in DEMANDS}
    proposals = _proposals(chain, dues)
    reservations = {
        demand: math.ceil(chain.buyer_patience * _buyer_profit(chain, demand, proposals[demand])) for demand in DEMANDS
    }
    sceptical = _leaving(chain, "high", chain.best_quantity("high"), reservations["high"])
    solution = Solution(chain, proposals, reservations, dues, sceptical, sceptical)
    return solution._replace(opening=max(_openings(solution), key=lambda offer: _worth_to_seller(solution, offer)))


def _proposals(chain: Chain, dues: Mapping[str, int]) -> dict[str, Contract | None]:
    """High demand orders its best quantity. Low demand orders the most, up to its best, that high would not copy."""
    kept = chain.first_best("high") - dues["high"]
    signal = _largest(chain.best_quantity("low"), lambda q: chain.surplus("high", q) - dues["low"] <= kept)
    high, low = (
        Contract(quantity, chain.cost(quantity) + dues[demand])
        for demand, quantity in (("high", chain.best_quantity("high")), ("low", signal))
    )
    return {"high": high, "low": low if _buyer_profit(chain, "low", low) >= 0 else None}


def _openings(solution: Solution) -> list[Contract]:
    """The seller's best offers for serving high demand first, serving both at once, and serving low demand first."""
    chain, least = solution.chain, solution.reservations
    best_high, best_low = chain.best_quantity("high"), chain.best_quantity("low")
    # Up to this quantity, what low demand will just accept is too little for high demand.
    gap = least["high"] - least["low"]
    edge = _largest(best_high, lambda q: chain.revenue("high", q) - chain.revenue("low", q) < gap)
    pooled = [
        min((_leaving(chain, demand, quantity, least[demand]) for demand in DEMANDS), key=lambda c: c.price_cents)
        for quantity in (max(edge, best_low), max(round(edge + 0.01, 2), best_low))
    ]
    offers = [solution.sceptical, *pooled, _leaving(chain, "low", min(edge, best_low), least["low"])]
    return [offer for offer in offers if offer.price_cents >= chain.cost(offer.quantity)]


def _worth_to_seller(solution: Solution, offer: Contract) -> float:
    """Its expected profit: now from a buyer that accepts, and a round later from one that proposes instead."""
    chain, worth = solution.chain, 0.0
    for demand, chance in (("high", chain.chance_high), ("low", 1 - chain.chance_high)):
        if solution.buyer_accepts(demand, offer):
            worth += chance * (offer.price_cents - chain.cost(offer.quantity))
        elif solution.proposals[demand]:
            worth += chance * chain.seller_patience * solution.dues[demand]
    return worth


def _leaving(chain: Chain, demand: str, quantity: float, profit_cents: int) -> Contract:
    """The contract for a quantity that leaves a buyer that profit."""
    return Contract(quantity, chain.revenue(demand, quantity) - profit_cents)


def _buyer_profit(chain: Chain, demand: str, contract: Contract | None) -> int:
    return chain.revenue(demand, contract.quantity) - contract.price_cents if contract else 0


def _largest(most: float, holds: Callable[[float], bool]) -> float:
    """The largest quantity up to `most` at which something holds that holds for all smaller ones; or else 0."""
    if holds(most):
        return most
    failing = bisect_right(range(round(most * 100)), False, key=lambda hundredths: not holds(hundredths / 100))
    return max(failing - 1, 0) / 100
