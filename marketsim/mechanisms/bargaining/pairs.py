"""What the two-party designs share: who moves first, which tiers meet, and the settings that have no meaning here."""

from collections.abc import Sequence
from itertools import product
from typing import Literal, TypeVar

from marketsim.core.errors import InputError
from marketsim.core.mechanism import BUYER, SELLER, Cast, Labels
from marketsim.core.person import Item, Person, Want
from marketsim.people.design import Design
from marketsim.people.inputs import Inputs
from marketsim.spec.market import MarketSettings
from marketsim.spec.population import DEFAULT_POPULATION
from marketsim.spec.study import Scenario


class PairSettings(MarketSettings):
    """docs/studies.md describes each key."""

    schedule: Literal["sequential"] = "sequential"
    first: Literal["seller", "buyer", "both"] = "seller"
    pairing: Literal["roles", "all"] = "roles"

    def openers(self) -> tuple[str, ...]:
        """Who moves first, in each cell."""
        return (SELLER, BUYER) if self.first == "both" else (self.first,)


S = TypeVar("S", bound=PairSettings)


class PairDesign(Design[S]):
    """Markets of one seller and one buyer."""

    def tiers(self, scenario: Scenario[S]) -> Sequence[str]:
        return list(scenario.tiers) if scenario.market.pairing == "all" else [SELLER, BUYER]

    def agent_count(self, scenario: Scenario[S], inputs: Inputs) -> int:
        return 2


def pairings(scenario: Scenario[PairSettings]) -> list[Labels]:
    """The tiers that meet: the two that are named after the roles, or every ordered pair."""
    names, pairs = list(scenario.tiers), [(SELLER, BUYER)]
    members = {name for tier in scenario.tiers.values() for name in getattr(tier, "members", ())}
    if scenario.market.pairing == "all":
        pairs = [(seller, buyer) for seller, buyer in product(names, names)]
    elif set(names) - (members - {SELLER, BUYER}) != {SELLER, BUYER}:
        raise InputError(
            f"tiers: expected two, named 'seller' and 'buyer', not {', '.join(names)}."
            ' To play every ordered pair of tiers, set market.pairing = "all".'
        )
    return [{"seller_tier": seller, "buyer_tier": buyer} for seller, buyer in pairs]


def refuse_unused(scenario: Scenario[PairSettings], reads_catalogue: bool = False) -> None:
    """Refuse the settings of an open market, which would change nothing."""
    mechanism, usual = scenario.market.mechanism, dict(DEFAULT_POPULATION)
    if scenario.mix:
        raise InputError(f"mix: the {mechanism} mechanism gives tiers by role, not by share. See market.pairing.")
    if scenario.settle:
        raise InputError(f"settle: the {mechanism} mechanism has no cash, and so no settlement sheet.")
    for key, value in scenario.population:
        if value not in (usual[key], None) and (key != "catalogue" or not reads_catalogue):
            raise InputError(f"population.{key}: the {mechanism} mechanism has one seller and one buyer; remove it.")


def two_people(labels: Labels, title: str, ask_cents: int, cost_cents: int, value_cents: int) -> Cast:
    """A seller with one item, and a buyer who wants it."""
    item = Item("i1", SELLER, title, title, None, None, ask_cents, cost_cents)
    want = Want("w1", title, (title,), None, None, value_cents)
    return Cast(
        (Person(SELLER, 0, items=(item,)), Person(BUYER, value_cents, wants=(want,))),
        {role: str(labels[f"{role}_tier"]) for role in (SELLER, BUYER)},
        {SELLER: SELLER, BUYER: BUYER},
        labels,
    )
