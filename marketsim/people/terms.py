"""Kinds, conditions and brands as people write them, in a file or in an interview."""

import re

from marketsim.core.errors import suggest
from marketsim.core.person import CONDITIONS
from marketsim.files.cells import fold


def _by_spelling(spellings: dict[str, str]) -> dict[str, str]:
    return {fold(other): word for word, others in spellings.items() for other in (word, *others.split(","))}


_KINDS = _by_spelling(
    {
        "sell": "s, sells, selling, seller, sale, for sale, offer, offers, offering, offered, wts",
        "buy": "b, buys, buying, buyer, purchase, want, wants, wanted, need, needs, wish, looking for, seeking, wtb",
        "owns": "own, owned, has, have",
    }
)
_CONDITIONS = _by_spelling(
    {
        "poor": "bad, broken, for parts",
        "fair": "ok, okay, acceptable, worn",
        "good": "very good, pretty good, great",
        "like new": "as new, nearly new, almost new, mint, excellent",
        "new": "brand new, unused, sealed",
    }
)
_UNSTATED = re.compile(
    r"|no|none|na|any(?:thing|brand|condition)?(?:isfine|willdo)?|whatever|no(?:preference|brand|idea|tsure)|unknown"
    r"|unbranded|i?do(?:nt|not)(?:care|mind|know)|(?:it)?does(?:nt|not)matter"
)
VAGUE_CONDITIONS = ("used", "secondhand", "preowned")  # true of nearly everything, so no rank follows from them


def read_kind(text: str) -> str | None:
    """Whether the text says "sell", "buy" or "owns", if it says any."""
    return _KINDS.get(re.sub(r"^(?:i(?:am|m)?)?(?:already|(?:want|looking)?to)?", "", fold(text)))


def read_condition(text: str) -> str | None:
    """The condition that the text names, or None for "any" and "used". Raises ValueError for other text."""
    word = re.sub(r"^(?:atleast|used)|(?:condition)?(?:orbetter)?$", "", fold(text))
    if word in _CONDITIONS:
        return _CONDITIONS[word]
    if _UNSTATED.fullmatch(fold(text)) or fold(text) in VAGUE_CONDITIONS:
        return None
    raise ValueError(f"{text!r} is not a condition. {suggest(text, CONDITIONS)}")


def read_brand(text: str, *, wanted: bool) -> str | None:
    """The brand that the text names, or None for "any" and the like. Raises ValueError for a want's choice of two."""
    if _UNSTATED.fullmatch(fold(text)) and (fold(text) or text.isascii()):
        return None
    if wanted and re.search(r"\w or \w|\w{3} ?/ ?\w{3}|^not ", text, re.IGNORECASE):
        raise ValueError(f"{text!r} is not one brand; name one, or none. A choice can go in the want: 'Sony or LG TV'")
    return text
