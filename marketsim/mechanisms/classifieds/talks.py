"""Helpers that the scripted buyer and seller share, for reading a negotiation."""

from marketsim.mechanisms.classifieds.view import ClassifiedsView, Negotiation

_WAIT = 3  # rounds that an agent waits for an answer to its offer
_WAIT_SHARE = 0.25  # in continuous time, the share of its stay. A round there says nothing of how soon others answer


def history(talk: Negotiation | None, agent: str) -> tuple[list[int], list[int], list[str | None]]:
    """The prices that the agent has named in a negotiation, and the other side's prices and messages."""
    mine, theirs, heard = [], [], []
    for by, price, message, _ in talk.moves if talk else ():
        if by == agent:
            mine.append(price)
        else:
            theirs.append(price)
            heard.append(message)
    return mine, theirs, heard


def refused(view: ClassifiedsView, item: str) -> bool:
    """Whether one of its last actions on this item was refused."""
    return bool(view.refusals) and any(refusal.item == item for refusal in view.refusals)


def unanswered(view: ClassifiedsView, talk: Negotiation) -> bool:
    """Whether to take back an offer that has had no answer."""
    if view.house.binding_offers:
        return False
    if view.stay:
        return view.now - view.offered_at[view.negotiations.index(talk)] > _WAIT_SHARE * (view.stay[1] - view.stay[0])
    return view.round - talk.moves[-1].round > _WAIT
