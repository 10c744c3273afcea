"""What an interview has learnt so far. It is saved after every answer, and is all that resuming needs."""

from decimal import Decimal
from typing import Literal

from pydantic import BaseModel, Field

from marketsim.core.money import dollars

Kind = Literal["sell", "buy", "owns"]
KINDS: tuple[Kind, ...] = ("sell", "buy", "owns")
DETAILS = {"sell": ["price", "limit", "brand", "condition"], "buy": ["limit", "brand", "condition"], "owns": []}


class Thing(BaseModel):
    """One row of a people file. Money is in cents."""

    kind: Kind
    item: str
    price: int | None = None
    limit: int | None = None
    brand: str | None = None
    condition: str | None = None
    to_ask: list[str] = Field(default_factory=list)  # fields, in order

    def gaps(self) -> list[str]:
        """The fields without which a people file would refuse the row."""
        if self.price is not None and self.limit is not None and self.limit > self.price:
            return ["limit"]
        return [name for name in DETAILS[self.kind] if name in ("price", "limit") and getattr(self, name) is None]

    def __str__(self) -> str:
        price, limit = ("?" if cents is None else dollars(cents) for cents in (self.price, self.limit))
        if self.kind == "sell":
            details = [f"asking {price}", f"at least {limit}", self.brand, self.condition]
        elif self.kind == "buy":
            details = [f"at most {limit}", self.brand and f"{self.brand} only"]
            details.append(self.condition and f"{self.condition} or better")
        else:
            return f"Owns {self.item}"
        return f"{self.kind.capitalize():<4} {self.item}: {', '.join(filter(None, details))}"


class Profile(BaseModel):
    """A person, as far as they have told."""

    name: str = ""
    budget: int | None = None
    things: list[Thing] = Field(default_factory=list)
    style: str = ""
    notes: str = ""
    to_ask: list[str] = Field(default_factory=lambda: ["budget", *KINDS, "style", "notes"])  # topics, in order

    def summary(self) -> str:
        """What was understood, with a number for each thing."""
        lines = [f"{self.name}, with a budget of {'?' if self.budget is None else dollars(self.budget)}"]
        lines += [f"{number:>3}. {thing}" for number, thing in enumerate(self.things, 1)]
        lines += [f"Style: {self.style or 'neutral'}", f"Notes: {self.notes or 'none'}"]
        return "\n".join(lines)

    def rows(self) -> list[dict[str, str | Decimal]]:
        """The person's rows in a people file, without their blank cells."""
        things = [thing.model_dump(exclude={"to_ask"}) for thing in self.things]
        if self.notes or not things:  # on a thing's row, the notes would be about that thing
            things.append({})
        rows = [{"person": self.name, "budget": self.budget} | thing for thing in things]
        rows[0] |= {"style": self.style}
        rows[-1] |= {"notes": self.notes}
        return [
            {name: _amount(cell) if isinstance(cell, int) else cell for name, cell in row.items() if cell or cell == 0}
            for row in rows
        ]


class Progress(BaseModel):
    """An interview under way."""

    profile: Profile = Field(default_factory=Profile)
    exchanges: list[tuple[str, str]] = Field(default_factory=list)  # each question and its answer
    source: str = ""  # the saved transcript from which it began, if any
    unheard: list[str] = Field(default_factory=list)  # answers in free text that no model has yet read
    question: str = ""  # the model's next one
    confirmed: bool = False

    def transcript(self) -> str:
        """All that was said."""
        said = "".join(f"Q: {question}\nA: {answer}\n" for question, answer in self.exchanges)
        return f"{self.source.rstrip()}\n{said}".lstrip()


def _amount(cents: int) -> Decimal:
    return Decimal(cents // 100) if cents % 100 == 0 else Decimal(cents).scaleb(-2)
