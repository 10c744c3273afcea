"""The scripted policy in the classifieds: answer, list, shop and browse, in that order of urgency."""

from collections.abc import Iterator
from itertools import islice

from marketsim.core.actions import Action, Decision
from marketsim.core.policy import Seat
from marketsim.mechanisms.classifieds.buying import Buyer
from marketsim.mechanisms.classifieds.selling import Seller
from marketsim.mechanisms.classifieds.talks import bundle_answers
from marketsim.mechanisms.classifieds.view import ClassifiedsView
from marketsim.policies.phrases import Voice
from marketsim.spec.scripted_tier import ScriptedTier


class Script:
    """One agent's selling and buying."""

    def __init__(self, tier: ScriptedTier, seat: Seat) -> None:
        self._voice = voice = Voice(seat.style.voice, seat.draws)
        self._seller = Seller(tier, seat, voice)
        self._buyer = Buyer(tier, seat, voice)

    def take_over(self, policy: object) -> None:
        """Keep what the script before it remembered, or any swap of tiers would also be a fresh start."""
        if isinstance(policy, Script):
            self._voice.take_over(policy._voice)
            self._seller.take_over(policy._seller)
            self._buyer.take_over(policy._buyer)

    def decide(self, view: ClassifiedsView) -> Decision:
        return Decision(tuple(islice(self._actions(view), view.schema.most)))

    def _actions(self, view: ClassifiedsView) -> Iterator[Action]:
        """Lazily, so that what does not fit in this turn is neither decided nor remembered."""
        if view.bundles and (answers := list(bundle_answers(view))):
            yield from answers
            return
        if view.negotiations:
            yield from self._seller.answers(view)
        yield from self._buyer.moves(view)
        yield from self._seller.listings(view)
        yield from self._buyer.browsing(view)
