"""A released import path. The code is in mechanisms/classifieds/ and mechanisms/."""

from marketsim.mechanisms.classifieds.view import (
    SCHEMA,
    ClassifiedsView,
    Ended,
    House,
    Listing,
    Move,
    Negotiation,
    PastPrice,
    Post,
    RivalOffer,
    Search,
    Stock,
    Trade,
)
from marketsim.mechanisms.refusals import Refusal

__all__ = [
    "SCHEMA",
    "ClassifiedsView",
    "Ended",
    "House",
    "Listing",
    "Move",
    "Negotiation",
    "PastPrice",
    "Post",
    "Refusal",
    "RivalOffer",
    "Search",
    "Stock",
    "Trade",
]
