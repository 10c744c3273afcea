"""Who trades in each market of an arm, and with which tier."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from marketsim.core.draws import Draws
from marketsim.core.mechanism import Cast, Labels
from marketsim.core.registry import MechanismSpec
from marketsim.people.assignment import assign_tiers as assign_tiers  # released under this module
from marketsim.people.assignment import assignment_of, shares
from marketsim.people.generate import generate_people, persona_of
from marketsim.people.inputs import Inputs
from marketsim.spec.market import MarketSettings
from marketsim.spec.study import Scenario

S = TypeVar("S", bound=MarketSettings)


class Design(ABC, Generic[S]):
    """Expands one arm, sweep point and replicate into its markets. S is the mechanism's class of settings."""

    honours_assign = False  # whether `cast` gives tiers as people/assignment.py does. If not, [assign] is refused

    def tiers(self, scenario: Scenario[S]) -> Sequence[str]:
        """The tiers that someone gets."""
        return list(scenario.tiers)

    @abstractmethod
    def cells(self, scenario: Scenario[S], inputs: Inputs) -> Sequence[Labels]:
        """The labels of each market, which become columns of `markets`. Raises InputError if it cannot be run.

        Markets that differ only in labels ending in "_tier" share their random draws.
        """

    @abstractmethod
    def cast(self, scenario: Scenario[S], inputs: Inputs, labels: Labels, people: Draws, tiers: Draws) -> Cast:
        """One market's people and tiers. Every arm has the same `people` stream, and its own `tiers` stream."""

    def agent_count(self, scenario: Scenario[S], inputs: Inputs) -> int:
        """How many agents a market has, without drawing them. It only sizes batches of work."""
        return len(inputs.people) or scenario.population.size


class OpenMarket(Design[MarketSettings]):
    """One market of the whole population, with tiers pinned by [assign] or drawn to meet the mix."""

    honours_assign = True

    def tiers(self, scenario: Scenario) -> Sequence[str]:
        """Under [assign], any tier may be given: which are depends on the people, and `tiers_played` says."""
        return list(scenario.tiers if scenario.assign else shares(list(scenario.tiers), scenario.mix))

    def cells(self, scenario: Scenario, inputs: Inputs) -> Sequence[Labels]:
        if not inputs.people:
            persona_of(scenario.population)
        return [{}]

    def cast(self, scenario: Scenario, inputs: Inputs, labels: Labels, people: Draws, tiers: Draws) -> Cast:
        persons = inputs.people or generate_people(
            scenario.population, inputs.catalogue, inputs.styles, people, inputs.personas
        )
        assignment = assignment_of(scenario, inputs)
        return Cast(persons, assignment.draw(tiers), pinned=frozenset(assignment.pins))


def design_of(mechanism: MechanismSpec) -> Design[Any]:
    """How a mechanism's markets are cast."""
    return getattr(mechanism.rules, "design", OpenMarket())
