"""All that a gateway knows about calling one tier, and when to give up on it."""

import asyncio
import math
import random
import re
from difflib import get_close_matches

from marketsim.core.errors import InputError, RunStoppedError, suggest
from marketsim.llm.calls import Call, Reply, Request
from marketsim.llm.failures import CallFailedError, Fault
from marketsim.llm.keys import key_variable
from marketsim.llm.limiter import Limiter
from marketsim.llm.prices import tariff_of
from marketsim.llm.providers import Connection
from marketsim.llm.quality import ReplyQuality
from marketsim.spec.model_tier import ModelTier

_FIRST_WAIT, _LONGEST_WAIT = 0.25, 20.0
_FEWEST_TRIES = 3
_MOST_TRIES = 12  # of one call that fails while others succeed
_MOST_FREE_TRIES = 40  # of one that is only ever told to wait
_MOST_QUOTA_TRIES = 4  # of one that is told both that the quota is spent and when to try again
_NO_SYSTEM_ROLE = re.compile(
    r"system (role|message|prompt|instruction)|role.{0,20}system|developer instruction|alternate", re.I
)


def backoff(tries: int) -> float:
    """Seconds to wait after this many tries. The jitter reaches no result, so it needs no seed."""
    return min(_FIRST_WAIT * 2.0 ** (tries - 1), _LONGEST_WAIT) * random.uniform(0.5, 1)


class ModelEndpoint:
    """A tier's connection, tariff and limiter."""

    def __init__(self, tier: ModelTier, limiter: Limiter, *, answered_before: bool) -> None:
        self.tier = tier
        self.limiter = limiter
        self.tariff = tariff_of(tier)
        self.connection = Connection(tier)
        self.models: list[str] | None = None  # those that the server lists
        self.quality = ReplyQuality(tier)
        self.probing: asyncio.Task[Reply] | None = None  # a test of whether the server takes a harmless prompt
        self._overrun = 0  # covers a server that ignores the token cap, or charges for a tier taken to be free
        self._markup = 1.0  # the highest ratio so far of what a call cost to its price
        self.tried = answered_before  # whether its first call has gone out
        self.proven = asyncio.Event()  # set once it has answered a call
        if answered_before:
            self.proven.set()

    def worst_case(self, request: Request) -> int:
        """What to reserve for a call."""
        listed = self.tariff.worst_case(request.size(), request.tier.max_tokens)
        return max(math.ceil(listed * self._markup), self._overrun)

    def charge(self, reply: Reply, reserved: int) -> int:
        """What a reply cost: as its server states it, or else by its tokens, or else its worst case."""
        cost = reply.stated_nanos
        if cost is None:
            cost = self.tariff.cost(reply.usage, reply.service_tier) if reply.usage else reserved
        if reply.usage and (reply.stated_nanos or reply.service_tier) and (listed := self.tariff.cost(reply.usage)):
            self._markup = max(self._markup, cost / listed)
        if cost > reserved:
            self._overrun = max(self._overrun, 2 * cost if self.tariff.free else cost)
        return cost

    def wait_after(self, failure: CallFailedError, tries: int) -> float:
        """Seconds to wait before a call is tried again. Raises the error that ends the run if it should not be."""
        tier, limiter = self.tier, self.limiter
        if not failure.passes or (failure.fault is Fault.QUOTA and min(tries, limiter.streak) >= _MOST_QUOTA_TRIES):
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
        return backoff(tries)

    def overflow(self, call: Call, failure: CallFailedError) -> Exception:
        """The error for a prompt that does not fit, with each way to go on."""
        text = (
            f"The prompt for {call.key} and max_tokens = {self.tier.max_tokens:,} do not fit the context of "
            f"'{self.tier.model}' ({failure}). Restart its server with a longer context, or add --set "
            f"tiers.{call.name}.on_overflow=shorten, which lowers max_tokens for such a call, and forfeits the turn "
            "if it still does not fit."
        )
        return RunStoppedError(text) if self.proven.is_set() else InputError(text)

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
        elif self.tier.system_role and _NO_SYSTEM_ROLE.search(failure.text):
            advice = "Set the tier's system_role = false, which folds the system prompt into the first message."
            text = f"The server of '{model}' takes no system prompt ({failure}). {advice}"
        else:
            text = f"The server of '{model}' refused a request ({failure}). Check the tier's settings."
        return RunStoppedError(text) if self.proven.is_set() else InputError(text)

    def _other_models(self) -> str:
        if not self.models:
            return "Check the tier's model and base_url."
        return suggest(self.tier.model, get_close_matches(self.tier.model, self.models, n=8, cutoff=0))
