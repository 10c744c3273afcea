"""The settings under [market] that every mechanism has. Each mechanism adds its own."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, ValidationError, model_validator

from marketsim.core.durations import duration_text
from marketsim.core.errors import InputError, suggest
from marketsim.core.limits import MAX_MESSAGE_CHARS
from marketsim.core.registry import MechanismSpec
from marketsim.core.terms import Terms
from marketsim.spec.fields import Dollars, Period, Seconds, Section, cents

DEFAULT_MECHANISM = "classifieds"

ONLY_CONTINUOUS = 'it needs schedule = "continuous"'
_MOST_ROUNDS = 10_000

Rounds = Annotated[int, Field(ge=1, le=_MOST_ROUNDS)]


class MarketSettings(Section):
    """docs/experiments.md describes each key."""

    # Where a default has changed, what it was for a run that began under rules 1.
    FORMER_DEFAULTS: ClassVar[Mapping[str, Any]] = {"conduct": "guarded"}
    # What a shock or a fork can change part-way.
    CHANGEABLE: ClassVar[tuple[str, ...]] = ("fee", "fee_payer", "guardrails", "approval_above", "watched", "binding")

    mechanism: str = DEFAULT_MECHANISM
    rounds: Rounds = 40
    schedule: Literal["overlapping", "sequential"] = "overlapping"
    think_seconds: Seconds = 60.0  # the median
    think_spread: Annotated[float, Field(ge=0, le=5)] = 0.5  # standard deviation of its logarithm
    think_time: dict[str, Seconds] = Field(default_factory=dict)  # another median, by tier
    guardrails: list[Literal["limits", "intent"]] = Field(default_factory=list)
    fee: Annotated[float, Field(ge=0, lt=1)] = 0.0  # share of the price
    fee_payer: Literal["seller", "buyer"] = "seller"
    approval_above: Dollars | None = None
    approval_rounds: Annotated[int, Field(ge=0)] = 2
    watched: bool | None = None
    binding: Literal["yes", "no", "maybe"] | None = None
    conduct: Literal["none", "guarded"] = "none"

    @property
    def continuous(self) -> bool:
        """Whether agents look when they have cause to, and not in rounds."""
        return False

    def think_median(self, tier: str) -> float:
        """The median seconds of a tier's turns."""
        return self.think_time.get(tier, self.think_seconds)

    def changed(self, values: Mapping[str, Any]) -> Self:
        """These settings, with some new values."""
        return self.model_validate(self.model_dump() | dict(values))

    def after(self, shock: "Shock") -> Self:
        """These settings, as a shock changes them."""
        return self.changed(shock.set)

    def idle(self) -> dict[str, str]:
        """The keys that change nothing in this market, and why."""
        reasons = {
            "think_time": self.schedule == "sequential" and "turns are taken one at a time",
            "fee_payer": not self.fee and "there is no fee",
            "approval_rounds": self.approval_above is None and "approval_above is not set",
        }
        return {key: reason for key, reason in reasons.items() if reason}

    def terms(self) -> Terms:
        """What agents are told of these settings."""
        return Terms(
            rounds=self.rounds,
            guardrails=tuple(sorted(set(self.guardrails))),
            seller_fee=self.fee if self.fee_payer == "seller" else 0.0,
            buyer_fee=self.fee if self.fee_payer == "buyer" else 0.0,
            approval_above_cents=None if self.approval_above is None else cents(self.approval_above),
            watched=self.watched,
            binding=self.binding,
            conduct=self.conduct,
        )


class Shock(Section):
    """Something that happens to the whole market at a set time."""

    at: Seconds
    notice: Annotated[str, Field(min_length=1, max_length=MAX_MESSAGE_CHARS)] | None = None
    set: dict[str, Any] = Field(default_factory=dict)  # new values of some settings
    swap: dict[str, str] = Field(default_factory=dict)  # by the tier that people were given, the one that takes over


class TimedSettings(MarketSettings):
    """The settings of a mechanism that can also run in continuous time. docs/time.md describes each key."""

    TIMED: ClassVar[tuple[str, ...]] = ("duration", "check_every", "looks_per_round", "shocks")  # idle under rounds

    schedule: Literal["overlapping", "sequential", "continuous"] = "overlapping"  # type: ignore[assignment]
    duration: Period | None = None
    check_every: Period | None = None  # by default, a fortieth of the duration
    looks_per_round: Annotated[int, Field(ge=1, le=1000)] = 8  # of one agent
    shocks: Annotated[list[Shock], Field(max_length=100)] = Field(default_factory=list)

    @model_validator(mode="after")
    def _possible_in_time(self) -> Self:
        if not self.continuous:
            return self
        if self.duration is None:
            raise ValueError('a continuous schedule needs a duration, such as "7d"')
        if self.duration / self.round_seconds() > _MOST_ROUNDS:
            raise ValueError(f"check_every fits over {_MOST_ROUNDS:,} times into the duration, which is the limit")
        for number, shock in enumerate(self.shocks, 1):
            which = f"shock {number}, at {duration_text(shock.at)},"
            if shock.at >= self.duration:
                raise ValueError(f"{which} is not before the close at {duration_text(self.duration)}")
            if not (shock.notice or shock.set or shock.swap):
                raise ValueError(f"{which} does nothing; give it a notice, set or swap")
            if fixed := [key for key in shock.set if key not in self.CHANGEABLE]:
                raise ValueError(f"{which} cannot set '{fixed[0]}'. {suggest(fixed[0], self.CHANGEABLE)}")
            try:
                self.after(shock)
            except ValidationError as error:
                first = error.errors()[0]
                raise ValueError(f"{which} sets {first['loc'][0]} wrongly: {first['msg']}") from None
        return self

    @property
    def continuous(self) -> bool:
        return self.schedule == "continuous"

    def round_seconds(self) -> float:
        """In continuous time, a round is the span between an idle agent's looks."""
        return self.check_every or (self.duration or 0) / 40

    def after(self, shock: Shock) -> Self:
        return self.changed(shock.set | {"shocks": []})

    def idle(self) -> dict[str, str]:
        if self.continuous:
            return super().idle() | {"rounds": "a continuous market closes after its duration"}
        return super().idle() | dict.fromkeys(self.TIMED, ONLY_CONTINUOUS)

    def terms(self) -> Terms:
        if not self.continuous or self.duration is None:
            return super().terms()
        rounds = math.ceil(self.duration / self.round_seconds() - 1e-9)
        return super().terms()._replace(rounds=rounds, duration=self.duration, check_every=self.round_seconds())


def swaps_in(settings: MarketSettings) -> list[tuple[str, str]]:
    """Each tier that a shock replaces, with the one that takes over."""
    shocks = settings.shocks if isinstance(settings, TimedSettings) and settings.continuous else []
    return [pair for shock in shocks for pair in shock.swap.items()]


def settings_of(mechanism: MechanismSpec) -> type[MarketSettings]:
    """What a mechanism accepts under [market]."""
    settings = getattr(mechanism.rules, "Settings", MarketSettings)
    if not (isinstance(settings, type) and issubclass(settings, MarketSettings)):
        raise InputError(f"the Settings of the {mechanism.name} mechanism must be a subclass of MarketSettings.")
    return settings
