"""The policy of an `equilibrium` tier, which plays equilibrium.py."""

from marketsim.core.actions import Action, Decision
from marketsim.core.policy import Seat
from marketsim.mechanisms.supply_chain.equilibrium import Contract, Solution, solve
from marketsim.mechanisms.supply_chain.view import SupplyView


class Equilibrium:
    """It knows only what its view shows, reads no messages and writes none."""

    def __init__(self, seat: Seat) -> None:
        """It has no use for its seat: it draws nothing, and remembers nothing."""

    def decide(self, view: SupplyView) -> Decision:
        solution, talk = solve(view.chain), view.talk
        if (offer := talk.to_answer) and _accepts(solution, view, Contract(offer.quantity or 0, offer.price_cents)):
            return Decision((Action("accept", talk.item, None, offer.price_cents, quantity=offer.quantity),))
        if view.demand:
            mine = solution.proposals[view.demand]
        else:
            mine = solution.sceptical if talk.offers("buyer") else solution.opening
        if mine is None or not talk.moves_left:
            return Decision((Action("walk"),))
        return Decision((Action("offer", talk.item, None, mine.price_cents, quantity=mine.quantity),))


def _accepts(solution: Solution, view: SupplyView, offer: Contract) -> bool:
    """With no move left, anything that loses nothing is better than no deal."""
    last = not view.talk.moves_left
    if view.demand:
        return solution.buyer_profit(view.demand, offer) >= 0 if last else solution.buyer_accepts(view.demand, offer)
    return offer.price_cents >= view.chain.cost(offer.quantity) if last else solution.seller_accepts(offer)
