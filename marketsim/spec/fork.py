"""What makes a study a fork: one market of another run, and the changes to it. See docs/what-if.md.

Each replicate has that market without a change, and then with each change. A change takes effect just before one
turn's act. The turns that have looked by then are the past, apart from those that are `redecided`.
"""

from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import Field, field_serializer, field_validator

from marketsim.core.actions import Action
from marketsim.spec.fields import Section

WITHOUT, WITH = "without", "with"  # a fork's arms
REPLACED = "(replaced)"  # the tier of a turn whose decision a fork replaced. No real tier can have this name


class Moment(Section):
    """The instant before a turn's act, as the parent played it. Turn 0 is the opening."""

    turn: Annotated[int, Field(ge=0)] = 0
    agent: str = ""
    round: int = 0
    time: float = 0.0
    begun: int = 0  # how many turns had looked
    events: int = 0  # how many there had been
    digest: str = ""  # of those events


class Change(Section):
    """What happens to a market at one moment."""

    at: Moment = Moment()
    actions: list[Action] | None = None  # in place of that turn's decision
    assign: dict[str, str] = Field(default_factory=dict)  # new tiers, by person
    set: dict[str, Any] = Field(default_factory=dict)  # new values of settings under [market]
    redecided: list[int] = Field(default_factory=list)  # those people's turns that had looked, and not yet acted
    had: dict[str, list[str]] = Field(default_factory=dict)  # the tiers that had already acted for each of them
    future: int = 0  # which fresh draws and replies follow it; 0 for the parent's own
    swapped: str | None = None  # in a swap of tiers: the one person, unless it is everyone

    @field_validator("actions", mode="before")
    @classmethod
    def _thaw(cls, actions: Any) -> Any:
        return actions and [_action(one) if isinstance(one, dict) else one for one in actions]

    @field_serializer("actions")
    def _freeze(self, actions: list[Action] | None) -> list[dict[str, Any]] | None:
        unset = Action._field_defaults
        if actions is None:
            return None
        return [{k: v for k, v in one._asdict().items() if (k, v) not in unset.items()} for one in actions]

    def precedes(self, turn: int) -> bool:
        """Whether that turn is decided after this change."""
        return turn > self.at.begun or turn in self.redecided

    def left_out(self) -> Self:
        """The same moment with nothing changed. The same turns are decided again, or luck would count as an effect."""
        return type(self)(at=self.at, redecided=self.redecided, future=self.future)


def _action(fields: dict[str, Any]) -> Action:
    values: dict[str, Any] = {name: tuple(one) if isinstance(one, list) else one for name, one in fields.items()}
    if "type" not in values or not set(values) <= set(Action._fields):
        raise ValueError("this is not an action")
    return Action(**values)


class Origin(Section):
    """Where a market stood in the experiment that first played it, which decides its people, draws and seats."""

    arm: str
    replicate: int
    labels: dict[str, str | int | float]
    swept: dict[str, Any]
    tiers: list[str]  # a fork may add others


class Parent(Section):
    """The run that was forked."""

    folder: str  # its name alone, since a fork is passed on
    fingerprint: str
    market: int
    digest: str  # of that market's events
    gaps: list[dict[str, str | float | None]] = Field(default_factory=list)  # for a swap: its surplus effects


class Fork(Section):
    """A forked market, and each change that is tried on it."""

    parent: Parent
    origin: Origin
    played: list[str]  # the tiers that someone has in it, before any shock
    earlier: list[Change] = Field(default_factory=list)  # if the parent is itself a fork, its changes
    changes: Annotated[list[Change], Field(min_length=1)]
    fresh: bool = False  # whether each replicate has its own draws and replies, and not the parent's
    swap: bool = False  # whether the changes swap people's tiers one at a time

    def change_in(self, market: int) -> Change | None:
        """The change that one of the fork's markets has, if any."""
        place = (market - 1) % (len(self.changes) + 1)
        return self.changes[place - 1] if place else None

    def history(self, market: int) -> list[Change]:
        """All that is done to one of the fork's markets, in order."""
        change = self.change_in(market)
        if not self.fresh:
            return [*self.earlier, *([change] if change else [])]
        future = (market - 1) // (len(self.changes) + 1) + 1
        return [*self.earlier, (change or self.changes[0].left_out()).model_copy(update={"future": future})]

    def is_recorded(self, market: int, turn: int) -> bool:
        """Whether the parent has already played a turn of one of the fork's markets."""
        change = self.change_in(market)
        return not (change or self.changes[0]).precedes(turn) or not (change or self.fresh)

    def tiers(self) -> set[str]:
        """Every tier that it names."""
        assigned = (tier for one in (*self.earlier, *self.changes) for tier in one.assign.values())
        return {*self.origin.tiers, *self.played, *assigned}

    def successions(self) -> list[list[str]]:
        """Each run of tiers that act for one person in turn."""
        return [[*one.had[name], one.assign[name]] for one in (*self.earlier, *self.changes) for name in one.had]

    def identity(self) -> dict[str, Any]:
        """What makes it the fork that it is. Its parent may since have been moved."""
        timeless = {"__all__": {"at": {"time"}}}
        parts = self.model_dump(mode="json", exclude={"parent": True, "earlier": timeless, "changes": timeless})
        return {
            "the forked market": [self.parent.digest, parts["origin"], parts["earlier"]],
            "the fork's change": [parts[key] for key in ("changes", "fresh", "swap")],
        }


def tiers_after(changes: Sequence[Change]) -> dict[str, list[str]]:
    """For each person whom the changes reassign, the tiers that act for them, in order."""
    return {name: [*one.had.get(name, ()), tier] for one in changes for name, tier in one.assign.items()}


def tier_label(tiers: Sequence[str]) -> str:
    """What the tables call the tier of a person who had these in turn."""
    return " then ".join(tiers)


def not_of_a_fork(use: str, parent: str) -> str:
    """The sentence that refuses to treat a fork as an experiment."""
    return (
        f"a fork cannot be used for {use}: its markets are one market, played several times. Use its parent, {parent}."
    )
