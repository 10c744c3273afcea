"""A user's own code as an agent: unrecorded, and called as it is; or recorded, and called only for what is new."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future
from traceback import extract_tb
from typing import Any, TypeGuard

from marketsim.core.actions import Decision
from marketsim.core.errors import InputError, PolicyFailedError
from marketsim.core.policy import Seat, View
from marketsim.policies.wrapping import Workspace
from marketsim.spec.given_policies import declared, is_maker, is_recorded, takes_seat

_CONCURRENCY = 16  # decisions of one policy at a time
_HOOKS = ("observe", "remember")


class UndeclaredRecordingError(InputError):
    """A policy turns out to want a journal after the run has begun without one."""


def made(tier: str, given: Any, seat: Seat, parameters: Mapping[str, Any]) -> Any:
    """A policy itself, or what a class or function makes of the seat. A class that takes nothing is given nothing."""
    policy = given(*[seat] * takes_seat(given, parameters), **parameters) if is_maker(given) else given
    if not hasattr(policy, "decide"):
        raise InputError(
            f"tiers.{tier}: a policy needs a method decide(view), and this gave {type(policy).__name__}. "
            "Pass such an object, or a class or function that makes one from a Seat."
        )
    return policy


def concurrency_of(tier: str, given: Any) -> int:
    """How many of a recorded policy's decisions are made at once. Threads share no object unless it says so."""
    threaded = not is_maker(given) and not inspect.iscoroutinefunction(given.decide)
    most = declared(given, "concurrency", 1 if threaded else _CONCURRENCY)
    if type(most) is not int or not 1 <= most <= 4096:
        raise InputError(f"tiers.{tier}: a policy's `concurrency` must be from 1 to 4,096, not {most!r:.80}.")
    return most


class UnrecordedPolicy:
    """Calls a policy directly, with its workspace at hand."""

    def __init__(self, tier: str, policy: Any, workspace: Workspace) -> None:
        if is_recorded(policy):
            raise UndeclaredRecordingError(
                f"tiers.{tier}: this policy has `recorded = True`, but what makes it does not, and a run must know "
                "before it starts. Set it on the class itself, or on the function: `make.recorded = True`."
            )
        self._tier, self._policy, self._workspace = tier, policy, workspace

    def observe(self, view: View) -> None:
        self._tell("observe", view)

    def remember(self, view: View, decision: Decision) -> None:
        self._workspace.end(view, decision)
        self._tell("remember", view, decision)

    def take_over(self, policy: object) -> None:
        self._tell("take_over", policy._policy if isinstance(policy, UnrecordedPolicy) else policy)

    def _tell(self, hook: str, *arguments: object) -> None:
        """A method of that name which takes other arguments is the policy's own affair."""
        if _takes(method := getattr(self._policy, hook, None), arguments):
            with self._workspace.entered():
                method(*arguments)

    def decide(self, view: View, /) -> Decision | Awaitable[Decision]:
        self._workspace.begin()
        with self._workspace.entered():
            decision = self._policy.decide(view)
            if asyncio.iscoroutine(decision):  # its task is made here, to inherit the workspace
                decision = asyncio.ensure_future(decision)
        return self._later(view, decision) if inspect.isawaitable(decision) else self._ended(view, decision)

    async def _later(self, view: View, pending: Awaitable[Decision]) -> Decision:
        decision = await pending
        await self._workspace.settle()
        return self._ended(view, decision)

    def _ended(self, view: View, decision: Any) -> Decision:
        if not isinstance(decision, Decision):
            raise TypeError(f"the policy of tier '{self._tier}' gave {decision!r}, which is not a Decision")
        if decision.cost_usd:
            raise UndeclaredRecordingError(
                f"tiers.{self._tier}: this policy reports a cost, which only a journal can count. "
                "Give it `recorded = True`."
            )
        self._workspace.end(view, decision)
        return decision


def _takes(method: Any, arguments: tuple[object, ...]) -> TypeGuard[Callable[..., object]]:
    try:
        inspect.signature(method).bind(*arguments)
    except TypeError:  # also if it is no method
        return False
    return True


class CodeAgent:
    """A recorded policy's code in one seat. Plain methods run in threads, so that one which blocks stalls nothing."""

    remote = False

    def __init__(
        self,
        tier: str,
        make: Callable[[], Any],
        workspace: Workspace,
        slots: asyncio.Semaphore,
        lost: Callable[[], None],
    ) -> None:
        """`lost` is called if it has to decide without having been told of its agent's recorded turns."""
        self.slots = slots
        self._tier, self._make, self._workspace, self._lost = tier, make, workspace, lost
        self._policy: Any = None
        self._missed: list[tuple[View, Decision]] = []
        self._skipped = False  # whether a turn of its own has come from the record

    def done(self, view: View, decision: Decision, asked: bool) -> None:
        if not asked:
            self._missed.append((view, decision))

    async def catch_up(self, view: View) -> None:
        self._skipped = True
        if self._listens(view):
            async with self.slots:
                await self._tell_missed()

    async def decide(self, view: View) -> object:
        if not self._listens(view) and self._skipped:
            self._lost()
        await self._tell_missed()
        return await self._call("decide", view)

    def _listens(self, view: View) -> bool:
        """Make the policy if need be, and say whether it wants to hear of the turns that it did not decide."""
        if self._policy is None:
            try:
                self._policy = self._make()
            except InputError:
                raise
            except Exception as error:
                raise self._failure("__init__", view, error) from error
        if not (listens := any(hasattr(self._policy, hook) for hook in _HOOKS)):
            self._missed.clear()
        return listens

    async def _tell_missed(self) -> None:
        while self._missed:
            view, decision = self._missed.pop(0)
            for hook, arguments in zip(_HOOKS, ((), (decision,)), strict=True):
                if hasattr(self._policy, hook):
                    await self._call(hook, view, *arguments)

    async def _call(self, name: str, view: View, *more: object) -> object:
        method, task = getattr(self._policy, name), asyncio.current_task()
        try:
            with self._workspace.entered():
                if inspect.iscoroutinefunction(method):
                    return await method(view, *more)
                value, raised = await _in_thread(method, view, *more)
                if raised is not None:
                    raise raised
                return await value if inspect.isawaitable(value) else value
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if task and task.cancelling():
                raise
            await self._workspace.settle()  # a wrapped model's failure is not the policy's
            raise self._failure(name, view, error) from error

    def _failure(self, method: str, view: View, error: BaseException) -> PolicyFailedError:
        frame = extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__}: {error!s:.500}".removesuffix(": ")
        return PolicyFailedError(
            f"The policy of tier '{self._tier}' failed in {method}() for {view.person.name}, on turn {view.turn} of "
            f"market {self._workspace.seat.market}, with {cause} ({frame.filename}, line {frame.lineno})."
        )


async def _in_thread(method: Callable[..., Any], *arguments: object) -> tuple[Any, BaseException | None]:
    """What it returns or raises. The thread is a daemon, unlike a pool's, so one that hangs cannot hold up an exit."""
    outcome: Future[tuple[Any, BaseException | None]] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result((method(*arguments), None))
        except BaseException as error:
            outcome.set_result((None, error))

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return await asyncio.wrap_future(outcome)
