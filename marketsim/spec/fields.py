"""The building blocks of every settings file."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from marketsim.core.durations import parse_duration
from marketsim.core.limits import MAX_PRICE_CENTS

Share = Annotated[float, Field(ge=0, le=1)]
Dollars = Annotated[float, Field(ge=0, le=MAX_PRICE_CENTS // 100)]
Seconds = Annotated[float, BeforeValidator(parse_duration)]
Period = Annotated[Seconds, Field(gt=0)]


class Section(BaseModel):
    """A table of settings: frozen, with no unknown key, and with no value of the wrong type taken for another."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)


def cents(dollars: float) -> int:
    """A setting in dollars, as cents."""
    return round(dollars * 100)
