"""The scripted policy in the call market: an ask for each item and a bid for each want, shaded by the tier."""

from marketsim.core.actions import Action, Decision
from marketsim.core.policy import Seat
from marketsim.mechanisms.call_market.view import CallView
from marketsim.policies.tactics import Stance, bargainer
from marketsim.spec.scripted_tier import ScriptedTier


class Script:
    """One agent's orders. Attention plays no part, since there is nothing to notice."""

    def __init__(self, tier: ScriptedTier, seat: Seat) -> None:
        self._shading = tier.shading
        self._seller = bargainer(tier, tier.seller, seat)
        self._buyer = bargainer(tier, tier.buyer, seat)

    def decide(self, view: CallView) -> Decision:
        terms, again = view.terms, view.round > 1
        actions = []
        for item in view.person.items:
            stance = Stance(item.id, True, item.cost_cents / (1 - terms.seller_fee), careful=again)
            actions.append(Action("list", item.id, price_cents=self._seller.sealed(stance, self._shading)))
        for want in view.person.wants:
            stance = Stance(want.id, False, want.value_cents / (1 + terms.buyer_fee), careful=again)
            actions.append(Action("bid", want.id, price_cents=self._buyer.sealed(stance, self._shading)))
        refused = {refusal.item for refusal in view.refusals}
        return Decision(tuple(action for action in actions if not again or action.item in refused))
