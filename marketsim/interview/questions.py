"""The fixed questions. Each follows from the profile alone, so they can take over from a model at any point."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from marketsim.core.limits import MAX_NAME_CHARS, MAX_NOTE_CHARS
from marketsim.core.money import dollars, parse_price
from marketsim.files.cells import fold
from marketsim.interview.profile import DETAILS, KINDS, Kind, Profile, Thing
from marketsim.people.terms import read_brand, read_condition

NAME = "What is your name?"
REVIEW = "Is that right? Say yes, or what to change."
CHANGES = (
    "Type a thing's number to change it; 'remove 2'; 'sell', 'buy' or 'owns' to add; name, budget, style or notes."
)
_TOPICS = {
    "budget": "How much can you spend in all, in dollars?",
    "sell": "Name {} thing that you would sell. (Enter if there is none.)",
    "buy": "Name {} thing that you would buy. (Enter if there is none.)",
    "owns": "Name {} thing that you own and would not want a second of. (Enter if there is none.)",
    "style": "How should your agent bargain: friendly, neutral, aggressive, or in your own words?",
    "notes": "Is there anything else that your agent should know?",
}
_DETAILS = {
    ("sell", "price"): "What is your asking price?",
    ("sell", "limit"): "What is the least that you would accept?",
    ("sell", "brand"): "What brand is it, if any?",
    ("sell", "condition"): "Is it poor, fair, good, like new or new? (Enter if you cannot say.)",
    ("buy", "limit"): "What is the most that you would pay?",
    ("buy", "brand"): "Which brand must it be, if any?",
    ("buy", "condition"): "What is the worst condition that will do: any, fair, good, like new or new?",
}
_NOTHING = re.compile(
    r"(?:no|nope|nah|notreally)?(?:none|nothing|na|any|skip|no|(?:im|all)?done|thats(?:all|it|everything))?"
    r"(?:else|more)?(?:thanks|thankyou)?"
)
_YES = re.compile(
    r"(?:y|yes|yep|yeah|ok|okay|save|sure|perfect|(?:thats|all|looks)(?:good|fine)|(?:thats)?(?:right|correct)|please|thanks)+"
)
_ABOUT = re.compile(r"^(?:about|around|maybe|up to|at most|at least|max\w*|min\w*|~)\s*|\s+(?:max|min|obo|ono)$", re.I)


class Question(NamedTuple):
    """A question, and the function that records its answer or raises ValueError to say what is wrong."""

    text: str
    take: Callable[[str], None]


def next_question(profile: Profile) -> Question | None:
    """The first thing that is still to be asked, if any is."""
    if not profile.name:
        return Question(NAME, partial(_take_name, profile))
    for thing in profile.things:
        if fields := thing.to_ask or thing.gaps():
            field = fields[0]
            text = f"{thing.item}: {_DETAILS.get((thing.kind, field), 'What should it be called?')}"
            return Question(text + _default(getattr(thing, field)), partial(_take_detail, profile, thing, field))
    topic = next(iter(profile.to_ask), "budget" if profile.budget is None else None)
    if topic is None:
        return None
    for kind in KINDS:
        if topic == kind:
            which = "another" if any(thing.kind == kind for thing in profile.things) else "one"
            return Question(_TOPICS[kind].format(which), partial(_take_thing, profile, kind))
    return Question(_TOPICS[topic] + _default(getattr(profile, topic)), partial(_take_topic, profile, topic))


def is_yes(answer: str) -> bool:
    """Whether the answer confirms the summary."""
    return _YES.fullmatch(fold(answer)) is not None


def take_change(profile: Profile, answer: str) -> bool:
    """Act on an answer to the summary, and say whether it named a change."""
    words = re.sub(r"^(?:add|change|edit) (?:my |the )?", "", answer.casefold().strip(".'"))
    if numbered := re.fullmatch(r"(remove|delete)? ?([0-9]{1,6})", words):
        at = int(numbered[2]) - 1
        if not 0 <= at < len(profile.things):
            raise ValueError(f"there is no thing {at + 1}")
        if numbered[1]:
            del profile.things[at]
        else:
            profile.things[at].to_ask = ["item", *DETAILS[profile.things[at].kind]]
    elif words == "name":
        profile.name = ""
    elif words in (*_TOPICS, "own"):
        profile.to_ask.append("owns" if words == "own" else words)
    else:
        return False
    return True


def checked_name(name: str) -> str:
    """The name, if a people file could hold it."""
    if not fold(name) or name.startswith("#"):
        raise ValueError("a name needs a letter, and cannot start with '#'")
    return within(name, MAX_NAME_CHARS)


def within(text: str, longest: int) -> str:
    """The text, unless it is too long."""
    if len(text) > longest:
        raise ValueError(f"that has {len(text):,} characters; the limit is {longest:,}")
    return text


def _default(value: int | str | None) -> str:
    return "" if value in (None, "") else f" [Enter keeps {dollars(value) if isinstance(value, int) else value}]"


def _text(answer: str, longest: int) -> str:
    """The answer, or "" for one that says there is nothing."""
    nothing = answer in ("-", "?") or (answer.isascii() and _NOTHING.fullmatch(fold(answer)))
    return "" if nothing else within(answer, longest)


def _amount(answer: str, hint: str = "") -> int:
    try:
        return parse_price(_ABOUT.sub("", answer))
    except ValueError as error:
        raise ValueError(f"{error}{hint}") from None


def _take_name(profile: Profile, answer: str) -> None:
    profile.name = checked_name(answer)


def _take_thing(profile: Profile, kind: Kind, answer: str) -> None:
    if is_yes(answer):
        raise ValueError("say what it is, such as 'desk lamp'")
    if item := _text(answer, MAX_NAME_CHARS):
        profile.things.append(Thing(kind=kind, item=item, to_ask=list(DETAILS[kind])))
    else:
        profile.to_ask.remove(kind)


def _take_topic(profile: Profile, topic: str, answer: str) -> None:
    if answer or getattr(profile, topic) is None:
        setattr(profile, topic, _amount(answer) if topic == "budget" else _text(answer, MAX_NOTE_CHARS))
    profile.to_ask = [other for other in profile.to_ask if other != topic]


def _take_detail(profile: Profile, thing: Thing, field: str, answer: str) -> None:
    if fold(answer) == "remove":
        profile.things = [other for other in profile.things if other is not thing]
        return
    value = getattr(thing, field)
    if field in ("price", "limit"):
        value = _amount(answer, ". To drop this thing, type 'remove'") if answer or value is None else value
        if field == "limit" and thing.price is not None and value > thing.price:
            thing.to_ask = ["price", "limit", *(other for other in thing.to_ask if other != "limit")]
            thing.limit = None
            raise ContradictionError(f"{dollars(value)} is above your asking price, so let us check both")
    elif field == "item":
        value = within(answer, MAX_NAME_CHARS) or value
    elif answer:
        text = _text(answer, MAX_NAME_CHARS)
        value = read_condition(text) if field == "condition" else read_brand(text, wanted=thing.kind == "buy")
    setattr(thing, field, value)
    thing.to_ask = [other for other in thing.to_ask if other != field]


class ContradictionError(ValueError):
    """An answer that contradicts an earlier one. Both will be asked for again, so it belongs in the transcript."""
