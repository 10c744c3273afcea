"""The settings under [market] that every mechanism has. Each mechanism adds its own."""

from typing import Annotated, Literal

from pydantic import Field

from marketsim.core.registry import MechanismSpec
from marketsim.core.terms import Terms
from marketsim.spec.fields import Dollars, Section, cents

DEFAULT_MECHANISM = "classifieds"

Rounds = Annotated[int, Field(ge=1, le=10_000)]
Seconds = Annotated[float, Field(ge=0, le=1e9)]


class MarketSettings(Section):
    """docs/experiments.md describes each key."""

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
        )


def settings_of(mechanism: MechanismSpec) -> type[MarketSettings]:
    """What a mechanism accepts under [market]."""
    return getattr(mechanism.rules, "Settings", MarketSettings)
