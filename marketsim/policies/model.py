"""The policy of a language-model tier. It knows a mechanism only by its view's schema and its templates."""

from functools import lru_cache

from marketsim.core.actions import ActionSchema, ActionShape, Decision
from marketsim.core.policy import Seat, View
from marketsim.llm.calls import CallKey, Message, SeatKey
from marketsim.llm.prompts import Prompts
from marketsim.llm.reading import Asker, DeclinedError, UnreadableError, ask_and_read
from marketsim.policies.replies import read_reply, reply_schema
from marketsim.spec.model_tier import ModelTier
from marketsim.spec.study import RULES


@lru_cache(maxsize=64)
def _schema_text(types: tuple[tuple[str, ActionShape], ...], most: int, rules: int) -> str:
    return reply_schema(ActionSchema("", dict(types), most), rules)


class Briefing:
    """Renders one agent's prompts. The system prompt changes only with the terms, so a provider can cache it."""

    def __init__(self, seat: Seat, prompts: Prompts, rules: int = RULES) -> None:
        self._rules = rules
        self._seat = seat
        self._prompts = prompts
        self._system: str | None = None
        self._revision = 0

    def of(self, view: View) -> tuple[str, str, str]:
        """The system prompt, this turn's message, and the JSON Schema of the reply."""
        schema = view.schema
        if self._system is None or view.terms.revision != self._revision:
            self._revision = view.terms.revision
            self._system = self._render(f"{schema.mechanism}/system.j2", view)
        turn = self._render(f"{schema.mechanism}/turn.j2", view)
        return self._system, turn, _schema_text(tuple(schema.types.items()), schema.most, self._rules)

    def correction(self, problem: str) -> str:
        """What it is told after an unreadable reply."""
        return self._prompts.render("correction.j2", problem=problem)

    def _render(self, template: str, view: View) -> str:
        return self._prompts.render(template, view=view, person=view.person, terms=view.terms, style=self._seat.style)


class ModelPolicy:
    """Asks a model each turn. Its only memory is the view."""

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
        self._briefing = Briefing(seat, prompts, rules)
        self._gateway = gateway
        self._place = place
        self._rules = rules
        self._turns = seat.turns

    def observe(self, view: View) -> None:
        """Count a turn of its agent's, whoever decides it."""
        self._turns += 1

    async def decide(self, view: View, /) -> Decision:
        """The model's decision, or a forfeit if it declines or twice gives no usable reply. An outage is raised."""
        self.observe(view)
        system, turn, schema = self._briefing.of(view)
        own_turn = self._turns if self._rules > 1 else view.turn  # format 1 kept only the market's count
        try:
            return await ask_and_read(
                self._gateway,
                CallKey(self._seat.market, self._seat.person.name, view.turn),
                self._tier,
                system,
                [Message("user", turn)],
                schema,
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
