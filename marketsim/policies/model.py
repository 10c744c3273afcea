"""The policy of a language-model tier. It knows a mechanism only by its view's schema and its templates."""

from functools import lru_cache

from marketsim.core.actions import ActionSchema, ActionShape, Decision
from marketsim.core.policy import Seat, View
from marketsim.llm.calls import CallKey, Message
from marketsim.llm.gateway import Gateway
from marketsim.llm.prompts import Prompts
from marketsim.llm.reading import UnreadableError, ask_and_read
from marketsim.policies.replies import read_reply, reply_schema
from marketsim.spec.model_tier import ModelTier


@lru_cache(maxsize=64)
def _schema_text(types: tuple[tuple[str, ActionShape], ...], most: int) -> str:
    return reply_schema(ActionSchema("", dict(types), most))


class Briefing:
    """Renders one agent's prompts. The system prompt is rendered once, so that a provider can cache it."""

    def __init__(self, seat: Seat, prompts: Prompts) -> None:
        self._seat = seat
        self._prompts = prompts
        self._system: str | None = None

    def of(self, view: View) -> tuple[str, str, str]:
        """The system prompt, this turn's message, and the JSON Schema of the reply."""
        schema = view.schema
        if self._system is None:
            self._system = self._render(f"{schema.mechanism}/system.j2", view)
        turn = self._render(f"{schema.mechanism}/turn.j2", view)
        return self._system, turn, _schema_text(tuple(schema.types.items()), schema.most)

    def correction(self, problem: str) -> str:
        """What it is told after an unreadable reply."""
        return self._prompts.render("correction.j2", problem=problem)

    def _render(self, template: str, view: View) -> str:
        return self._prompts.render(template, view=view, person=view.person, terms=view.terms, style=self._seat.style)


class ModelPolicy:
    """Asks a model each turn. Its only memory is the view."""

    def __init__(self, seat: Seat, name: str, tier: ModelTier, prompts: Prompts, gateway: Gateway) -> None:
        self._seat = seat
        self._name = name
        self._tier = tier
        self._briefing = Briefing(seat, prompts)
        self._gateway = gateway

    async def decide(self, view: View, /) -> Decision:
        """The model's decision, or a forfeit after two unreadable replies. A provider's failure is raised."""
        system, turn, schema = self._briefing.of(view)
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
            )
        except UnreadableError as problem:
            return Decision(forfeit=f"unreadable: the reply could not be used, because {problem}")
