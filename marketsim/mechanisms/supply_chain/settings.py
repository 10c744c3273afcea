"""The settings of the supply chain, and the negotiations that they stand for."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from marketsim.core.draws import Draws
from marketsim.core.errors import InputError
from marketsim.core.limits import MAX_PRICE_CENTS
from marketsim.core.mechanism import Cast, Labels
from marketsim.mechanisms.bargaining import pairs
from marketsim.mechanisms.supply_chain.economics import DEMANDS, Chain
from marketsim.people.inputs import Inputs
from marketsim.spec.fields import Dollars, Section, Share, cents
from marketsim.spec.market import Rounds
from marketsim.spec.study import Scenario
from marketsim.spec.tiers import policy_of, with_members

Units = Annotated[float, Field(ge=0, le=1e9)]
Patience = Annotated[list[Share], Field(min_length=2, max_length=2)]  # the buyer's, then the seller's


class Told(Section):
    """The patience that both agents are told a side has, in place of the one that it is scored on."""

    buyer: Share | None = None
    seller: Share | None = None


class SupplySettings(pairs.PairSettings):
    """docs/studies.md describes each key."""

    rounds: Rounds = 10  # of one offer each; the last can still be answered
    first: Literal["seller", "buyer", "both"] = "both"
    retail: Dollars = 60.0
    cost: Dollars = 30.0
    demand_high: Units = 80.0
    demand_low: Units = 40.0
    demand_spread: Units = 10.0
    chance_high: Share = 0.5
    patience: Annotated[list[Patience], Field(min_length=1)] = Field(default_factory=lambda: [[0.9, 0.9]])
    told_patience: Told = Told()

    @field_validator("patience", mode="before")
    @classmethod
    def _pairs(cls, given: Any) -> Any:
        """One pair stands for a list of one."""
        if not isinstance(given, list):
            raise ValueError("give the buyer's and the seller's, as [0.9, 0.4], or a list of such pairs")
        return [given] if given and not isinstance(given[0], list) else given

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if not 0 < cents(self.cost) < cents(self.retail):
            raise ValueError(f"the cost, {self.cost:g}, must be above 0 and below the retail price, {self.retail:g}")
        if self.demand_low >= self.demand_high:
            raise ValueError(f"demand_low, {self.demand_low:g}, must be below demand_high, {self.demand_high:g}")
        if len(set(map(tuple, self.patience))) < len(self.patience):
            raise ValueError("a pair is listed twice under patience")
        chain = self.chain(1, 1)
        if chain.first_best("low") <= 0:
            raise ValueError("no order is profitable at low demand; raise demand_low, or lower cost or demand_spread")
        if chain.retail_cents * chain.best_quantity("high") > MAX_PRICE_CENTS:
            raise ValueError("an order at high demand would be worth more than the largest price")
        return self

    def chain(self, buyer_patience: float, seller_patience: float) -> Chain:
        """The game as the agents are told it, in the cell that is scored with this patience."""
        told = self.told_patience
        return Chain(
            cents(self.retail),
            cents(self.cost),
            self.demand_high,
            self.demand_low,
            self.demand_spread,
            self.chance_high,
            buyer_patience if told.buyer is None else told.buyer,
            seller_patience if told.seller is None else told.seller,
        )


class SupplyDesign(pairs.PairDesign[SupplySettings]):
    """Pairs of tiers x patience x first proposer x demand."""

    def cells(self, scenario: Scenario[SupplySettings], inputs: Inputs) -> Sequence[Labels]:
        settings = scenario.market
        pairs.refuse_unused(scenario)
        for name, tier in with_members(scenario.tiers):
            if policy_of(tier) == "equilibrium" and (settings.fee or settings.rounds < 2):
                raise InputError(f"tiers.{name}: the equilibrium is of a game with no fee and at least 2 rounds.")
        tiers = pairs.pairings(scenario)
        return [
            {**pair, "first": first, "demand": demand, "buyer_patience": float(buyer), "seller_patience": float(seller)}
            for buyer, seller in settings.patience
            for first in settings.openers()
            for demand in DEMANDS
            for pair in tiers
        ]

    def cast(
        self, scenario: Scenario[SupplySettings], inputs: Inputs, labels: Labels, people: Draws, tiers: Draws
    ) -> Cast:
        """The item and the want are of one unit, so that the seller's item says nothing of demand."""
        settings = scenario.market
        return pairs.two_people(labels, "Stock", cents(settings.retail), cents(settings.cost), cents(settings.retail))
