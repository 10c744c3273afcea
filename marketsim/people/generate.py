"""Generates people who both buy and sell, from a catalogue. Every distribution here is an assumption."""

import itertools
import json
import math
from collections.abc import Mapping, Sequence
from functools import lru_cache

from marketsim.core.draws import Draws
from marketsim.core.limits import MAX_PRICE_CENTS
from marketsim.core.person import Item, Owned, Person, Want
from marketsim.people import personas
from marketsim.people.catalogue import Entry
from marketsim.people.names import name_of
from marketsim.people.styles import Styles
from marketsim.people.traits import GROUP, told_traits, with_persona
from marketsim.spec.fields import cents
from marketsim.spec.population import Group, Population

# Each condition's share of items, and what it does to the catalogue's typical price.
_CONDITIONS = {"poor": 0.05, "fair": 0.2, "good": 0.45, "like new": 0.22, "new": 0.08}
_WORTH = {"poor": 0.55, "fair": 0.8, "good": 1.0, "like new": 1.15, "new": 1.3}
_LEAST_CONDITIONS = {"fair": 0.25, "good": 0.55, "like new": 0.2}
_ASK = 1.15  # an asking price, as a share of the item's worth
_FLOOR = (0.5, 0.9)  # the range of a floor, as a share of the item's worth
_WORTH_SPREAD = 0.15  # standard deviations of logarithms
_VALUE_SPREAD = 0.3
_ACTIVITY_SPREAD = 0.6
_NO_GROUP = Group()
_TRIES = 20  # to draw a product that a person does not already sell, want or own


def generate_people(
    population: Population, catalogue: tuple[Entry, ...], styles: Styles, draws: Draws, with_personas: bool = True
) -> tuple[Person, ...]:
    """The people of one replicate. Wants are drawn mainly from what others sell, or little would trade."""
    return _generate(population.model_dump_json(), catalogue, styles.model_dump_json(), draws.name, with_personas)


def members(population: Population) -> dict[str | None, list[str]]:
    """The names in each group that has any, which are the same in every replicate. Those in no group are under None."""
    names = map(name_of, itertools.count())
    return {group: list(itertools.islice(names, size)) for group, size in population.sizes().items() if size}


def persona_of(population: Population) -> list[str]:
    """The traits that generated people's agents are told. Raises InputError for one that they do not have."""
    return told_traits(population.persona, [*([GROUP] if population.groups else []), *personas.TRAITS])


@lru_cache(maxsize=1)  # the arms and sweep points of a replicate come one after another, and share their people
def _generate(
    settings: str, catalogue: tuple[Entry, ...], styles: str, stream: tuple[str | int, ...], with_personas: bool
) -> tuple[Person, ...]:
    population = Population.model_validate(json.loads(settings))
    generator = _Generator(population, catalogue, Styles.model_validate_json(styles), Draws(*stream), with_personas)
    items, wants, owns = (generator.allocate(things) for things in ("items", "wants", "owns"))
    sellers = [generator.seller(name, group, items[name]) for group, own in generator.groups.items() for name in own]
    return tuple(generator.with_needs(person, wants[person.name], owns[person.name]) for person in sellers)


