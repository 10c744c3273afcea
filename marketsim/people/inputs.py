"""Reads the styles, the catalogue and the people that a study's files hold."""

from functools import lru_cache
from typing import NamedTuple

from marketsim.core.person import Person
from marketsim.people.catalogue import Entry, review_catalogue
from marketsim.people.people_file import review_people
from marketsim.people.styles import Styles
from marketsim.spec.layers import parse_toml, validated, wrap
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
    return [*read, *study.idle]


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
