"""How a scripted tier plays. With no `shading`, as in the tier `truthful`, it states its limits."""

import math

from marketsim.mechanisms import Action, Decision, ScriptedTier, Seat, fits
from marketsim_english_auction.view import AuctionView


class Script:
    """Opens each item at its floor, and bids each want's value on the cheapest lot, both shaded in its favour."""

    def __init__(self, tier: ScriptedTier, seat: Seat) -> None:
        self._tier, self._draws = tier, seat.draws

    def decide(self, view: AuctionView) -> Decision:
        terms, shading = view.terms, self._tier.shading
        actions, cash = [], view.cash_cents
        for want, lots in sorted(view.searches, key=lambda search: -search[0].value_cents):
            most = math.floor(min(want.value_cents * (1 - shading), cash) / (1 + terms.buyer_fee))
            taken = {action.item for action in actions}
            for lot in lots:
                noticed = self._draws.chance(f"notice {lot.item}", self._tier.attention)
                if noticed and fits(lot, want) and lot.least_bid_cents <= most and lot.item not in taken:
                    actions.append(Action("bid", lot.item, price_cents=most))
                    cash -= most + terms.fees(most)[1]
                    break
        for item in view.unlisted:
            opening = math.ceil(item.cost_cents * (1 + shading) / (1 - terms.seller_fee))
            actions.append(Action("list", item.id, price_cents=opening))
        return Decision(tuple(actions[: view.schema.most]))
