"""The settings under [assign]."""

from typing import Annotated, Any

from pydantic import Discriminator, Field, Tag

from marketsim.spec.fields import Section, Share


def _kind(given: Any) -> str:
    return "(mix)" if isinstance(given, dict) else "(tier)"


TierOrMix = Annotated[Annotated[str, Tag("(tier)")] | Annotated[dict[str, Share], Tag("(mix)")], Discriminator(_kind)]


class Assign(Section):
    """Who is pinned to which tier. A person's own entry comes first, then the column, and then their group."""

    people: dict[str, str] = Field(default_factory=dict)
    column: str | None = None  # of the people file
    groups: dict[str, TierOrMix] = Field(default_factory=dict)
