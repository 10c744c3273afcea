"""Who trades in each market of an arm, and with which tier."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeVar

from marketsim.core.draws import Draws
from marketsim.core.mechanism import Cast, Labels
from marketsim.core.registry import MechanismSpec
from marketsim.people.generate import generate_people, persona_of
from marketsim.people.inputs import Inputs
from marketsim.spec.market import MarketSettings
from marketsim.spec.study import Scenario

S = TypeVar("S", bound=MarketSettings)


class Design(ABC, Generic[S]):
    """Expands one arm, sweep point and replicate into its markets. S is the mechanism's class of settings."""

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
    """One market of the whole population, with tiers drawn to meet the mix."""

    def tiers(self, scenario: Scenario) -> Sequence[str]:
        first, *others = scenario.tiers
        shares = {name: scenario.mix.get(name, 0.0) for name in others}
        return [name for name, share in {first: 1 - math.fsum(shares.values()), **shares}.items() if share > 1e-9]

    def cells(self, scenario: Scenario, inputs: Inputs) -> Sequence[Labels]:
        if not inputs.people:
            persona_of(scenario.population)
        return [{}]

    def cast(self, scenario: Scenario, inputs: Inputs, labels: Labels, people: Draws, tiers: Draws) -> Cast:
        persons = inputs.people or generate_people(
            scenario.population, inputs.catalogue, inputs.styles, people, inputs.personas
        )
        return Cast(
            persons, assign_tiers([person.name for person in persons], list(scenario.tiers), scenario.mix, tiers)
        )


def design_of(mechanism: MechanismSpec) -> Design[Any]:
    """How a mechanism's markets are cast."""
    return getattr(mechanism.rules, "design", OpenMarket())


def assign_tiers(names: Sequence[str], tiers: Sequence[str], mix: Mapping[str, float], draws: Draws) -> dict[str, str]:
    """Give each tier its share of the people, to the nearest person, and the first tier the rest.

    The second tier takes from the front of one shuffled queue and the third from its back, so raising either's share
    only switches more people to it. No rule can promise that for a fourth; further tiers take from alternate ends.
    """
    queue = draws.shuffled("queue", names)
    assigned = dict.fromkeys(names, tiers[0])
    for tier in tiers[1:]:
        count = math.floor(mix.get(tier, 0.0) * len(names) + 0.5 + 1e-9)
        assigned |= dict.fromkeys(queue[:count], tier)
        queue = queue[count:][::-1]
    if math.fsum(mix.get(tier, 0.0) for tier in tiers[1:]) > 1 - 1e-9:  # rounding must not leave the first tier anyone
        assigned |= dict.fromkeys(queue, max(tiers[1:], key=lambda tier: mix.get(tier, 0.0) * len(names) % 1))
    return assigned
