"""The cap on spending."""

import asyncio
import math
from collections import deque

from marketsim.core.errors import InputError, RunStoppedError
from marketsim.llm.calls import NANOS
from marketsim.llm.prices import usd


def cap_of(max_cost: float | None) -> int | None:
    """A cap in dollars, as billionths of a dollar."""
    if max_cost is None:
        return None
    if isinstance(max_cost, bool) or not isinstance(max_cost, int | float) or not 0 <= max_cost < math.inf:
        raise InputError(f"--max-cost must be a number of dollars, 0 or more, and not {max_cost!r}.")
    return round(min(max_cost, 1e12) * NANOS)


class SpendingCap:
    """Keeps what is spent, plus the worst case of every call in flight, within the cap."""

    def __init__(self, cap: int | None, spent: int) -> None:
        self.cap = cap
        self.spent = spent
        self._held = 0
        self._closed = False  # once one call is refused so are all, or the amount in the refusal would be stale
        self._waiting: deque[tuple[int, asyncio.Future[None]]] = deque()

    @property
    def left(self) -> float:
        """What the cap still allows, once the calls in flight have come to nothing."""
        return math.inf if self.cap is None else max(0, self.cap - self.spent)

    async def reserve(self, amount: int) -> None:
        """Hold `amount`, waiting while calls in flight may free enough. Raises RunStoppedError once none can."""
        if not amount:
            return
        granted = asyncio.get_running_loop().create_future()
        self._waiting.append((amount, granted))
        self._grant()
        try:
            await granted
        except asyncio.CancelledError:
            if not granted.cancelled() and not granted.exception():
                self.settle(amount, 0)
            raise

    def settle(self, reserved: int, cost: int) -> None:
        """Replace a reservation with what the call cost."""
        self._held -= reserved
        self.spent += cost
        self._grant()

    def _grant(self) -> None:
        while self._waiting:
            amount, granted = self._waiting[0]
            if granted.done():
                pass
            elif self._held + amount <= self.left and not self._closed:
                self._held += amount
                granted.set_result(None)
            elif self._held:
                return
            else:
                self._closed = True
                granted.set_exception(
                    RunStoppedError(
                        f"The cap is reached: {usd(self.spent)} of {usd(self.cap or 0)} is spent, and the next call "
                        f"could cost {usd(amount)}. Raise --max-cost to go on."
                    )
                )
            self._waiting.popleft()
