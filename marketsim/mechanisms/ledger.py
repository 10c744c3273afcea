"""Cash, goods and open wants. Only `settle` changes them, so they are conserved."""

from collections.abc import Iterable

from marketsim.core.events import Deal
from marketsim.core.mechanism import Outcome
from marketsim.core.person import Item, Person, Want, want_filled_by
from marketsim.core.terms import Terms


class Ledger:
    """The cash, goods and open wants of one market."""

    def __init__(self, people: Iterable[Person], terms: Terms) -> None:
        self.terms = terms
        self.people = {person.name: person for person in people}
        self.cash = {name: person.budget_cents for name, person in self.people.items()}
        self.fees_cents = 0  # what the market has taken
        self.items = {item.id: item for person in self.people.values() for item in person.items}
        self.buyers: dict[str, str] = {}  # of the items that have sold
        self.open_wants = {name: person.wants for name, person in self.people.items()}

    def outlay(self, price_cents: int) -> int:
        """What a buyer pays at this price, with the fee."""
        return price_cents + self.terms.fees(price_cents)[1]

    def value(self, item: Item, buyer: str) -> int:
        """What the item would be worth to the buyer now."""
        want = want_filled_by(item, self.open_wants[buyer])
        return want.value_cents if want else 0

    def settle(
        self, item: Item, buyer: str, price_cents: int, list_cents: int | None, want: Want | None = None
    ) -> Deal:
        """Move the item and the money. A mechanism must have refused whatever would break a rule.

        The item fills `want`, if the buyer named one, and otherwise the best open want that it fits.
        """
        if item.id in self.buyers or buyer == item.owner or self.outlay(price_cents) > self.cash[buyer]:
            raise AssertionError(f"selling {item.id} to {buyer} for {price_cents} cents would break a rule")
        seller_fee, buyer_fee = self.terms.fees(price_cents)
        self.cash[buyer] -= price_cents + buyer_fee
        self.cash[item.owner] += price_cents - seller_fee
        self.fees_cents += seller_fee + buyer_fee
        self.buyers[item.id] = buyer
        want = want or want_filled_by(item, self.open_wants[buyer])
        self.open_wants[buyer] = tuple(other for other in self.open_wants[buyer] if other is not want)
        filled, value = (want.id, want.value_cents) if want else (None, 0)
        return Deal(
            item.id, filled, item.owner, buyer, price_cents, item.cost_cents, value, list_cents, seller_fee, buyer_fee
        )

    def outcome(self) -> Outcome:
        """The first best, and everyone's cash."""
        from marketsim.stats.assignment import first_best

        wants = [(name, want) for name, person in self.people.items() for want in person.wants]
        duration = self.terms.duration
        stays = {name: person.stay(duration) for name, person in self.people.items()} if duration else None
        return Outcome(first_best(self.items.values(), wants, stays), self.cash)
