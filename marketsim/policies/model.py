"""The policy of a language-model tier. It knows a mechanism only by its view's schema and its templates."""

from marketsim.core.actions import Decision
from marketsim.core.policy import Seat, View
from marketsim.llm.calls import TURN, CallKey, SeatKey
from marketsim.llm.prompts import Prompts
from marketsim.llm.reading import Asker, DeclinedError, UnreadableError, ask_and_read
from marketsim.policies.briefing import Briefing
from marketsim.policies.replies import read_reply
from marketsim.spec.model_tier import ModelTier
from marketsim.spec.study import RULES
from marketsim.spec.tiers import WRAPS


class ModelPolicy:
    """Asks a model each turn."""

    def __init__(
        self,
        seat: Seat,
        name: str,
        tier: ModelTier,
        prompts: Prompts,
        gateway: Asker,
        place: str = "",
        rules: int = RULES,
    ) -> None:
        """`place` names its market in the seats of its replies. Without one, none is used again."""
        self._seat = seat
        self._name = name
        self._tier = tier
        self._briefing = Briefing(seat, prompts, rules, tier)
        self._gateway = gateway
        self._place = place
        self._rules = rules
        self._turns = seat.turns
        self._purpose = f"{TURN} of {name}" if WRAPS in name else TURN  # a policy may ask several on one turn

    def observe(self, view: View) -> None:
        """Count a turn of its agent's, whoever decides it."""
        self._turns += 1

    def remember(self, view: View, decision: Decision) -> None:
        """Learn what was done on a turn of its agent's that it did not decide."""
        self._briefing.remember(view, decision)

    def take_over(self, policy: object) -> None:
        """Keep the history of the model that it replaces."""
        if isinstance(policy, ModelPolicy):
            self._briefing.take_over(policy._briefing)

    async def decide(self, view: View, /) -> Decision:
        """The model's decision, or a forfeit if it declines or twice gives no usable reply. An outage is raised."""
        self.observe(view)
        prompt = self._briefing.of(view)
        own_turn = self._turns if self._rules > 1 else view.turn  # format 1 kept only the market's count
        try:
            decision = await ask_and_read(
                self._gateway,
                CallKey(self._seat.market, self._seat.person.name, view.turn, purpose=self._purpose),
                self._tier,
                prompt.system,
                prompt.messages,
                prompt.schema,
                lambda text: read_reply(text, view.schema),
                name=self._name,
                correction=self._briefing.correction,
                seat=SeatKey(self._place, own_turn) if self._place else None,
                retry_declined=self._rules == 1,
            )
        except DeclinedError as problem:
            return Decision(forfeit=f"declined: there was no reply, because {problem}")
        except UnreadableError as problem:
            return Decision(forfeit=f"unreadable: the reply could not be used, because {problem}")
        self._briefing.remember(view, decision, prompt.turn)
        return decision
