"""Reads the styles, the catalogue and the people that a study's files hold."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from marketsim.core.durations import duration_text
from marketsim.core.person import Person
from marketsim.people.catalogue import Entry, review_catalogue
from marketsim.people.people_file import review_people
from marketsim.people.styles import Styles
from marketsim.spec.layers import parse_toml, validated, wrap
from marketsim.spec.market import ONLY_CONTINUOUS
from marketsim.spec.study import Scenario, Study


class Inputs(NamedTuple):
    """What a scenario's files hold."""

    styles: Styles
    catalogue: tuple[Entry, ...] = ()
    people: tuple[Person, ...] = ()
    notes: tuple[str, ...] = ()  # what the readers inferred or left out, for the user to see


def inputs_of(study: Study, scenario: Scenario) -> Inputs:
    """Read a scenario's styles, and its catalogue or people."""
    population = scenario.population
    named = (population.styles, population.catalogue, population.people, population.matches)
    return _read(
        *(path and (study.names.get(path, path), study.files[path]) for path in named),
        encoding=population.encoding,
        timed=study.rules > 1,
    )


def notes_of(study: Study) -> list[str]:
    """What the readers of a study's files inferred or left out, and the settings that have no effect."""
    read = dict.fromkeys(note for scenario in study.scenarios for note in inputs_of(study, scenario).notes)
    stays = dict.fromkeys(note for scenario in study.scenarios for note in _about_stays(study, scenario))
    return [*read, *stays, *study.idle]


def _about_stays(study: Study, scenario: Scenario) -> Iterator[str]:
    people, market, population = inputs_of(study, scenario).people, scenario.market, scenario.population
    if not (duration := market.terms().duration):
        if any(one.arrives or one.leaves for one in people):
            yield f"The people's arrives and leaves have no effect: {ONLY_CONTINUOUS}."
        return
    if any(one.arrives >= duration for one in people) if people else (population.arrive_within or 0) > duration:
        yield "Some people arrive after the close. They count in means per person, with no deals."
    stays = [one.stay(duration) for one in people if one.arrives < duration]
    shortest = min((leaves - arrives for arrives, leaves in stays), default=min(population.stay or duration, duration))
    if shortest <= (think := max(market.think_time.get(name, market.think_seconds) for name in scenario.tiers)):
        yield (
            f"A stay of {duration_text(shortest)} leaves no time for a turn of {duration_text(think)}. "
            "A time with no unit is in seconds."
        )


File = tuple[str, bytes]


@lru_cache(maxsize=16)
def _read(
    styles: File,
    catalogue: File | None,
    people: File | None,
    matches: File | None,
    *,
    encoding: str | None,
    timed: bool,
) -> Inputs:
    inputs = Inputs(validated(Styles, wrap(parse_toml(*styles), styles[0]), ""))
    if people:
        persons, notes = review_people(*people, matches, encoding, timed=timed)
        return inputs._replace(people=persons, notes=tuple(notes))
    entries, notes = review_catalogue(*catalogue, encoding) if catalogue else ((), [])
    return inputs._replace(catalogue=entries, notes=tuple(notes))
