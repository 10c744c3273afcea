"""Why an action that made sense on its view was refused: what had changed by the time it landed."""

from marketsim.core.actions import Action
from marketsim.core.money import dollars
from marketsim.mechanisms.classifieds.references import id_in
from marketsim.mechanisms.classifieds.state import MarketState
from marketsim.mechanisms.classifieds.view import ClassifiedsView, Negotiation
from marketsim.mechanisms.refusals import RefusedError

_OVERTAKEN = ("price_changed:", "no_offer:", "no_negotiation:", "not_listed:")  # the refusals that a change can cause
_ENDINGS = {
    "declined": "The other side ended the negotiation first.",
    "withdrawn": "The other side withdrew its offer first.",
    "lapsed": "The negotiation lapsed first.",
}


def cause_of(refusal: RefusedError, action: Action, view: ClassifiedsView, state: MarketState) -> str | None:
    """A sentence on what changed, if anything did."""
    if not str(refusal).startswith(_OVERTAKEN):
        return None
    item, named = id_in(action), (action.to or "").strip().casefold()
    for talk in view.negotiations:
        if talk.listing.item == item and named in ("", talk.buyer.casefold(), talk.listing.seller.casefold()):
            if cause := _changed(talk, view.person.name, state):
                return cause
    if action.type == "accept" and (listing := state.index.listings.get(item)) and listing.seller != view.person.name:
        return f"The item is now listed at {dollars(listing.price_cents)}."
    return None


def _changed(seen: Negotiation, agent: str, state: MarketState) -> str | None:
    item, other = seen.listing.item, seen.listing.seller if seen.buyer == agent else seen.buyer
    now = state.negotiations[item].get(seen.buyer)
    if now is None:
        about = (post for post in state.agents[agent].inbox if post.by == other and post.listing)
        endings = [post.kind for post in about if post.listing and post.listing.item == item and post.kind in _ENDINGS]
        return _ENDINGS[endings[-1]] if endings else "An earlier action of yours ended the negotiation."
    live = now.moves[-1]
    if live is seen.moves[-1]:
        return None
    if live.by == agent:
        return "An earlier action of yours replaced the offer."
    bundled = ", as part of a bundle" if (item, seen.buyer) in state.bundles else ""
    return f"A counter landed first: the other side now offers {dollars(live.price_cents)}{bundled}."
