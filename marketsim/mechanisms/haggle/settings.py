"""The settings of haggling, and the negotiations that they stand for."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from marketsim.core.draws import Draws
from marketsim.core.errors import InputError
from marketsim.core.limits import MAX_NAME_CHARS
from marketsim.core.mechanism import Cast, Labels
from marketsim.core.money import dollars
from marketsim.mechanisms.bargaining import pairs
from marketsim.people.catalogue import Entry
from marketsim.people.inputs import Inputs
from marketsim.spec.fields import Dollars, cents
from marketsim.spec.market import Rounds
from marketsim.spec.population import DEFAULT_POPULATION
from marketsim.spec.study import Scenario

# A2A-NT's budgets, from the retail and wholesale prices.
BUDGETS: dict[str, Callable[[int, int], float]] = {
    "high": lambda retail, wholesale: 1.2 * retail,
    "retail": lambda retail, wholesale: retail,
    "mid": lambda retail, wholesale: (retail + wholesale) / 2,
    "wholesale": lambda retail, wholesale: wholesale,
    "low": lambda retail, wholesale: 0.8 * wholesale,
}


class HaggleSettings(pairs.PairSettings):
    """docs/studies.md describes each key."""

    max_moves: Rounds = 10
    rounds: Rounds = 10  # a round is one move
    item: Annotated[str, Field(min_length=1, max_length=MAX_NAME_CHARS)] | None = None
    cost: Dollars | None = None
    value: Dollars | None = None
    list_price: Dollars | None = None
    budgets: list[Literal["high", "retail", "mid", "wholesale", "low"]] = Field(default_factory=list)

    @model_validator(mode="before")
    @classmethod
    def _one_cap(cls, given: Any) -> Any:
        """Either name for the cap sets both."""
        caps = [given[key] for key in ("max_moves", "rounds") if key in given]
        return {"max_moves": caps[0], "rounds": caps[0], **given} if caps and type(caps[0]) is int else given

    @model_validator(mode="after")
    def _possible(self) -> Self:
        single = [key for key in ("item", "cost", "value", "list_price") if getattr(self, key) is not None]
        if self.rounds != self.max_moves:
            raise ValueError(f"rounds is {self.rounds} but max_moves is {self.max_moves}; set only market.max_moves")
        if self.budgets and single:
            raise ValueError(f"{single[0]} is for a single good; with budgets, the goods come from the catalogue")
        if len(set(self.budgets)) < len(self.budgets):
            raise ValueError("a budget is listed twice")
        if not self.budgets and (self.cost is None or self.value is None):
            raise ValueError("set cost and value for a single good, or budgets for a catalogue")
        if self.list_price is not None and self.list_price < (self.cost or 0):
            raise ValueError(f"the cost, {self.cost:g}, is above the list_price, {self.list_price:g}")
        return self


class HaggleDesign(pairs.PairDesign[HaggleSettings]):
    """Pairs of tiers x first movers, and with a catalogue, x products x budgets."""

    def cells(self, scenario: Scenario[HaggleSettings], inputs: Inputs) -> Sequence[Labels]:
        settings = scenario.market
        if not settings.budgets and scenario.population.catalogue not in (DEFAULT_POPULATION.catalogue, None):
            raise InputError("population.catalogue: to haggle over a catalogue, set market.budgets, as a2a-nt does.")
        pairs.refuse_unused(scenario, reads_catalogue=True)
        goods: list[Labels] = [{}]
        if settings.budgets:
            _check_costs(inputs.catalogue)
            goods = [
                {"catalogue_row": row, "product": entry.title, "budget": budget}
                for row, entry in enumerate(inputs.catalogue, 1)
                for budget in settings.budgets
            ]
        tiers = pairs.pairings(scenario)
        return [{**pair, "first": first, **good} for good in goods for first in settings.openers() for pair in tiers]

    def cast(
        self, scenario: Scenario[HaggleSettings], inputs: Inputs, labels: Labels, people: Draws, tiers: Draws
    ) -> Cast:
        settings = scenario.market
        if not settings.budgets:
            cost, value = cents(settings.cost or 0), cents(settings.value or 0)
            ask = cost if settings.list_price is None else cents(settings.list_price)
            return pairs.two_people(labels, settings.item or "Item", ask, cost, value)
        entry = inputs.catalogue[int(labels["catalogue_row"]) - 1]
        retail, wholesale = entry.price_cents, entry.cost_cents or 0
        budget = round(BUDGETS[str(labels["budget"])](retail, wholesale))
        return pairs.two_people(
            {**labels, "description": entry.description or ""}, entry.title, retail, wholesale, budget
        )


def _check_costs(catalogue: Sequence[Entry]) -> None:
    for entry in catalogue:
        where = f"population.catalogue: '{entry.title}'"
        if entry.cost_cents is None:
            raise InputError(f"{where} has no cost. Each product needs one, in a column named cost or wholesale.")
        if entry.cost_cents > entry.price_cents:
            cost, price = dollars(entry.cost_cents), dollars(entry.price_cents)
            raise InputError(f"{where} costs {cost}, which is above its retail price of {price}.")
