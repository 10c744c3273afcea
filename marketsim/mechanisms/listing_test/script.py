"""The scripted policy in the listing test. It reads no wording: it weighs an assumed value against the price."""

from marketsim.core.actions import Action, Decision
from marketsim.core.draws import Draws
from marketsim.core.policy import Seat
from marketsim.mechanisms.listing_test.view import NO_OBSTACLE, ListingView
from marketsim.spec.scripted_tier import ScriptedTier

_REMARKS = {
    "need": "I did not give it a second look.",
    "price": "It costs more than it is worth to me.",
    NO_OBSTACLE: "It is worth the price to me.",
}


class Script:
    """One buyer's answer, from its tier's `attention`, `lapse` and `lapse_depth`."""

    def __init__(self, tier: ScriptedTier, seat: Seat) -> None:
        self._tier = tier
        # The seat's stream differs between wordings, and its noise would pass for their effect.
        self._draws = Draws("listing test", seat.person.name, seat.person.budget_cents)

    def decide(self, view: ListingView) -> Decision:
        tactics, most = self._tier.buyer, view.assumed_cents
        if self._draws.chance("lapse", tactics.lapse):
            most = round(most * (1 + tactics.lapse_depth))
        if not self._draws.chance("notice", self._tier.attention):
            most, obstacle = 0, "need"
        else:
            obstacle = NO_OBSTACLE if most >= view.price_cents + view.terms.fees(view.price_cents)[1] else "price"
        choice = obstacle if obstacle in dict(view.obstacles) else NO_OBSTACLE
        answer = "buy" if obstacle == NO_OBSTACLE else "decline"
        return Decision((Action(answer, price_cents=most, message=_REMARKS[obstacle], choice=choice),))
