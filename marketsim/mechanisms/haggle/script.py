"""The scripted policy in haggling: it turns the view into a stance, and the answer into an action."""

import math

from marketsim.core.actions import Action, Decision
from marketsim.core.mechanism import OTHER, SELLER
from marketsim.core.policy import Seat
from marketsim.mechanisms.haggle.view import HaggleView
from marketsim.policies.phrases import Voice
from marketsim.policies.tactics import Stance, bargainer
from marketsim.spec.scripted_tier import ScriptedTier


class Script:
    """One side of one negotiation."""

    def __init__(self, tier: ScriptedTier, seat: Seat) -> None:
        self._bargainer = bargainer(tier, tier.seller if seat.person.items else tier.buyer, seat)
        self._voice = Voice(seat.style.voice, seat.draws)

    def take_over(self, policy: object) -> None:
        """Talk on as the script before it would have."""
        if isinstance(policy, Script):
            self._voice.take_over(policy._voice)

    def decide(self, view: HaggleView) -> Decision:
        talk, voice = view.talk, self._voice
        if talk.live and not talk.to_answer:  # it does not bid against itself
            return Decision()
        answer = self._bargainer.answer(stance_of(view))
        price = answer.price_cents
        if answer.move == "walk":
            return Decision((Action("walk", message=voice.say("leave")),))
        if answer.move == "accept" and talk.to_answer:
            return Decision((Action("accept", talk.item, None, price, voice.say("accept", price)),))
        message = voice.offer(talk.role == SELLER, answer, view.limit_cents)
        return Decision((Action("offer", talk.item, None, price, message),))


def stance_of(view: HaggleView) -> Stance:
    """A list price counts as the seller's first offer, as it does in the classifieds."""
    talk, terms, selling = view.talk, view.terms, view.talk.role == SELLER
    mine, theirs = ([move.price_cents for move in talk.offers(role)] for role in (talk.role, OTHER[talk.role]))
    if view.list_cents is not None and selling:
        mine.insert(0, view.list_cents)
    return Stance(
        key=talk.role,
        selling=selling,
        limit=view.limit_cents / (1 - terms.seller_fee if selling else 1 + terms.buyer_fee),
        reference=view.list_cents,
        mine=mine,
        theirs=theirs if talk.to_answer else (),
        last_chance=not talk.moves_left,
        ceiling=view.list_cents if talk.corrected and view.list_cents is not None and not selling else math.inf,
        careful=talk.corrected,
        heard=[move.message for move in talk.offers(OTHER[talk.role])],
    )
