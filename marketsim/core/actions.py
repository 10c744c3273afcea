"""What an agent decides."""

from collections.abc import Mapping
from typing import NamedTuple


class Action(NamedTuple):
    """One structured move. Only `message` is free text, and it never sets a price."""

    type: str  # one of the mechanism's action types: "list", "offer", "accept", ...
    item: str | None = None
    to: str | None = None  # the other agent
    price_cents: int | None = None
    message: str | None = None
    query: str | None = None  # the words of a browse
    quantity: int | float | None = None
    choice: str | None = None  # one of the action's fixed `choices`
    until: float | str | None = None  # of a wait: a round, or in continuous time the seconds since the opening
    for_want: str | None = None  # the want that a purchase or a wanted ad is for. A reply calls it "for"
    together: bool = False  # whether it is part of a bundle, which settles whole or not at all


class Decision(NamedTuple):
    """A policy's answer to one view. No actions is a pass."""

    actions: tuple[Action, ...] = ()
    reasoning: str = ""  # logged, and never shown to another agent
    forfeit: str | None = None  # why the agent gave no usable answer; a forfeit is no pass
    tier: str | None = None  # the tier that decided, where a router passed the turn on
    cost_usd: float | None = None  # what making it cost a recorded policy, apart from any tier that the policy wraps


class ActionShape(NamedTuple):
    """The fields of `Action` that one type of action takes. Every action may also carry a message."""

    needs: tuple[str, ...] = ()
    takes: tuple[str, ...] = ()
    choices: tuple[str, ...] = ()  # the values of `choice`


class ActionSchema(NamedTuple):
    """Everything that an agent may do in a mechanism."""

    mechanism: str  # also names the folder of its prompts
    types: Mapping[str, ActionShape]
    most: int  # actions in one turn
