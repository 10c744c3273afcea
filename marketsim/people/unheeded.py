"""What people have said or allowed that their agents, or their market, will make no use of."""

from collections.abc import Iterator, Sequence

from marketsim.core.person import Person
from marketsim.core.text import listed
from marketsim.people.inputs import inputs_of
from marketsim.people.markets import tiers_played
from marketsim.spec.study import Scenario, Study
from marketsim.spec.tiers import policy_of, with_members


def unread_by_scripts(study: Study, scenarios: Sequence[Scenario], people: Sequence[Person]) -> Iterator[str]:
    """A note on the text and allowances that scripted tiers ignore, in scenarios that have these people."""
    played = (pair for scenario in scenarios for pair in with_members(tiers_played(study, scenario)))
    scripted = dict.fromkeys(name for name, tier in played if policy_of(tier) == "scripted")
    styles = inputs_of(study, scenarios[0]).styles.styles
    notes = [
        *(item.notes for one in people for item in one.items),
        *(want.notes for one in people for want in one.wants),
    ]
    held = {
        "bios": any(person.bio for person in people),
        "personas": any(person.persona for person in people),
        "notes": any(person.notes and not person.quirks for person in people) or any(notes),
        "own-words styles": any(not {one.style, one.style.casefold()} & styles.keys() for one in people),
        "descriptions": any(item.description for person in people for item in person.items),
    }
    who = f"Scripted tiers ({', '.join(scripted)})"
    if scripted and any(held.values()):
        yield f"{who} ignore free text: the people's {listed(kind for kind in held if held[kind])}."
    if scripted and any(person.allowance_cents for person in people):
        yield f"{who} ignore an allowance: they never choose to spend it, but an impulse purchase comes out of it."


def idle_allowances(study: Study, scenarios: Sequence[Scenario], people: Sequence[Person]) -> Iterator[str]:
    """A warning for each of the scenarios' mechanisms in which an allowance cannot be spent."""
    if any(person.allowance_cents for person in people):
        for name in dict.fromkeys(one.market.mechanism for one in scenarios if study.mechanism(one).wants_only):
            yield f"An allowance has no effect in the {name} mechanism, where people can buy only what they want."
