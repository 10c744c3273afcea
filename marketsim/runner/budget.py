"""Decides when the cap lets a replicate start, so that a capped run leaves whole ones."""

from collections.abc import Sequence

from marketsim.core.errors import InputError, RunStoppedError
from marketsim.llm.prices import usd
from marketsim.runner.estimate import TierEstimate

_MARGIN = 0.9  # a replicate may cost this much of the cheapest so far


class Budget:
    """The range of one replicate's cost, in billionths of a dollar: estimated at first, and then as measured."""

    def __init__(self, estimates: Sequence[TierEstimate]) -> None:
        self._one_call = max((tier.reservation for tier in estimates), default=0)
        self._low = sum(tier.low.cost for tier in estimates)
        self._likely = sum(tier.likely.cost for tier in estimates)
        self._high = sum(tier.high.cost for tier in estimates)
        self._measured = False

    def learn(self, cost: int) -> None:
        """Take a finished replicate's cost into account."""
        self._low = min(self._low, _MARGIN * cost) if self._measured else _MARGIN * cost
        self._high = max(self._high, cost)
        self._likely = cost
        self._measured = True

    def allows(self, left: float, running: int) -> bool:
        """Whether to start one more. Beside others it starts only if even their high ends leave room for its own."""
        return left >= max((running + 1) * self._high if running else self._low, self._one_call)

    def caution(self, cap: int) -> str | None:
        """A warning for a cap that lets the first replicate start, but will probably stop it."""
        if cap >= self._likely:
            return None
        return (
            f"A replicate will likely cost about {usd(self._likely)}, so a cap of {usd(cap)} may stop the run inside "
            "one. It can be resumed with a higher cap."
        )

    def refusal(self, replicate: int, cap: int, spent: int) -> Exception:
        """Why a replicate does not start: bad input if nothing has been spent, and otherwise a stop."""
        needs = f"at least {usd(max(self._low, self._one_call))}, and more likely {usd(self._likely + self._one_call)}"
        if not spent:
            return InputError(
                f"--max-cost {usd(cap)} does not cover one replicate, which needs {needs}. Nothing was spent. "
                "Raise it, or shrink the market with --set; `marketsim estimate` shows the range."
            )
        return RunStoppedError(
            f"The cap leaves {usd(max(0, cap - spent))} of {usd(cap)}, and replicate {replicate} needs {needs}. "
            "Raise --max-cost to go on."
        )
