"""The extension point for agents."""

from collections.abc import Awaitable
from typing import Any, NamedTuple, Protocol

from marketsim.core.actions import ActionSchema, Decision
from marketsim.core.draws import Draws
from marketsim.core.person import Person
from marketsim.core.terms import Terms


class View(Protocol):
    """What every mechanism's view holds. A view is immutable, so a policy may take its time over it."""

    @property
    def turn(self) -> int:
        """This turn's number, unique in its market."""

    @property
    def round(self) -> int:
        """The round, counted from 1."""

    @property
    def now(self) -> float:
        """Simulated seconds since the opening."""

    @property
    def person(self) -> Person:
        """Whom the agent acts for."""

    @property
    def schema(self) -> ActionSchema:
        """What it may do."""

    @property
    def terms(self) -> Terms:
        """What it is told about the market."""

    @property
    def stake_cents(self) -> int:
        """The largest price that this turn could set or agree to."""


class Style(Protocol):
    """How a person wants their agent to bargain. people/styles.py describes each field."""

    @property
    def brief(self) -> str: ...
    @property
    def firmness(self) -> float: ...
    @property
    def voice(self) -> str: ...


class Seat(NamedTuple):
    """What a policy knows before its first turn."""

    market: int
    person: Person
    style: Style
    draws: Draws  # this agent's own stream
    turns: int = 0  # that the agent has already had, where a shock hands it to another tier


class Policy(Protocol):
    """Decides for one agent in one market.

    If it has a method `take_over(policy)`, that is given the policy that it replaces when a shock swaps tiers. Any
    `observe(view)` and `remember(view, decision)` are told of each turn of its agent's that it did not decide.
    docs/extending.md describes the attributes `recorded`, `version`, `concurrency` and `wraps`.
    """

    def decide(self, view: Any, /) -> Decision | Awaitable[Decision]:
        """Answer the mechanism's `View` now, or later. The clock waits only when it reaches this turn's act."""
