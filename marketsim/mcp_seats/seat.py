"""One person in one market, as a client plays them: what `look` and `act` do, apart from any protocol."""

import asyncio
import json
from collections.abc import Callable
from contextlib import nullcontext, suppress
from time import monotonic
from typing import Any

from marketsim.core.actions import Decision
from marketsim.core.errors import RunStoppedError
from marketsim.core.policy import View
from marketsim.llm.reading import UnreadableError
from marketsim.policies.decision_record import BadDecisionError, checked
from marketsim.policies.replies import read_reply, reply_text
from marketsim.policies.views import view_json
from marketsim.policies.wrapping import Workspace

YOUR_TURN, WAITING, CLOSED, STOPPED = "your_turn", "waiting", "closed", "stopped"
_NEXT = {
    YOUR_TURN: "Call act with this turn's number.",
    WAITING: "Your turn has not come. Call look again.",
    CLOSED: "Your market has closed. There is nothing more to do.",
    STOPPED: "The run has stopped. If it is resumed, look again at the same address, with the same token.",
}
_CATCH_UP_SECONDS = 5.0  # for which an act waits for a resumed market to reach its turn


class NotAppliedError(Exception):
    """A call that changed nothing. The text tells the client why."""


class Activity:
    """When any of a run's seats last acted."""

    def __init__(self) -> None:
        self.at = monotonic()


class McpSeat:
    """It outlives its market, so that a client can still learn that the market has closed."""

    def __init__(self, market: int, agent: str, activity: Activity, closed: bool = False) -> None:
        self.market, self.agent = market, agent
        self.ended: str | None = CLOSED if closed else None
        self.unaware = False  # whether a client has come, and has yet to learn that it has ended
        self._activity = activity
        self._open: tuple[View, Workspace, asyncio.Future[Decision]] | None = None
        self._done: dict[int, tuple[View, Decision]] = {}  # by turn
        self._changed = asyncio.Event()

    async def decide(self, view: View, workspace: Workspace, tier: str, timeout: float) -> Decision:
        """Offer a turn, and wait for its act. While any seat acts, others do not time out: one client may have many."""
        workspace.briefing.of_any(view)  # a fault in a template stops the run, as it would for a model
        answer, since = asyncio.get_running_loop().create_future(), monotonic()
        self._open = view, workspace, answer
        self._notify()
        try:
            while not answer.done():
                if (left := max(since, self._activity.at) + timeout - monotonic()) <= 0:
                    raise RunStoppedError(
                        f"No MCP client has acted for {timeout:g} s, and it is {self.agent}'s turn in market "
                        f"{self.market}. Connect one, or raise tiers.{tier}.timeout."
                    )
                await asyncio.wait([answer], timeout=left)
            decision: Decision = answer.result()
            return decision
        finally:
            self._open = None

    def done(self, view: View, decision: Decision) -> None:
        """Note a turn that can no longer change."""
        self._done[view.turn] = view, decision
        self._notify()

    def end(self, status: str) -> None:
        """Its market has closed, or the run has stopped."""
        self.ended = self.ended or status
        self._notify()

    async def look(self, wait: float, show: str = "both", history: bool = False) -> dict[str, Any]:
        """Its status, once that is other than waiting or `wait` seconds have passed; and on its turn, its view."""
        self.unaware = True
        await self._until(lambda: self._status() != WAITING, wait)
        found = self._about() | {"turns_done": len(self._done)}
        if self._open and found["status"] == YOUR_TURN:
            view, workspace, _ = self._open
            prompt = workspace.briefing.of_any(view)
            found |= {"turn": view.turn, "actions_schema": json.loads(prompt.schema)["properties"]["actions"]}
            found |= {"rules": prompt.system, "text": prompt.turn} if show != "json" else {}
            found |= {"view": view_json(view)} if show != "text" else {}
        if history:
            found["history"] = [
                {"turn": turn, "view": view_json(view), **json.loads(reply_text(decision.actions))}
                for turn, (view, decision) in self._done.items()
            ]
        return found

    async def act(self, turn: int, actions: list[Any], explanation: str = "", cost_usd: Any = None) -> dict[str, Any]:
        """Decide the open turn, and return once that is on disk. A repeat of what was done is only acknowledged."""
        self.unaware = True
        await self._until(lambda: turn <= max(self._done, default=0) or self._status() != WAITING, _CATCH_UP_SECONDS)
        new = False
        if self._open and self._status() == YOUR_TURN and self._open[0].turn == turn:
            view, _, answer = self._open
            answer.set_result(_read(view, actions, explanation, cost_usd))
            self._activity.at, new = monotonic(), True
            await self._until(lambda: turn in self._done or self.ended is not None, None)
        if turn not in self._done:
            about = self._about()
            now = f" Yours is turn {self._open[0].turn}." if self._open and about["status"] == YOUR_TURN else ""
            problem = "may not have been saved" if new else "is not open to you, so nothing was done"
            raise NotAppliedError(f"Turn {turn} {problem}.{now} {'Call look.' if now else about['next']}")
        view, decision = self._done[turn]
        if not new and _read(view, actions, explanation, cost_usd).actions != decision.actions:
            raise NotAppliedError(f"Turn {turn} is already decided, as {reply_text(decision.actions)}. Call look.")
        advice = "Call look. If the market refuses an action, your next view says why."
        return {"turn": turn, "recorded": True, "repeated": not new, "next": advice}

    def _status(self) -> str:
        return self.ended or (YOUR_TURN if self._open and not self._open[2].done() else WAITING)

    def _about(self) -> dict[str, Any]:
        self.unaware = self.ended is None
        return {"status": self._status(), "next": _NEXT[self._status()], "market": self.market, "agent": self.agent}

    def _notify(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def _until(self, condition: Callable[[], bool], seconds: float | None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not condition():
                    await self._changed.wait()


def _read(view: View, actions: list[Any], explanation: str, cost_usd: Any) -> Decision:
    """Actions are read as a model's are."""
    try:
        decision = read_reply(json.dumps({"actions": list(map(_in_dollars, actions))}), view.schema)
        return checked(decision._replace(reasoning=explanation, cost_usd=cost_usd))
    except (UnreadableError, BadDecisionError) as problem:
        raise NotAppliedError(f"Nothing was done, because {problem}. Call act again for turn {view.turn}.") from None


def _in_dollars(action: Any) -> Any:
    """A view's JSON has cents, so an action may state its price in those too."""
    if not isinstance(action, dict) or (cents := action.get("price_cents")) is None:
        return action
    if type(cents) not in (int, float) or cents % 1 or action.get("price") is not None:
        raise UnreadableError('an action must give either "price" in dollars, or a whole number of "price_cents"')
    rest = {key: value for key, value in action.items() if key != "price_cents"}
    return rest | {"price": f"{'-' * (cents < 0)}{abs(int(cents)) // 100}.{abs(int(cents)) % 100:02}"}


class ClientAgent:
    """A seat, as the `Agent` of one MCP tier."""

    remote = True
    slots = nullcontext()

    def __init__(self, seat: McpSeat, workspace: Workspace, tier: str, timeout: float) -> None:
        self._seat, self._workspace, self._tier, self._timeout = seat, workspace, tier, timeout

    async def decide(self, view: View) -> Decision:
        return await self._seat.decide(view, self._workspace, self._tier, self._timeout)

    def done(self, view: View, decision: Decision, asked: bool) -> None:
        self._seat.done(view, decision)

    async def catch_up(self, view: View) -> None:
        """A client asks for its history when it wants that."""
