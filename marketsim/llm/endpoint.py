"""All that a gateway knows about calling one tier, and when to give up on it."""

import asyncio
import random
from difflib import get_close_matches

from marketsim.core.errors import InputError, RunStoppedError, suggest
from marketsim.llm.failures import CallFailedError, Fault
from marketsim.llm.limiter import Limiter
from marketsim.llm.prices import tariff_of
from marketsim.llm.providers import Connection, key_variable
from marketsim.spec.model_tier import ModelTier

_FIRST_WAIT, _LONGEST_WAIT = 0.25, 20.0
_FEWEST_TRIES = 3
_MOST_TRIES = 12  # of one call that fails while others succeed
_MOST_FREE_TRIES = 40  # of one that is only ever told to wait


class ModelEndpoint:
    """A tier's connection, tariff and limiter."""

    def __init__(self, tier: ModelTier, limiter: Limiter, *, answered_before: bool) -> None:
        self.tier = tier
        self.limiter = limiter
        self.tariff = tariff_of(tier)
        self.connection = Connection(tier)
        self.models: list[str] | None = None  # those that the server lists
        self.overrun = 0  # the dearest call that cost more than its worst case: its server ignores the token cap
        self.tried = answered_before  # whether its first call has gone out
        self.proven = asyncio.Event()  # set once it has answered a call
        if answered_before:
            self.proven.set()

    def wait_after(self, failure: CallFailedError, tries: int) -> float:
        """Seconds to wait before a call is tried again. Raises the error that ends the run if it should not be."""
        tier, limiter = self.tier, self.limiter
        if not failure.fault.passes:
            raise self._refusal(failure)
        if failure.retry_after > max(tier.retry_for, _LONGEST_WAIT):
            raise RunStoppedError(f"'{tier.model}' asks for a pause of {failure.retry_after:,.0f} s ({failure}).")
        never_reached = failure.fault is Fault.UNREACHABLE and not self.proven.is_set()
        if limiter.streak >= _FEWEST_TRIES and (never_reached or limiter.failing_for >= tier.retry_for):
            raise RunStoppedError(
                f"'{tier.model}' has failed {limiter.streak} times in a row, over {limiter.failing_for:.0f} s "
                f"({failure})."
            )
        only_busy = failure.fault is not Fault.BROKEN and not failure.billable
        if tries >= (_MOST_FREE_TRIES if only_busy else _MOST_TRIES):
            raise RunStoppedError(f"One call to '{tier.model}' has failed {tries} times ({failure}).")
        # The jitter only spreads retries out in real time. It reaches no result, so it needs no seed.
        return min(_FIRST_WAIT * 2.0 ** (tries - 1), _LONGEST_WAIT) * random.uniform(0.5, 1)

    def _refusal(self, failure: CallFailedError) -> Exception:
        """A tier that has never answered is set up wrongly. One that has can be resumed."""
        model, variable = self.tier.model, key_variable(self.tier)
        if failure.fault is Fault.QUOTA:
            return RunStoppedError(f"The account behind '{model}' is out of credit or quota ({failure}).")
        if failure.fault is Fault.KEY:
            advice = f"Check {variable}." if variable else "Name the variable that holds its key in api_key_env."
            text = f"The server of '{model}' refused access ({failure}). {advice}"
        elif failure.fault is Fault.MODEL:
            text = f"The server has no model '{model}' ({failure}). {self._other_models()}"
        else:
            text = f"The server of '{model}' refused a request ({failure}). Check the tier's settings."
        return RunStoppedError(text) if self.proven.is_set() else InputError(text)

    def _other_models(self) -> str:
        if not self.models:
            return "Check the tier's model and base_url."
        return suggest(self.tier.model, get_close_matches(self.tier.model, self.models, n=8, cutoff=0))
