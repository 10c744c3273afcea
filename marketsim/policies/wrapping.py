"""What a user's policy can call on while it decides: the text that a model would get, and the tiers that it wraps."""

import asyncio
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import Any

from marketsim.core.actions import Decision
from marketsim.core.errors import InputError, suggest
from marketsim.core.policy import Policy, Seat, View
from marketsim.policies.briefing import Briefing, Prompt
from marketsim.policies.replies import read_reply

_deciding: ContextVar["Workspace"] = ContextVar("deciding")


class Workspace:
    """One agent's prompts and wrapped tiers. The public functions below find it through the turn that calls them."""

    def __init__(self, seat: Seat, briefing: Callable[[], Briefing], members: Mapping[str, Policy]) -> None:
        self.seat = seat
        self._briefing, self._members = briefing, members
        self._view: View | None = None  # if set, the only one that may be passed on
        self._loop: asyncio.AbstractEventLoop | None = None
        self.answers: dict[str, Decision | asyncio.Future[Decision]] = {}  # on this turn, by wrapped tier

    @cached_property
    def briefing(self) -> Briefing:
        """Made on first use, since most policies read no prompt."""
        return self._briefing()

    def begin(self, only: View | None = None) -> None:
        """Start a turn. A record can stand for a wrapped tier's turn `only` if that had the agent's own view."""
        self._view, self.answers = only, {}
        self._loop = _running_loop() if self._members else None

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Serve the policy's calls from here."""
        token = _deciding.set(self)
        try:
            yield
        finally:
            _deciding.reset(token)

    async def settle(self) -> None:
        """Wait for every wrapped tier that was asked. Its outage is raised, even if the policy has caught it."""
        for answer in list(self.answers.values()):
            if not isinstance(answer, Decision):
                await answer

    def end(self, view: View, decision: Decision) -> None:
        """Tell the wrapped tiers that were not asked what was done."""
        for name, member in self._members.items():
            if name not in self.answers:
                if hasattr(member, "observe"):
                    member.observe(view)
                if hasattr(member, "remember"):
                    member.remember(view, decision)
        self.answers = {}

    def start(self, name: str, view: View) -> Decision | asyncio.Future[Decision]:
        """A wrapped tier's decision. It makes one on each turn, however often it is asked."""
        if name not in self._members:
            raise InputError(f"this policy does not name '{name}' in its `wraps`. {suggest(name, self._members)}")
        if self._view is not None and view != self._view:
            raise InputError(f"a recorded policy must give '{name}' the view that it got, unchanged.")
        if name not in self.answers:
            answer = self._members[name].decide(view)
            self.answers[name] = answer if isinstance(answer, Decision) else asyncio.ensure_future(answer)
        return self.answers[name]

    async def ask(self, name: str, view: View) -> Decision:
        """Wait for it."""
        if self._loop and self._loop is not _running_loop():  # the policy has started a loop of its own
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self.ask(name, view), self._loop))
        answer = self.start(name, view)
        return answer if isinstance(answer, Decision) else await asyncio.shield(answer)

    def ask_now(self, name: str, view: View) -> Decision:
        """Block for it, where that stops nothing else."""
        if self._loop and self._loop is not _running_loop():
            return asyncio.run_coroutine_threadsafe(self.ask(name, view), self._loop).result()
        if inspect.iscoroutinefunction(getattr(self._members.get(name), "decide", None)):
            raise InputError(
                f"'{name}' is a model. Use `await marketsim.ask_tier_async(...)` in an `async def decide`, or "
                "`ask_tier` in a plain `decide` of a policy with `recorded = True`."
            )
        answer = self.start(name, view)
        assert isinstance(answer, Decision), "only a model decides later"
        return answer


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def _workspace(function: str) -> Workspace:
    if (workspace := _deciding.get(None)) is None:
        raise InputError(
            f"{function} works only while a run is calling your policy, since it uses that run's prompts and tiers. "
            "In a thread of your own, call it through contextvars.copy_context().run."
        )
    return workspace


def view_text(view: Any) -> Prompt:
    """What a model with the default memory would be sent for this view: `system`, `turn` and the reply's `schema`."""
    return _workspace("view_text").briefing.of_any(view)


def read_decision(text: str, view: Any) -> Decision:
    """The decision in a reply to `view_text`, read as a model's is. Raises ValueError, which says why, if unclear."""
    return read_reply(text, view.schema)


def ask_tier(tier: str, view: Any) -> Decision:
    """What a tier named in the policy's `wraps` decides. A model's call is journalled and capped as any other is."""
    return _workspace("ask_tier").ask_now(tier, view)


async def ask_tier_async(tier: str, view: Any) -> Decision:
    """`ask_tier`, for an `async def decide`."""
    return await _workspace("ask_tier_async").ask(tier, view)
