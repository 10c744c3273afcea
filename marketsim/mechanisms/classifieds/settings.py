"""The settings under [market] that only the classifieds have."""

from typing import Annotated

from pydantic import Field

from marketsim.mechanisms.classifieds.view import House
from marketsim.spec.market import MarketSettings


class ClassifiedsSettings(MarketSettings):
    """docs/experiments.md describes each key."""

    public_offers: bool = False
    price_record: bool = False
    binding_offers: bool = False
    max_open_offers: Annotated[int, Field(ge=1)] | None = None
    hits_per_want: Annotated[int, Field(ge=0, le=20)] = 3
    hits_per_browse: Annotated[int, Field(ge=1, le=50)] = 6
    feed_length: Annotated[int, Field(ge=0, le=200)] = 10

    def house(self) -> House:
        """What agents are told of these settings."""
        return House(self.public_offers, self.price_record, self.binding_offers, self.max_open_offers)
