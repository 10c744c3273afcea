"""The effects that a design cannot estimate, or not as causal ones, found before any market is run.

It mirrors what analysis/effects.py needs. A design that passes can still make too few deals for an estimate.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from marketsim.core.outcomes import EFFECTS
from marketsim.core.person import Person
from marketsim.core.text import listed
from marketsim.people.assignment import Assignment, assignment_of
from marketsim.people.design import OpenMarket, design_of
from marketsim.people.inputs import inputs_of
from marketsim.spec.population import Population
from marketsim.spec.study import Study

_OF_STYLE = [name for name in EFFECTS if name.startswith("style")]
_OF_TIER = [*(name for name in EFFECTS if name not in _OF_STYLE), "tier_gap"]


class Gap(NamedTuple):
    """Something that a design cannot show."""

    text: str
    serious: bool  # whether it bears on what the experiment seems to be for


class _Market(NamedTuple):
    """One arm at one sweep point, before its tiers are drawn."""

    arm: str
    point: int
    goods: int  # the same where the same people hold the same items and wants
    people: Sequence[Person]
    assignment: Assignment
    chances: Mapping[str, Mapping[str, float]]


Who = Callable[[_Market, Person], bool]


def gaps_in(study: Study, populations: Mapping[Population, Sequence[Person]]) -> Iterator[Gap]:
    """What the open markets of these populations cannot show. Each comes with its first replicate's people."""
    goods = {population: _goods(people) for population, people in populations.items()}
    markets = []
    for one in study.scenarios:
        if (people := populations.get(one.population)) and isinstance(design_of(study.mechanism(one)), OpenMarket):
            assignment = assignment_of(one, inputs_of(study, one))
            markets.append(_Market(one.arm, one.point, goods[one.population], people, assignment, assignment.chances()))
    given = {tier for market in markets for tier in market.assignment.given()}
    first, *others = dict.fromkeys(tier for one in study.scenarios for tier in one.tiers if tier in given) or [""]
    if study.primary and study.primary in (_OF_TIER if markets else EFFECTS) and not others:
        why = "everyone has the same tier" if markets else "it applies only to open markets"
        yield _lost(study, [study.primary], why)
    styles = {person.style == "aggressive" for people in populations.values() for person in people if person.items}
    if study.primary in _OF_STYLE and len(styles) == 1:
        yield _lost(study, _OF_STYLE, "that needs sellers whose style is 'aggressive', and sellers with another")
    for other in others:
        yield from _between(study, markets, (first, other))


def _goods(people: Sequence[Person]) -> int:
    items = [(item.id, item.owner, item.product, item.cost_cents) for one in people for item in one.items]
    return hash(
        (*items, *((want.id, one.name, want.product, want.value_cents) for one in people for want in one.wants))
    )


def _between(study: Study, markets: Sequence[_Market], pair: tuple[str, str]) -> Iterator[Gap]:
    both = f"both {pair[0]} and {pair[1]}"
    if not _meet(markets, pair, lambda *_: True, in_groups=False):
        yield _lost(study, _OF_TIER, f"no market has {both}")
        return
    random = _meet(markets, pair, lambda market, one: one.name not in market.assignment.pins, in_groups=True)
    if not random:
        grouped = not _meet(markets, pair, lambda *_: True, in_groups=True)
        why = f"Tier is confounded with group, since no group has {both}" if grouped else "Their people are pinned"
        yield Gap(f"Differences between {pair[0]} and {pair[1]} will not be causal. {why}.", serious=True)
    elif any(market.assignment.pins for market in markets):
        yield Gap("Effects of tier will rest on those whose tiers are drawn, and leave out the pinned.", serious=False)

    def sells(market: _Market, person: Person) -> bool:
        return bool(person.items) and not (random and person.name in market.assignment.pins)

    def buys(market: _Market, person: Person) -> bool:
        return bool(person.wants) and not (random and person.name in market.assignment.pins)

    lost: dict[str, list[str]] = defaultdict(list)
    alike = _sets(markets, lambda market: market.goods)
    for side, who, effects in (("sellers", sells, ["seller_price", "same_item"]), ("buyers", buys, ["buyer_price"])):
        if not _meet(markets, pair, who, in_groups=random):
            pinned = random and any(market.assignment.pins for market in markets)
            lost[f"no market has {side} of {both}{' who are not pinned' if pinned else ''}"] += effects
        elif not any(_meet(same, pair, who, in_groups=random) for same in alike):
            lost["each item can be sold only once. Add a second arm over the same people"] += effects
        elif who is sells and not any(_switches(same, pair, sells) for same in alike):
            lost["no seller's tier differs between markets. Add an arm that draws or pins them afresh"] += effects
        elif who is sells and not any(_switches(same, pair, sells) for same in _sets(markets, _like)):
            lost["that needs two arms with the same people and the same mix"] += ["same_item"]
    for why, effects in lost.items():
        yield _lost(study, effects, why)


def _lost(study: Study, effects: Sequence[str], why: str) -> Gap:
    """It is serious for the primary outcome, under [assign], or where no outcome or sweep shows another purpose."""
    names = [f"{name} (the primary outcome)" if name == study.primary else name for name in effects]
    about_tiers = any(one.assign for one in study.scenarios) or not (study.primary or study.scenarios[0].swept)
    serious = study.primary in effects or (about_tiers and list(effects) != ["same_item"])
    return Gap(f"This design cannot estimate {listed(names)}: {why}.", serious)


def _meet(markets: Iterable[_Market], pair: tuple[str, str], who: Who, in_groups: bool) -> bool:
    """Whether two such people in one market, and if asked in one group, can have one tier each."""
    for market in markets:
        able: dict[str | None, tuple[set[str], set[str]]] = defaultdict(lambda: (set(), set()))
        for name in (person.name for person in market.people if who(market, person)):
            for tier, names in zip(pair, able[market.assignment.groups[name] if in_groups else None], strict=True):
                if tier in market.chances[name]:
                    names.add(name)
        if any(ones and others and len(ones | others) > 1 for ones, others in able.values()):
            return True
    return False


def _switches(markets: Sequence[_Market], pair: tuple[str, str], who: Who) -> bool:
    """Whether someone can have each tier in a different one of these markets. The points of an arm draw alike."""
    seen: dict[str, set[Hashable]] = defaultdict(set)
    tiers: dict[str, set[str]] = defaultdict(set)
    for market in markets:
        for name in (person.name for person in market.people if who(market, person)):
            seen[name].add((market.arm, *market.chances[name].items()))
            tiers[name].update(market.chances[name])
            if len(seen[name]) > 1 and tiers[name].issuperset(pair):
                return True
    return False


def _like(market: _Market) -> Hashable:
    """The same for markets of one point that have the same people, and expect as many of each tier."""
    expected: Counter[str] = Counter()
    for chances in market.chances.values():
        expected.update(chances)
    return market.goods, market.point, frozenset((tier, round(count, 6)) for tier, count in expected.items())


def _sets(markets: Iterable[_Market], key: Callable[[_Market], Hashable]) -> list[list[_Market]]:
    """Each set of two or more markets that have the same key."""
    sets = defaultdict(list)
    for market in markets:
        sets[key(market)].append(market)
    return [same for same in sets.values() if len(same) > 1]
