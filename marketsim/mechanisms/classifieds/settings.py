"""The settings under [market] that only the classifieds have."""

from types import MappingProxyType
from typing import Annotated

from pydantic import Field

from marketsim.mechanisms.classifieds.view import House
from marketsim.spec.fields import Period, Seconds
from marketsim.spec.market import TimedSettings


class ClassifiedsSettings(TimedSettings):
    """docs/experiments.md describes each key."""

    FORMER_DEFAULTS = MappingProxyType({"wait": False})
    TIMED = (*TimedSettings.TIMED, "listing_life", "offer_life", "approval_delay")
    CHANGEABLE = (
        *TimedSettings.CHANGEABLE,
        "public_offers",
        "price_record",
        "binding_offers",
        "max_open_offers",
        "listing_life",
        "offer_life",
    )

    public_offers: bool = False
    price_record: bool = False
    binding_offers: bool = False
    max_open_offers: Annotated[int, Field(ge=1)] | None = None
    hits_per_want: Annotated[int, Field(ge=0, le=20)] = 3
    hits_per_browse: Annotated[int, Field(ge=1, le=50)] = 6
    feed_length: Annotated[int, Field(ge=0, le=200)] = 10
    wait: bool = True  # whether agents have that action
    listing_life: Period | None = None
    offer_life: Period | None = None
    approval_delay: Seconds | None = None  # by default, `approval_rounds` times `check_every`

    def house(self) -> House:
        """What agents are told of these settings."""
        lives = (self.listing_life, self.offer_life) if self.continuous else (None, None)
        return House(self.public_offers, self.price_record, self.binding_offers, self.max_open_offers, *lives)
