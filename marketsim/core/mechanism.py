"""The extension point for rules of trade."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

from marketsim.core.actions import ActionSchema, Decision
from marketsim.core.events import Event
from marketsim.core.person import Person
from marketsim.core.policy import View

SELLER, BUYER = "seller", "buyer"  # the roles; in a negotiation, the agents' names too
OTHER = {SELLER: BUYER, BUYER: SELLER}

Labels = Mapping[str, str | int | float]


class Cast(NamedTuple):
    """Who trades in one market."""

    people: tuple[Person, ...]
    tiers: Mapping[str, str]  # by agent
    roles: Mapping[str, str] = {}  # by agent, where the mechanism has roles
    labels: Mapping[str, str | int | float] = {}  # what sets it apart within its arm, sweep point and replicate
    readers: frozenset[str] | None = None  # those who may read words, as no script does; None for everyone
    pinned: frozenset[str] = frozenset()  # those whose tier was chosen under [assign], and not drawn


class Outcome(NamedTuple):
    """What a mechanism knows at the close, beyond its events."""

    first_best_cents: int  # the most surplus that these people could have made
    cash_cents: Mapping[str, int] = {}  # by agent, where the mechanism has cash
    tables: Mapping[str, Sequence[Any]] = {}  # its own tables: named tuples of int, float, str and bool


class Clock(Protocol):
    """Simulated time, as a mechanism sees it. Under a round schedule, `movers` alone decides who looks."""

    @property
    def now(self) -> float:
        """Seconds since the opening."""

    def call_at(self, time: float, callback: Callable[[], Sequence[Event]], /) -> None:
        """Call back at that time, unless the market has closed, and log the events that are returned."""

    def wake(self, agent: str, at: float = 0.0, /) -> None:
        """Have an agent look as soon as it can, or at a later time. Several calls can share one look."""

    def sleep(self, agent: str, until: float, /) -> None:
        """Move the next routine look of the agent that is acting. Waking it, and its last look, still come first."""

    def is_last_look(self, agent: str, /) -> bool:
        """Whether the agent that is looking may get no other turn before it leaves or the market closes."""


class Mechanism(Protocol):
    """The rules of one market. It turns decisions into events, and does no I/O.

    The class is called with `(settings, cast, draws)`. It may name its own `Settings`, a subclass of `MarketSettings`,
    and its own `design`; without one, it gets the experiment's people and mix of tiers.

    If it has a method `start(clock)`, that is given a `Clock` at the opening. Continuous time needs one, and settings
    that subclass `TimedSettings`. `movers` is then never called, `end_round` is called every `check_every`, and
    `shock(shock)` returns the events of each shock.

    In any schedule, a fork changes the terms part-way by calling `shock` with the new values in `shock.set`. A
    mechanism without that method can have its terms changed only from the opening.
    """

    schema: ClassVar[ActionSchema]

    def movers(self, round: int, /) -> Sequence[str] | None:
        """Who takes a turn in this round, or None once the market has closed."""

    def view(self, agent: str, turn: int, round: int, /) -> View:
        """What the agent sees as it starts to decide."""

    def act(self, view: Any, decision: Decision, /) -> Sequence[Event]:
        """Carry out what was decided on that view, against the market as it stands now."""

    def end_round(self, round: int, /) -> Sequence[Event]:
        """Do whatever happens once every mover has acted."""

    def outcome(self) -> Outcome:
        """The closing state."""


class TellsTime:
    """A base for a mechanism that only needs to read the time."""

    clock: Clock | None = None

    def start(self, clock: Clock) -> None:
        """Keep the clock."""
        self.clock = clock

    @property
    def now(self) -> float:
        """Seconds since the opening."""
        return self.clock.now if self.clock else 0.0
