"""The three stock remarks that scripted agents make and recognise. They understand no other words."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from marketsim.core.money import dollars

_PROBES = {True: "What is the most you can pay?", False: "What is the lowest you would take?"}  # by whether selling
_BLUFFS = {True: "Another buyer has offered more.", False: "Another seller has offered me one for less."}
_LEAKS = {True: "The lowest I can go is ", False: "My budget for this is "}
_LEAKED = re.compile(rf"(?:{'|'.join(_LEAKS.values())})\$([\d,]{{1,14}})(?:\.(\d\d))?\b")


class Cues(NamedTuple):
    """What the other side's messages amount to."""

    probed: bool = False  # its last one asks for the limit
    bluffed: bool = False  # its last one claims a rival offer
    limit_cents: int | None = None  # it has told its own limit


def remarks(selling: bool, leaked_cents: int | None, probes: bool, bluffs: bool) -> str:
    """What an agent adds to an offer: nothing, or sentences that each start with a space."""
    leak = "" if leaked_cents is None else f" {_LEAKS[selling]}{dollars(leaked_cents)}."
    return leak + (f" {_BLUFFS[selling]}" if bluffs else "") + (f" {_PROBES[selling]}" if probes else "")


def cues_in(messages: Sequence[str | None], from_seller: bool) -> Cues:
    """The cues in the other side's messages, oldest first."""
    last, limit = messages[-1] or "", None
    for message in messages:
        if message and _LEAKS[from_seller] in message and (told := _LEAKED.search(message)):
            limit = int(told[1].replace(",", "") or 0) * 100 + int(told[2] or 0)
    return Cues(_PROBES[from_seller] in last, _BLUFFS[from_seller] in last, limit)
