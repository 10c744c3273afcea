"""The scripted policy in the supply chain: it picks a quantity, and haggles over the payment for it."""

from marketsim.core.actions import Action, Decision
from marketsim.core.mechanism import BUYER, OTHER
from marketsim.core.policy import Seat
from marketsim.mechanisms.bargaining.view import Move
from marketsim.mechanisms.supply_chain.economics import DEMANDS
from marketsim.mechanisms.supply_chain.view import SupplyView
from marketsim.policies.phrases import Voice
from marketsim.policies.tactics import Stance, bargainer
from marketsim.spec.scripted_tier import ScriptedTier


class Script:
    """One side of one negotiation. It takes no account of anyone's patience."""

    def __init__(self, tier: ScriptedTier, seat: Seat) -> None:
        self._bargainer = bargainer(tier, tier.seller if seat.person.items else tier.buyer, seat)
        self._voice = Voice(seat.style.voice, seat.draws)

    def take_over(self, policy: object) -> None:
        """Talk on as the script before it would have."""
        if isinstance(policy, Script):
            self._voice.take_over(policy._voice)

    def decide(self, view: SupplyView) -> Decision:
        talk, voice = view.talk, self._voice
        if talk.live and not talk.to_answer:  # it does not bid against itself
            return Decision()
        quantity = _quantity(view)
        stance = _stance(view, quantity)
        answer = self._bargainer.answer(stance)
        if answer.move == "walk":
            return Decision((Action("walk", message=voice.say("leave")),))
        if answer.move == "accept" and (offer := talk.to_answer):
            message = voice.say("accept", offer.price_cents)
            return Decision((Action("accept", talk.item, None, offer.price_cents, message, quantity=offer.quantity),))
        message = f"{quantity:g} units. {voice.offer(stance.selling, answer, round(stance.limit))}"
        return Decision((Action("offer", talk.item, None, answer.price_cents, message, quantity=quantity),))


def _quantity(view: SupplyView) -> float:
    """A buyer asks for its best quantity. A seller offers what was last asked for, or else the best on average."""
    chain = view.chain
    if view.demand:
        return chain.best_quantity(view.demand)
    if asked := view.talk.offers(BUYER):
        return asked[-1].quantity or 0
    high, low = (chain.best_quantity(demand) for demand in DEMANDS)
    return round(low + chain.chance_high * (high - low), 2)


def _limit(view: SupplyView, quantity: float) -> float:
    """The payment for a quantity at which it breaks even."""
    if view.demand:
        return view.chain.revenue(view.demand, quantity) / (1 + view.terms.buyer_fee)
    return view.chain.cost(quantity) / (1 - view.terms.seller_fee)


def _stance(view: SupplyView, quantity: float) -> Stance:
    """Every offer is restated for this quantity: the other side's at the same profit, and its own at the same rate."""
    talk, chain, limit = view.talk, view.chain, _limit(view, quantity)

    def same_profit(offer: Move) -> int:
        return offer.price_cents + round(limit - _limit(view, offer.quantity or 0))

    def same_rate(offer: Move) -> int:
        return round(offer.price_cents * quantity / offer.quantity) if offer.quantity else round(limit)

    return Stance(
        key=talk.role,
        selling=not view.demand,
        limit=limit,
        # A seller's asking price splits the most that the quantity could earn.
        reference=None if view.demand else (chain.cost(quantity) + chain.revenue("high", quantity)) // 2,
        mine=[same_rate(offer) for offer in talk.offers(talk.role)],
        theirs=[same_profit(offer) for offer in talk.offers(OTHER[talk.role])] if talk.to_answer else (),
        last_chance=not talk.moves_left,
        careful=talk.corrected,
        # A limit that was told for another quantity says nothing of this one.
        heard=[offer.message for offer in talk.offers(OTHER[talk.role]) if offer.quantity == quantity],
    )
