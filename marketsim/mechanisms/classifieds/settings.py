"""The settings under [market] that only the classifieds have."""

from types import MappingProxyType
from typing import Annotated, Literal

from pydantic import Field

from marketsim.mechanisms.classifieds.view import House
from marketsim.spec.fields import Period, Seconds
from marketsim.spec.market import TimedSettings


class ClassifiedsSettings(TimedSettings):
    """docs/experiments.md describes each key."""

    FORMER_DEFAULTS = MappingProxyType(
        {
            **TimedSettings.FORMER_DEFAULTS,
            "channel": "digest",
            "wait": False,
            "wanted_ads": False,
            "bundles": False,
            "name_wants": False,
        }
    )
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
    channel: Literal["full", "digest"] = "digest"
    channel_tokens: Annotated[int, Field(ge=100, le=100_000)] = 1200
    wait: bool = True  # whether agents have that action
    wanted_ads: bool = True  # and the action `want`
    bundles: bool = True  # and the field `together`
    name_wants: bool = True  # and the field `for`
    listing_life: Period | None = None
    offer_life: Period | None = None
    approval_delay: Seconds | None = None  # by default, `approval_rounds` times `check_every`

    def idle(self) -> dict[str, str]:
        if self.channel == "full":
            return super().idle() | {"feed_length": 'it needs channel = "digest"'}
        return super().idle() | {"channel_tokens": 'it needs channel = "full"'}

    def house(self) -> House:
        """What agents are told of these settings."""
        return House(
            **self.model_dump(include={"public_offers", "price_record", "binding_offers", "max_open_offers"}),
            **self.model_dump(include={"channel", "feed_length", "hits_per_want"}),
            **self.model_dump(include={"listing_life", "offer_life"} if self.continuous else set()),
            private_offers=self.wanted_ads or self.bundles,
        )
