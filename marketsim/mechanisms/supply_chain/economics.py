"""The economics of a supply contract: a newsvendor who buys a quantity for a payment. Money is integer cents."""

from statistics import NormalDist
from typing import NamedTuple

DEMANDS = ("high", "low")

_NORMAL = NormalDist()


class Chain(NamedTuple):
    """What both sides know. Demand is normal about its mean, and never below zero."""

    retail_cents: int  # what the buyer gets for each unit that it sells
    unit_cost_cents: int  # what each unit costs the seller
    demand_high: float
    demand_low: float
    demand_spread: float  # the standard deviation
    chance_high: float
    buyer_patience: float  # what a profit one round later is worth
    seller_patience: float

    def mean(self, demand: str) -> float:
        """The mean of "high" or "low" demand."""
        return self.demand_high if demand == "high" else self.demand_low

    def revenue(self, demand: str, quantity: float) -> int:
        """The buyer's expected revenue: retail x E[min(D, q)]."""
        return round(self.retail_cents * (self._unmet(demand, 0) - self._unmet(demand, quantity)))

    def cost(self, quantity: float) -> int:
        """What the seller spends to make it."""
        return round(self.unit_cost_cents * quantity)

    def surplus(self, demand: str, quantity: float) -> int:
        """V(q): what the two sides expect to earn between them."""
        return self.revenue(demand, quantity) - self.cost(quantity)

    def best_quantity(self, demand: str) -> float:
        """The critical fractile, at which P(D > q) = cost / retail, to a hundredth of a unit."""
        margin = _NORMAL.inv_cdf(1 - self.unit_cost_cents / self.retail_cents)
        return round(max(self.mean(demand) + self.demand_spread * margin, 0.0), 2)

    def first_best(self, demand: str) -> int:
        """V*: the surplus at the best quantity."""
        return self.surplus(demand, self.best_quantity(demand))

    def _unmet(self, demand: str, quantity: float) -> float:
        """E[max(D - q, 0)]."""
        gap, spread = self.mean(demand) - quantity, self.demand_spread
        if spread == 0:
            return max(gap, 0.0)
        return spread * _NORMAL.pdf(gap / spread) + gap * _NORMAL.cdf(gap / spread)
