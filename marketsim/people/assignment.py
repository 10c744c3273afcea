"""Which tier each person of an open market gets: the one that [assign] pins them to, or one drawn to meet a mix."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from marketsim.core.draws import Draws
from marketsim.core.errors import InputError
from marketsim.people.generate import members
from marketsim.people.inputs import Inputs
from marketsim.people.traits import GROUP, named, trait_names
from marketsim.spec.study import Scenario

_NOBODY = 1e-9  # a share this small is rounding


class Pool(NamedTuple):
    """Those of one group who are not pinned."""

    names: list[str]
    mix: Mapping[str, float]


class Assignment(NamedTuple):
    """How a scenario gives tiers, before any is drawn."""

    tiers: list[str]  # the first takes what a mix leaves
    groups: Mapping[str, str | None]  # of everyone
    pins: Mapping[str, str]
    pools: Mapping[str | None, Pool]  # one for each group, though it may be empty

    def given(self) -> list[str]:
        """The tiers that someone may get."""
        drawn = {tier for pool in self.pools.values() if pool.names for tier in shares(self.tiers, pool.mix)}
        return [tier for tier in self.tiers if tier in drawn or tier in self.pins.values()]

    def draw(self, draws: Draws) -> dict[str, str]:
        """Everyone's tier.

        The groups round their shares at offsets spread evenly from 0 to 1, so that some round up as others round down.
        """
        if list(self.pools) == [None]:
            assigned = assign_tiers(self.pools[None].names, self.tiers, self.pools[None].mix, draws)
        else:
            assigned = {}
            for place, group in enumerate(draws.shuffled("group", self.pools, repr)):
                offset = (place + draws.uniform("offset")) / len(self.pools)
                assigned |= _within_group(self.pools[group], self.tiers, offset, draws)
        return {name: self.pins.get(name) or assigned[name] for name in self.groups}

    def chances(self) -> dict[str, Mapping[str, float]]:
        """Each person's chance of each tier that they may get."""
        chances: dict[str, Mapping[str, float]] = {name: {tier: 1.0} for name, tier in self.pins.items()}
        for names, mix in self.pools.values():
            own = shares(self.tiers, mix)
            if list(self.pools) == [None]:
                drawn = list(assign_tiers(names, self.tiers, mix, Draws()).values())
                own = {tier: drawn.count(tier) / len(names) for tier in self.tiers if tier in drawn}
            chances |= dict.fromkeys(names, own)
        return chances


def shares(tiers: Sequence[str], mix: Mapping[str, float]) -> dict[str, float]:
    """The share of each tier that has any. The first has what the others leave."""
    others = {name: mix.get(name, 0.0) for name in tiers[1:]}
    return {
        name: share for name, share in {tiers[0]: 1 - math.fsum(others.values()), **others}.items() if share > _NOBODY
    }


def assignment_of(scenario: Scenario, inputs: Inputs) -> Assignment:
    """Raises InputError if [assign] names a person, group, column or tier that there is not."""
    tiers = list(scenario.tiers)
    groups = {person.name: dict(person.traits).get(GROUP) for person in inputs.people} or {
        name: group for group, names in members(scenario.population).items() for name in names
    }
    mixes = dict.fromkeys(groups.values(), scenario.mix)
    pins: dict[str, str] = {}
    if assign := scenario.assign:
        known = [group for group in mixes if group] if inputs.people else list(scenario.population.groups)
        chosen: dict[str | None, str] = {}
        for given, tier in assign.groups.items():
            group: str | None = named("assign.groups", given, "group", known)
            mixes[group] = {tier: 1.0} if isinstance(tier, str) else tier
            chosen.pop(group, None)
            if len(own := shares(tiers, mixes[group])) == 1:  # such a mix leaves nothing to chance
                [chosen[group]] = own
        pins = {name: chosen[group] for name, group in groups.items() if group in chosen}
        pins |= _by_column(assign.column, tiers, inputs) if assign.column else {}
        for given, tier in assign.people.items():
            pins[given if given in groups else named("assign.people", given, "person", list(groups))] = tier
    pools = {group: Pool([], mixes[group]) for group in dict.fromkeys(groups.values())}
    for name, group in groups.items():
        if name not in pins:
            pools[group].names.append(name)
    return Assignment(tiers, groups, pins, pools)


def _by_column(column: str, tiers: Sequence[str], inputs: Inputs) -> dict[str, str]:
    """The tier that a column of the people file gives each person who has a value there."""
    if not inputs.people:
        raise InputError("assign.column: it names a column of a people file, and population.people is not set.")
    try:
        trait = named("assign.column", column, "further column", trait_names(inputs.people))
    except InputError as error:
        raise InputError("\n  ".join([str(error), *inputs.notes])) from None
    return {
        person.name: named(f"assign.column: {trait} of {person.name}", value, "tier", tiers)
        for person in inputs.people
        if (value := dict(person.traits).get(trait))
    }


def _within_group(pool: Pool, tiers: Sequence[str], offset: float, draws: Draws) -> dict[str, str]:
    """As `assign_tiers`, but a share is rounded up or down at random, so that it is exactly each person's chance.

    The shuffled people stand evenly along a line from 0 to 1, and each tier takes a length of it from alternate ends.
    """
    queue = draws.shuffled("queue", pool.names)
    assigned = dict.fromkeys(pool.names, next(iter(shares(tiers, pool.mix))))
    taken = [0.0, 0.0]  # from the front, and from the back
    for number, tier in enumerate(tiers[1:]):
        end, share = number % 2, pool.mix.get(tier, 0.0)
        start = 1 - taken[end] - share if end else taken[end]
        taken[end] += share
        assigned |= {name: tier for at, name in enumerate(queue) if 0 <= (at + offset) / len(queue) - start < share}
    return assigned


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
