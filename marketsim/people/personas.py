"""Invented words for generated people and their goods. They set no value, and no scripted agent reads them.

A bio says nothing of a person's traits, so that a model learns those only from `population.persona`. Neither a bio nor
a description advises on bargaining.
"""

from collections.abc import Sequence
from itertools import product

from marketsim.core.draws import Draws
from marketsim.people.traits import Traits

TRAITS = ("age", "income", "job")

_AGES = ("18-29", "30-44", "45-59", "60+")
_JOBS = {
    "low": ("barista", "care worker", "cleaner", "shop assistant"),
    "middle": ("electrician", "librarian", "nurse", "teacher"),
    "high": ("dentist", "engineer", "lawyer", "pilot"),
}
_TRAITS = [
    tuple(zip(TRAITS, (age, income, job), strict=True)) for age in _AGES for income in _JOBS for job in _JOBS[income]
]

_HOMES = (
    "I live alone in a small flat.",
    "I share a house with two friends.",
    "I live with my partner and our dog.",
    "I live in a busy family home.",
    "I have just moved to this town.",
    "I live in a village, a long bus ride away.",
    "I rent a room near the centre.",
    "I live with my sister and her cat.",
)
_PASTIMES = (
    "I spend my weekends walking.",
    "I sing in a choir.",
    "I like cooking for friends.",
    "I read on most evenings.",
    "I help at a community garden.",
    "I am learning Portuguese.",
    "I swim before work.",
    "I follow the local football team.",
    "I go to the cinema every week.",
    "I like mending things.",
)
_HABITS = (
    "I have never traded second-hand before.",
    "I often go to flea markets.",
    "I hate to throw things away.",
    "I like a tidy home.",
    "A friend talked me into joining.",
    "I am curious about what others own.",
)
_BIOS = [" ".join(parts) for parts in product(_HOMES, _PASTIMES, _HABITS)]

# Each phrase must be true of anything in its category, and those under None of anything at all: a seedling, or a house.
_NEW = ("An unwanted gift", "Bought by mistake", "Bought as a spare")
_USED = ("I am its first owner", "I bought it second-hand", "It came from a relative", "A gift from a friend")
_STOCK = ("One of several alike",)
_STATES: dict[str | None, dict[str, tuple[str, ...]]] = {
    None: {
        "poor": ("neglected, with damage that is easy to see", "badly marked in several places"),
        "fair": ("has several marks, but nothing serious", "shows its age, with one obvious blemish"),
        "good": ("well looked after, with a few small marks", "one small blemish, seen only up close"),
        "like new": ("carefully kept, with no marks at all", "hard to tell from a new one"),
        "new": ("just as it came, with no flaws", "brand new, and I have the receipt"),
    },
    "books": {
        "poor": ("water-stained, with some loose pages", "torn cover, but every page is there"),
        "fair": ("creased spine and some pencil notes", "yellowed pages and worn corners"),
        "good": ("clean pages, slightly bumped corners", "a name inside the cover, otherwise clean"),
        "like new": ("opened once or twice, spine uncreased", "clean pages and an unmarked cover"),
        "new": ("never opened, with no marks at all",),
    },
    "clothes": {
        "poor": ("heavily used, with a stain that will not shift", "badly faded and visibly damaged"),
        "fair": ("somewhat faded from regular use", "visible wear at the edges, but clean"),
        "good": ("used for one season, clean and undamaged", "light signs of wear, no stains"),
        "like new": ("used twice, with no signs of wear", "hardly used, and kept in a wardrobe"),
        "new": ("never used, with the tags still on",),
    },
    "electronics": {
        "poor": ("cracked, and it sometimes cuts out", "badly scuffed, and works only on and off"),
        "fair": ("works, but is clearly scuffed; no box", "works, after years of daily use"),
        "good": ("works fully, with light scuffs; no box", "tested last week, and has no faults"),
        "like new": ("works perfectly, and comes in its box", "used a few times, with no faults"),
        "new": ("still sealed in its packaging, never used",),
    },
    "games": {
        "poor": ("heavily played with, and visibly damaged",),
        "fair": ("well used and scuffed, but nothing is missing",),
        "good": ("light wear, and nothing is missing",),
        "like new": ("used once, unmarked, and nothing is missing",),
        "new": ("still sealed in its packaging, never used",),
    },
}


def _sentences(origins: Sequence[str], states: Sequence[str]) -> list[str]:
    return [f"{origin}. {state[0].upper()}{state[1:]}." for origin, state in product(origins, states)]


_DESCRIPTIONS = {
    (category, condition, stock): _sentences(_STOCK if stock else _NEW if condition == "new" else _USED, states)
    for category, by_condition in _STATES.items()
    for condition, states in by_condition.items()
    for stock in (False, True)
}


def bio(draws: Draws) -> str:
    """Three sentences that a person might say of themselves."""
    return draws.choice("bio", _BIOS)


def traits(draws: Draws) -> Traits:
    """A band of age, a band of income, and a job that suits the income."""
    return draws.choice("traits", _TRAITS)


def description(category: str | None, condition: str, stock: bool, draws: Draws) -> str:
    """Where an item came from and what state it is in, to suit its condition."""
    choices = _DESCRIPTIONS.get((category, condition, stock)) or _DESCRIPTIONS[None, condition, stock]
    return draws.choice("description", choices)
