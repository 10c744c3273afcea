"""The policy of a recorded tier: a user's code or an MCP client, asked only for what the journal does not have."""

from contextlib import AbstractAsyncContextManager, nullcontext
from hashlib import sha256
from typing import Any, NamedTuple, Protocol

from marketsim.core.actions import Decision
from marketsim.core.errors import PolicyFailedError, RunStoppedError
from marketsim.core.policy import View
from marketsim.llm.calls import NANOS, TURN, CallKey, Message, Reply, SeatKey
from marketsim.llm.decisions import PolicySource
from marketsim.llm.reading import Asker
from marketsim.policies.decision_record import BadDecisionError, checked, decision_text, read_record
from marketsim.policies.views import view_record
from marketsim.policies.wrapping import Workspace


class Agent(Protocol):
    """Whatever decides for one seat."""

    @property
    def remote(self) -> bool: ...
    @property
    def slots(self) -> AbstractAsyncContextManager[Any]: ...

    async def decide(self, view: View) -> object:
        """Make a new decision."""

    def done(self, view: View, decision: Decision, asked: bool) -> None:
        """Note a turn of its seat's, which it may not have been `asked` for. If it was, the decision is on disk."""

    async def catch_up(self, view: View) -> None:
        """This turn has come from the record."""


class Recording(NamedTuple):
    """How the journal knows a recorded tier in one market."""

    tier: str
    source: PolicySource
    identity: str  # all that could change its decisions, apart from its views and its past
    place: str  # its market's part of the seat
    asks_models: bool


class RecordedPolicy:
    """A decision is used again only after the same earlier views and decisions, since the agent may remember those."""

    def __init__(self, recording: Recording, workspace: Workspace, asker: Asker, agent: Agent | None) -> None:
        """With no `agent`, every decision must be in the record."""
        self._recording, self._workspace, self._asker, self._agent = recording, workspace, asker, agent
        self._turns = workspace.seat.turns
        self._past = ""  # a hash

    def observe(self, view: View) -> None:
        """Count a turn of its agent's, whoever decides it."""
        self._turns += 1

    def remember(self, view: View, decision: Decision) -> None:
        """Learn what was done on a turn of its agent's that it did not decide."""
        self._end(view, view_record(view), decision, asked=False)

    async def decide(self, view: View, /) -> Decision:
        """The recorded decision, or else a new one once that is on disk."""
        self.observe(view)
        recording, workspace, seen = self._recording, self._workspace, view_record(view)
        workspace.begin(only=view)
        turn = _Turn(recording, workspace, self._agent, view)
        reply = await self._asker.ask(
            CallKey(workspace.seat.market, view.person.name, view.turn, purpose=f"{TURN} of a policy"),
            recording.source,
            recording.identity,
            [Message("user", seen)],
            self._past,
            name=recording.tier,
            seat=SeatKey(recording.place, self._turns),
            decider=turn,
        )
        decision, wrapped = read_record(reply.text)
        if not turn.asked:
            for name in wrapped:  # so that a script keeps its place, and a model's reply counts in this market too
                await workspace.ask(name, view)
        self._end(view, seen, decision, turn.asked)
        if self._agent and not turn.asked:
            await self._agent.catch_up(view)
        return decision

    def _end(self, view: View, seen: str, decision: Decision, asked: bool) -> None:
        self._past = sha256(f"{self._past} {seen} {decision_text(decision)}".encode(errors="replace")).hexdigest()
        self._workspace.end(view, decision)
        if self._agent:
            self._agent.done(view, decision, asked)


class _Turn:
    """The `Decider` of one call."""

    def __init__(self, recording: Recording, workspace: Workspace, agent: Agent | None, view: View) -> None:
        self._recording, self._workspace, self._agent, self._view = recording, workspace, agent, view
        self.remote = agent.remote if agent else True
        self.slots = agent.slots if agent else nullcontext()
        self.asks_models = recording.asks_models
        self.asked = False

    async def answer(self) -> Reply:
        tier, view, label = self._recording.tier, self._view, self._recording.source.model
        whose = f"for {view.person.name}, on turn {view.turn} of market {self._workspace.seat.market}"
        if self._agent is None:
            raise RunStoppedError(f"There is no recorded decision {whose}. {give_the_code(tier, label, forking=True)}")
        self.asked = True
        given = await self._agent.decide(view)
        await self._workspace.settle()
        try:
            decision = checked(given)
        except BadDecisionError as problem:
            raise PolicyFailedError(
                f"The policy of tier '{tier}' gave no usable decision {whose}: {problem}."
            ) from None
        cost = None if decision.cost_usd is None else round(decision.cost_usd * NANOS)
        text = decision_text(decision, list(self._workspace.answers))
        return Reply(text, "complete", label.removeprefix(f"{tier}: "), stated_nanos=cost)


def give_the_code(tier: str, label: str, forking: bool) -> str:
    """The sentence that asks for a policy which a run folder only names."""
    flag, argument = ("--policy", "policies") if forking else ("--tier", "tiers")
    return (
        f"A run folder holds no code, so give the policy {label.removeprefix(f'{tier}: ')} again: "
        f'{flag} {tier}=MODULE:CLASS, or from Python {argument}={{"{tier}": ...}}.'
    )
