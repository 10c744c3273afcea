"""The settings of the listing test, and the buyers that they stand for."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from marketsim.core.draws import Draws
from marketsim.core.errors import InputError
from marketsim.core.limits import MAX_NAME_CHARS, MAX_NOTE_CHARS, MAX_PEOPLE
from marketsim.core.mechanism import Cast, Labels
from marketsim.core.person import Person
from marketsim.mechanisms.listing_test.view import NO_OBSTACLE, OBSTACLES
from marketsim.people.design import Design
from marketsim.people.inputs import Inputs
from marketsim.spec.fields import Dollars, Section, cents
from marketsim.spec.market import MarketSettings
from marketsim.spec.population import DEFAULT_POPULATION
from marketsim.spec.study import Scenario

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_CHARS)]
Text = Annotated[str, Field(min_length=1, max_length=MAX_NOTE_CHARS)]
_SPREAD = 0.35  # standard deviation of the logarithm of a scripted buyer's value


class Segment(Section):
    """One kind of buyer."""

    brief: Text  # what a language model is told of them
    value: Dollars | None = None  # the median worth of the item to a scripted buyer; by default, its price


class ListingSettings(MarketSettings):
    """docs/listing-test.md describes each key."""

    rounds: Annotated[int, Field(ge=1, le=1)] = 1
    schedule: Literal["overlapping"] = "overlapping"
    item: Name
    price: Dollars
    wordings: Annotated[dict[Name, Text], Field(min_length=1)]
    segments: Annotated[dict[Name, Segment], Field(min_length=1)]
    circumstances: dict[Name, Annotated[list[Text], Field(min_length=1)]] = Field(default_factory=dict)
    obstacles: Annotated[dict[Name, Text], Field(min_length=1, max_length=50)] = Field(default_factory=OBSTACLES.copy)
    buyers: Annotated[int, Field(ge=1, le=MAX_PEOPLE)] = 30  # in each segment

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.guardrails or self.approval_above is not None:
            key = "guardrails" if self.guardrails else "approval_above"
            raise ValueError(f"a listing test makes no deal, so {key} would have nothing to stop; remove it")
        if any(name.casefold() == NO_OBSTACLE for name in self.obstacles):
            raise ValueError(f"'{NO_OBSTACLE}' is always a choice; remove it from obstacles")
        return self

    def idle(self) -> dict[str, str]:
        timing = ("think_seconds", "think_spread", "think_time", "approval_rounds")
        return super().idle() | dict.fromkeys(timing, "each buyer answers alone, and no deal is made")


class ListingDesign(Design[ListingSettings]):
    """Wordings x segments x tiers. A segment's buyers are the same in every wording and tier."""

    def cells(self, scenario: Scenario[ListingSettings], inputs: Inputs) -> Sequence[Labels]:
        settings = scenario.market
        if scenario.mix:
            raise InputError("mix: in a listing test every tier answers for every buyer; remove it.")
        if scenario.settle:
            raise InputError("settle: a listing test makes no deal, and so has no settlement sheet.")
        for key, value in scenario.population:
            if value != getattr(DEFAULT_POPULATION, key):
                raise InputError(
                    f"population.{key}: a listing test's buyers come from market.segments and market.buyers."
                )
        return [
            {"wording": wording, "segment": segment, "buyer_tier": tier}
            for wording in settings.wordings
            for segment in settings.segments
            for tier in scenario.tiers
        ]

    def agent_count(self, scenario: Scenario[ListingSettings], inputs: Inputs) -> int:
        return scenario.market.buyers

    def cast(
        self, scenario: Scenario[ListingSettings], inputs: Inputs, labels: Labels, people: Draws, tiers: Draws
    ) -> Cast:
        """A buyer's budget is the value that scripted tiers assume. It has no want, since no model is told one."""
        settings = scenario.market
        name = str(labels["segment"])
        segment, buyers = settings.segments[name], []
        median = cents(settings.price if segment.value is None else segment.value)
        for number in range(1, settings.buyers + 1):
            own = people.stream("buyer", name, number)
            notes = [segment.brief, *(own.choice(f"of {key}", lines) for key, lines in settings.circumstances.items())]
            value = round(median * math.exp(_SPREAD * own.normal("value")))
            buyers.append(Person(f"{name} {number}", value, notes="\n".join(notes)))
        names = [buyer.name for buyer in buyers]
        return Cast(
            tuple(buyers), dict.fromkeys(names, str(labels["buyer_tier"])), dict.fromkeys(names, "buyer"), labels
        )
