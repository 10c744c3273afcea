"""Cash, goods and open wants. Only settling changes them, so they are conserved."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from marketsim.core.events import Deal
from marketsim.core.mechanism import Outcome
from marketsim.core.person import Item, Person, Want, want_filled_by
from marketsim.core.terms import Terms


class Sale(NamedTuple):
    """A trade that has not settled."""

    item: Item
    buyer: str
    price_cents: int
    list_cents: int | None = None
    meant_for: str | None = None  # the id of the want that the buyer named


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
        self.allowances = {name: person.allowance_cents for name, person in self.people.items()}  # what is left
        self._bundles = 0

    def outlay(self, price_cents: int) -> int:
        """What a buyer pays at this price, with the fee."""
        return price_cents + self.terms.fees(price_cents)[1]

    def value(self, item: Item, buyer: str) -> int:
        """What the item would be worth to the buyer now."""
        want = want_filled_by(item, self.open_wants[buyer])
        return want.value_cents if want else 0

    def net_outlay(self, name: str, sales: Iterable[Sale]) -> int:
        """What someone pays for their purchases among these, less what their sales among them bring in."""
        net = 0
        for sale in sales:
            if sale.buyer == name:
                net += self.outlay(sale.price_cents)
            elif sale.item.owner == name:
                net -= sale.price_cents - self.terms.fees(sale.price_cents)[0]
        return net

    def preview(self, sales: Iterable[Sale]) -> list[Deal]:
        """The deals that these sales would be, if they settled now.

        An item fills the want that the buyer named if it fits that, and otherwise the best open want that it fits. One
        of a product that the person neither wants nor owns is paid from the allowance, if enough of that is left.
        """
        deals: list[Deal] = []
        for item, buyer, price, listed, meant_for in sales:
            earlier = [deal for deal in deals if deal.buyer == buyer]
            wants = [want for want in self.open_wants[buyer] if all(want.id != deal.want for deal in earlier)]
            want = want_filled_by(item, [one for one in wants if one.id == meant_for]) or want_filled_by(item, wants)
            left = self.allowances[buyer] - sum(deal.value_cents for deal in earlier if deal.allowance)
            allowed = left > 0 and self.outlay(price) <= left and not meant_for
            person = self.people[buyer]
            allowed = allowed and all(item.product not in want.products for want in person.wants)
            allowed = allowed and all(item.product not in owned.products for owned in person.owns)
            filled, value = (want.id, want.value_cents) if want else (None, self.outlay(price) if allowed else 0)
            money = (price, item.cost_cents, value, listed, *self.terms.fees(price))
            deals.append(Deal(item.id, filled, item.owner, buyer, *money, meant_for=meant_for, allowance=allowed))
        return deals

    def settle(
        self, item: Item, buyer: str, price_cents: int, list_cents: int | None, want: Want | None = None
    ) -> Deal:
        """Move the item and the money. A mechanism must have refused whatever would break a rule.

        The item fills `want`, if the buyer named one, and otherwise the best open want that it fits.
        """
        sales = [Sale(item, buyer, price_cents, list_cents)]
        [deal] = self.preview(sales)
        if want:
            deal = deal._replace(want=want.id, value_cents=want.value_cents, allowance=False)
        self._carry_out(sales, [deal])
        return deal

    def settle_together(self, sales: Sequence[Sale]) -> list[Deal]:
        """Settle all of these at once, with each person's cash netted."""
        deals = self.preview(sales)
        self._carry_out(sales, deals)
        if len(deals) == 1:
            return deals
        self._bundles += 1
        return [deal._replace(bundle=self._bundles) for deal in deals]

    def _carry_out(self, sales: Sequence[Sale], deals: Sequence[Deal]) -> None:
        for item, buyer, price, *_ in sales:
            sold = item.id in self.buyers or sum(sale.item is item for sale in sales) > 1
            if sold or buyer == item.owner or self.net_outlay(buyer, sales) > self.cash[buyer]:
                raise AssertionError(f"selling {item.id} to {buyer} for {price} cents would break a rule")
        for deal in deals:
            self.cash[deal.buyer] -= deal.price_cents + deal.buyer_fee_cents
            self.cash[deal.seller] += deal.price_cents - deal.seller_fee_cents
            self.fees_cents += deal.seller_fee_cents + deal.buyer_fee_cents
            self.buyers[deal.item] = deal.buyer
            self.open_wants[deal.buyer] = tuple([one for one in self.open_wants[deal.buyer] if one.id != deal.want])
            if deal.allowance:
                self.allowances[deal.buyer] -= deal.value_cents

    def outcome(self) -> Outcome:
        """The first best, and everyone's cash."""
        from marketsim.stats.assignment import first_best

        wants = [(name, want) for name, person in self.people.items() for want in person.wants]
        duration = self.terms.duration
        stays = {name: person.stay(duration) for name, person in self.people.items()} if duration else None
        return Outcome(first_best(self.items.values(), wants, stays), self.cash)
