"""Journals the decisions of recorded policies, and keeps the costs that they report near the cap.

Such a cost is known only afterwards. So the cap holds room for the policy's dearest decision so far, and its first
decision is made alone.
"""

import asyncio
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

from marketsim.core.errors import RunStoppedError
from marketsim.llm.calls import Call, Reply
from marketsim.llm.journal import Journal
from marketsim.llm.prices import usd
from marketsim.llm.spending import SpendingCap
from marketsim.spec.model_tier import ModelTier

DECISION = "decision"  # the journal's `reply_format` for a recorded decision
_DEAREST = "SELECT max(coalesce(reply_nanos, cost_nanos)) FROM sends WHERE requested_model = ? AND status IS NOT NULL"


class PolicySource(ModelTier):
    """Stands for a recorded policy where a request names its model. `model` is the policy's label."""

    provider: Literal["recorded"] = "recorded"  # type: ignore[assignment]


class DecisionRecorder:
    """The part of a gateway that asks a call's `decider` in place of a provider."""

    def __init__(
        self,
        journal: Journal,
        spending: SpendingCap,
        in_flight: set[asyncio.Task[Any] | None],
        stop: Callable[[Exception], None],
    ) -> None:
        """The tasks that are `in_flight` outlive a `stop`."""
        self._journal, self._spending, self._in_flight, self._stop = journal, spending, in_flight, stop
        self._dearest: dict[str, int] = {}
        self._first: dict[str, asyncio.Task[Any]] = {}
        self._deciding: Counter[str] = Counter()

    async def record(self, call: Call) -> Reply:
        """The decision, once it is on disk."""
        decider, label, task = call.decider, call.request.tier.model, asyncio.current_task()
        assert decider is not None
        assert task is not None
        if label not in self._dearest:
            [(dearest,)] = self._journal.query(_DEAREST, label)
            self._dearest[label] = dearest or 0
            if not dearest and not decider.remote:
                self._first[label] = task
        elif (first := self._first.get(label)) and not first.done():
            await asyncio.wait([first])
        async with decider.slots:
            self._deciding[label] += 1
            try:
                return await self._within_cap(call)
            except Exception as error:
                self._stop(error)  # before this slot passes to another
                raise
            finally:
                self._deciding[label] -= 1
                self._in_flight.discard(task)

    async def _within_cap(self, call: Call) -> Reply:
        assert call.decider is not None
        label, spending = call.request.tier.model, self._spending
        if spending.cap is None and self._dearest[label]:
            raise _needs_cap(call)
        if not spending.left and not self._dearest[label]:
            raise RunStoppedError(
                f"The cap is reached: {usd(spending.spent)} of {usd(spending.cap or 0)} is spent, and a decision of "
                f"tier '{call.name}' may have a cost. Raise --max-cost to go on."
            )
        held, cost = self._dearest[label] * (self._deciding[label] if call.decider.asks_models else 1), 0
        await spending.reserve(held)
        if call.decider.asks_models:  # room that it went on holding could keep its own model waiting for ever
            spending.settle(held, 0)
            held = 0
        try:
            reply = await self._decide(call)
            cost = reply.stated_nanos or 0
            self._dearest[label] = max(self._dearest[label], cost)
        finally:
            spending.settle(held, cost)
        if spending.cap is None and cost:
            self._stop(_needs_cap(call))
        await self._journal.durable()
        return reply

    async def _decide(self, call: Call) -> Reply:
        """If the process dies while a policy decides, its dearest cost stays spent. A failure reports none."""
        assert call.decider is not None
        journal, dearest, row = self._journal, self._dearest[call.request.tier.model], None
        journal.check_room(call.request, len(self._in_flight) + 1)
        if not call.decider.remote:
            self._in_flight.add(asyncio.current_task())
            if dearest:
                row = journal.reserve(call, DECISION, dearest)
                await journal.durable()
        try:
            reply = await call.decider.answer()
        except Exception:
            if row is not None:
                with suppress(RunStoppedError):
                    journal.release(row)
            raise
        self._in_flight.add(asyncio.current_task())
        journal.answer(row or journal.reserve(call, DECISION, 0), call.request, reply, reply.stated_nanos or 0)
        return reply


def _needs_cap(call: Call) -> RunStoppedError:
    return RunStoppedError(f"Tier '{call.name}' reports a cost. Give --max-cost: the most to spend, in dollars.")
