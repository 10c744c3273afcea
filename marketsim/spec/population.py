"""The settings under [population]."""

from typing import Annotated

from pydantic import AfterValidator, Field

from marketsim.core.limits import MAX_PEOPLE
from marketsim.files.decoding import codec_named
from marketsim.spec.fields import Dollars, Period, Seconds, Section, Share

PerPerson = Annotated[float, Field(ge=0, le=100)]


class Population(Section):
    """docs/experiments.md describes each key. In a study, a file's name is its path among the frozen inputs."""

    size: Annotated[int, Field(ge=1, le=MAX_PEOPLE)] = 69
    budget: Dollars = 100.0
    catalogue: str | None = None
    people: str | None = None
    matches: str | None = None
    encoding: Annotated[str, AfterValidator(codec_named)] | None = None
    styles: str = "office"
    fixed: bool = False
    items: PerPerson = 8.33
    wants: PerPerson = 4.1
    owns: PerPerson = 2.0
    overlap: Share = 0.9
    brand_needs: Share = 0.3
    condition_needs: Share = 0.3
    arrive_within: Seconds | None = None  # arrivals are uniform over this span from the opening
    stay: Period | None = None

    def idle(self) -> dict[str, str]:
        """The keys that change nothing in this population, and why."""
        generating = [key for key in Population.model_fields if key not in ("people", "matches", "encoding", "styles")]
        return dict.fromkeys(generating, "the people come from a file") if self.people else {}


# What a scenario holds when its experiment has no [population].
DEFAULT_POPULATION = Population(styles="styles/office.toml", catalogue="catalogue/household.csv")
