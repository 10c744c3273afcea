"""A released import path. The code is in core/."""

from marketsim.core.person import (
    CONDITIONS,
    Goods,
    Item,
    Owned,
    Person,
    Want,
    fits,
    meets_brand,
    meets_condition,
    want_filled_by,
)

__all__ = [
    "CONDITIONS",
    "Goods",
    "Item",
    "Owned",
    "Person",
    "Want",
    "fits",
    "meets_brand",
    "meets_condition",
    "want_filled_by",
]
