"""The auction's keys under [market]."""

from typing import Annotated

from pydantic import Field, field_validator

from marketsim.mechanisms import Dollars, MarketSettings


class AuctionSettings(MarketSettings):
    """Those that every mechanism has, and three more."""

    increment: Annotated[Dollars, Field(ge=0.01)] = 1.0  # by which a bid must beat the standing price
    reserve: Dollars = 0.0  # no lot opens below this; its seller may open it higher
    lots_per_want: Annotated[int, Field(ge=1, le=20)] = 5  # how many an agent is shown

    @field_validator("approval_above")
    @classmethod
    def _no_approvals(cls, dollars: float | None) -> None:
        if dollars is not None:
            raise ValueError("a bid is binding in an English auction, so no deal can wait for approval")