class _Generator:
    def __init__(
        self, population: Population, catalogue: Sequence[Entry], styles: Styles, draws: Draws, with_personas: bool
    ) -> None:
        self.groups = members(population)
        self._population = population
        self._styles = styles
        self._draws = draws
        self._with_personas = with_personas
        self._told = persona_of(population)
        self._variants: dict[str, list[Entry]] = {}
        for entry in catalogue:
            self._variants.setdefault(entry.title, []).append(entry)
        self._products = list(self._variants)
        self._on_sale: list[Entry] = []  # one for each item so far, whatever its stock, which so changes no want
        self._item_ids = map("i{}".format, itertools.count(1))
        self._wants = 0

    def allocate(self, things: str) -> dict[str, int]:
        """How many items, wants or owned things each person has. Some have many, and each group's total is exact."""
        counts = {}
        for group, names in self.groups.items():
            weights = [math.exp(_ACTIVITY_SPREAD * self._draws.normal(f"{things} {name}")) for name in names]
            scale = round(self._population.of(group, things) * len(names)) / math.fsum(weights)
            due, given = 0.0, 0
            for name, weight in zip(names, weights, strict=True):
                due += weight * scale
                counts[name] = round(due) - given
                given += counts[name]
        return counts

    def seller(self, name: str, group: str | None, count: int) -> Person:
        """A person with a style, quirks, a persona and items."""
        population, draws = self._population, self._draws.stream(name)
        own = _NO_GROUP if group is None else population.groups[group]
        style = _weighted_choice(draws, "style", {label: style.share for label, style in self._styles.styles.items()})
        quirks = {label: quirk for label, quirk in self._styles.quirks.items() if draws.chance(label, quirk.share)}
        markup = self._styles.styles[style].markup
        items = []
        for index in range(count):
            items.append(item := self._item(name, markup, own.quantity > 1, draws.stream("item", index)))
            if own.quantity > 1:
                items += [item._replace(id=next(self._item_ids)) for _ in range(own.quantity - 1)]
        within, stay = population.arrive_within, population.stay
        arrives = float(int(within * self._draws.uniform(f"arrives {name}"))) if within else 0.0
        bio, traits = (personas.bio(draws), personas.traits(draws)) if self._with_personas else ("", ())
        person = Person(
            name,
            cents(population.of(group, "budget")),
            tuple(items),
            style=style,
            notes=" ".join(quirk.note for quirk in quirks.values()),
            quirks=tuple(quirks),
            arrives=arrives,
            leaves=stay and arrives + stay,
            bio=bio if own.bio is None else own.bio,
            traits=traits if group is None else ((GROUP, group), *traits),
            allowance_cents=cents(population.of(group, "allowance")),
        )
        return with_persona(person, self._told)

    def with_needs(self, person: Person, wants: int, owns: int) -> Person:
        """The person with wants and things already owned. Call it once everyone has their items."""
        taken = {item.product for item in person.items}
        wanted, owned = [], []
        for index in range(wants):
            draws = self._draws.stream(person.name, "want", index)
            if entry := self._new_product(taken, draws):
                wanted.append(self._want(entry, draws))
        for index in range(owns):
            if entry := self._new_product(taken, self._draws.stream(person.name, "owns", index)):
                owned.append(Owned(entry.title, (entry.title,)))
        return person._replace(wants=tuple(wanted), owns=tuple(owned))

    def _any_entry(self, key: str, draws: Draws) -> Entry:
        return draws.choice(f"variant {key}", self._variants[draws.choice(f"product {key}", self._products)])

    def _item(self, owner: str, markup: float, stock: bool, draws: Draws) -> Item:
        entry = self._any_entry("", draws)
        self._on_sale.append(entry)
        condition = _weighted_choice(draws, "condition", _CONDITIONS)
        scale = _WORTH[condition] * math.exp(_WORTH_SPREAD * draws.normal("worth"))
        low, high = _FLOOR
        floor = entry.price_cents * (low + (high - low) * draws.uniform("floor"))
        cost = _rounded(scale * (floor if entry.cost_cents is None else entry.cost_cents))
        ask = max(cost, _rounded(scale * entry.price_cents * _ASK * (1 + markup)))
        description = None
        if self._with_personas:
            description = entry.description or personas.description(entry.category, condition, stock, draws)
        return Item(
            next(self._item_ids),
            owner,
            entry.title,
            entry.title,
            brand=entry.brand,
            condition=condition,
            ask_cents=ask,
            cost_cents=cost,
            description=description,
        )

    def _new_product(self, taken: set[str], draws: Draws) -> Entry | None:
        on_sale = bool(self._on_sale) and draws.chance("overlap", self._population.overlap)
        for attempt in range(_TRIES):
            entry = draws.choice(f"sale {attempt}", self._on_sale) if on_sale else self._any_entry(str(attempt), draws)
            if entry.title not in taken:
                taken.add(entry.title)
                return entry
        return None

    def _want(self, entry: Entry, draws: Draws) -> Want:
        self._wants += 1
        brand = entry.brand if draws.chance("brand", self._population.brand_needs) else None
        fussy = draws.chance("fussy", self._population.condition_needs)
        condition = _weighted_choice(draws, "condition", _LEAST_CONDITIONS) if fussy else None
        value = _rounded(entry.price_cents * math.exp(_VALUE_SPREAD * draws.normal("value")))
        return Want(f"w{self._wants}", entry.title, (entry.title,), brand, condition, value_cents=value)


def _weighted_choice(draws: Draws, key: str, weights: Mapping[str, float]) -> str:
    left = draws.uniform(key) * math.fsum(weights.values())
    for name, weight in weights.items():
        left -= weight
        if left < 0:
            return name
    return max(weights, key=weights.__getitem__)


def _rounded(price_cents: float) -> int:
    """A price as a person would name it."""
    step = 1 if price_cents < 100 else 25 if price_cents < 500 else 100
    return min(round(price_cents / step) * step, MAX_PRICE_CENTS)
