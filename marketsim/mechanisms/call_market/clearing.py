"""Clears a call market: the matching of bids and asks with the most gain that every buyer can pay for."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from marketsim.core.person import Item, Want
from marketsim.core.terms import Terms

# Limits on work, since one on time would make results depend on the machine.
_EXACT_PAIRS = 60  # with more, an exact solution can take minutes where cash is tight
_MOST_FRACTIONAL = 90  # fractional pairs in the linear relaxation; with more, even an approximate solution is slow
_MOST_PAIRS = 8_000  # with more, the relaxation itself is slow


class Pair(NamedTuple):
    """An ask and a bid that cross."""

    item: Item
    buyer: str
    want: Want
    price_cents: int  # their midpoint
    gain_cents: int  # the bid less the ask

    @property
    def bid(self) -> tuple[str, str]:
        """The key of its bid: the buyer and the want's id."""
        return self.buyer, self.want.id


class Clearing:
    """Where cash does not bind, this is the maximum-weight matching. Where it does, it is an integer program.

    Income from sales can be spent, but deals settle one at a time, and nobody's cash may fall below zero on the way.
    """

    def __init__(self, cash: Mapping[str, int], terms: Terms, approved: Callable[[Pair], bool]) -> None:
        self._cash = cash
        self._terms = terms
        self._approved = approved

    def deals(self, pairs: Sequence[Pair]) -> list[Pair]:
        """Which of the crossing pairs trade, in the order in which they settle."""
        payable, unpayable = self._in_order([], _matching(pairs))
        if not unpayable:
            return payable
        candidates = [self._extended([], pairs)]
        if len(pairs) <= _MOST_PAIRS:
            payable, _ = self._in_order([], self._solved(pairs, candidates[0]))
            candidates.append(self._extended(payable, pairs))
        return max(candidates, key=lambda deals: (sum(pair.gain_cents for pair in deals), len(deals)))

    def _solved(self, pairs: Sequence[Pair], known: list[Pair]) -> list[Pair]:
        """A matching that leaves nobody in debt at the end: the best, or for many pairs one near it."""
        if len(pairs) <= _EXACT_PAIRS:
            shares = self._shares(pairs, {"mip_rel_gap": 0.0})
        else:
            shares = self._shares(pairs, None)
            if sum(1e-6 < share < 1 - 1e-6 for share in shares.values()) <= _MOST_FRACTIONAL:
                promising = dict.fromkeys([*(pair for pair, share in shares.items() if share > 1e-6), *known])
                shares = self._shares(list(promising), {"node_limit": 1, "mip_rel_gap": 0.002})
        return [pair for pair, share in shares.items() if share > 0.501]

    def _shares(self, pairs: Sequence[Pair], search: Any) -> dict[Pair, float]:
        """How much of each pair the best plan takes: all or nothing under the solver's `search` options, if given."""
        from scipy.optimize import Bounds, LinearConstraint, milp
        from scipy.sparse import coo_array

        limits: dict[tuple[object, ...], int] = {}
        entries = []
        for column, pair in enumerate(pairs):
            outlay, income = self._flows(pair)
            uses = [(("ask", pair.item.id), 1, 1), (("bid", pair.bid), 1, 1)]
            for name, spent in ((pair.buyer, outlay), (pair.item.owner, -income)):
                uses.append((("cash", name), spent, self._cash[name]))
            for key, amount, limit in uses:
                limits[key] = limit
                entries.append((float(amount), key, column))
        row = {key: number for number, key in enumerate(limits)}
        amounts, keys, columns = zip(*entries, strict=True)
        matrix = coo_array((amounts, ([row[key] for key in keys], columns)))
        plan = milp(
            [-float(pair.gain_cents) for pair in pairs],
            constraints=LinearConstraint(matrix, ub=list(limits.values())),
            integrality=[0 if search is None else 1] * len(pairs),
            bounds=Bounds(0, 1),
            options=search,
        ).x
        return {} if plan is None else dict(zip(pairs, map(float, plan), strict=True))

    def _extended(self, deals: list[Pair], pairs: Sequence[Pair]) -> list[Pair]:
        """These deals, and then others until no crossing pair is left that its buyer could pay for."""
        while True:
            asks, bids = {pair.item.id for pair in deals}, {pair.bid for pair in deals}
            pairs = [pair for pair in pairs if pair.item.id not in asks and pair.bid not in bids]
            cash = self._cash_after(deals)
            more = self._rematched(deals, pairs) or self._rematched(
                deals, [pair for pair in pairs if self._flows(pair)[0] <= cash[pair.buyer]]
            )
            if not more:
                return deals
            deals = deals + more

    def _rematched(self, settled: list[Pair], pairs: Sequence[Pair]) -> list[Pair]:
        """Match repeatedly, each time barring any bid that its buyer cannot pay, at that price and above."""
        while True:
            payable, unpayable = self._in_order(settled, _matching(pairs))
            if not unpayable:
                return payable
            unpaid = {
                pair.item.owner for pair in unpayable
            }  # these may yet be able to pay, once their own sales are rematched
            stuck = [pair for pair in unpayable if pair.buyer not in unpaid] or unpayable
            barred = {pair.bid: pair.price_cents for pair in stuck}
            pairs = [pair for pair in pairs if pair.bid not in barred or pair.price_cents < barred[pair.bid]]

    def _in_order(self, settled: list[Pair], pairs: list[Pair]) -> tuple[list[Pair], list[Pair]]:
        """The pairs that can be paid for next, best first and as income from sales allows; and those that cannot."""
        cash, payable = self._cash_after(settled), []
        waiting = sorted(pairs, key=lambda pair: -pair.gain_cents)
        while True:
            unpayable = []
            for pair in waiting:
                if self._flows(pair)[0] > cash[pair.buyer]:
                    unpayable.append(pair)
                else:
                    payable.append(pair)
                    self._pay(cash, pair)
            if len(unpayable) == len(waiting):
                return payable, unpayable
            waiting = unpayable

    def _cash_after(self, deals: list[Pair]) -> dict[str, int]:
        cash = dict(self._cash)
        for pair in deals:
            self._pay(cash, pair)
        return cash

    def _pay(self, cash: dict[str, int], pair: Pair) -> None:
        if self._approved(pair):
            outlay, income = self._flows(pair)
            cash[pair.buyer] -= outlay
            cash[pair.item.owner] += income

    def _flows(self, pair: Pair) -> tuple[int, int]:
        """What the buyer pays and the seller gets, with the fee."""
        seller_fee, buyer_fee = self._terms.fees(pair.price_cents)
        return pair.price_cents + buyer_fee, pair.price_cents - seller_fee


def _matching(pairs: Sequence[Pair]) -> list[Pair]:
    """The maximum-weight matching. A bid equal to its ask trades, but never at the expense of a cent's gain."""
    from marketsim.stats.assignment import best_matching  # NumPy is slow to import

    named = {(pair.item.id, pair.bid): pair for pair in pairs}
    scale = len({pair.bid for pair in pairs}) + 1
    matched = best_matching([(*key, pair.gain_cents * scale + 1) for key, pair in named.items()])
    return [named[item, bid] for item, bid, _ in matched]
