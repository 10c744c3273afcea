"""Notices a tier whose replies are mostly of no use, before much has been spent on them."""

from collections import Counter

from marketsim.core.errors import RunStoppedError
from marketsim.core.text import printable
from marketsim.llm.calls import TURN, Call, Reply
from marketsim.llm.limiter import Limiter
from marketsim.spec.model_tier import ModelTier

_EXCESS = 16  # by which unusable replies must outnumber usable ones, over some stretch of calls
_ON_TRIAL = 12  # calls in flight, until usable replies outnumber the others by _TRUSTED
_TRUSTED = 6


class ReplyQuality:
    """A cumulative sum, which drifts upward only while most replies are unusable. It counts only new replies."""

    def __init__(self, tier: ModelTier) -> None:
        self._tier = tier
        self.gate = Limiter(_ON_TRIAL)
        self._lead = 0  # of usable replies over the rest
        self._stretch: list[tuple[Reply, str] | None] = []  # since usable replies last caught up; None is usable
        self._excess = 0
        if tier.stop_if_unusable is False:
            self.gate.limit = tier.concurrency

    def note(self, call: Call, reply: Reply) -> RunStoppedError | None:
        """Count a reply, and return the error that should stop the run, if it is time."""
        problem = call.problem(reply) if reply.status == "complete" else reply.status
        self._lead += -1 if problem else 1
        if self._lead >= _TRUSTED:
            self.gate.limit = self._tier.concurrency
        self._excess = max(0, self._excess + (1 if problem else -1))
        self._stretch.append((reply, problem) if problem else None)
        if not self._excess:
            self._stretch.clear()
        if self._excess < _EXCESS or self._tier.stop_if_unusable is False:
            return None
        unusable = [one for one in self._stretch if one]
        commonest = Counter(reply.status for reply, _ in unusable).most_common(1)[0][0]
        example = next(one for one in reversed(unusable) if one[0].status == commonest)
        in_a_run = call.key.purpose.startswith(TURN)
        go_on = (
            f"add --set tiers.{call.name}.stop_if_unusable=false" if in_a_run else "set its stop_if_unusable = false"
        )
        return RunStoppedError(
            f"{len(unusable)} of the last {len(self._stretch)} replies of {call.name} ('{self._tier.model}') were "
            f"unusable. {self._cause(*example)} To go on with this tier as it is, {go_on}."
        )

    def _cause(self, reply: Reply, problem: str) -> str:
        said = ": ".join(filter(None, [reply.category, reply.detail]))[:300].rstrip(".")
        said = said and f" ({printable(said)})"
        if reply.status == "refused":
            asked = " Ask for no reasoning in the reply." if reply.category == "reasoning_extraction" else ""
            return f"They were declined{said}. Change the `prompts`, or the tier's model.{asked}"
        if reply.status == "cut_short":
            return (
                f"They were cut short. Raise the tier's max_tokens from {self._tier.max_tokens:,}, or lower its effort."
            )
        if reply.status == "overflow":
            return f"Their prompts did not fit the context{said}. Give the server a longer one."
        why = (
            f"The server found no valid JSON in them{said}"
            if reply.status == "malformed"
            else f"Of the last, {problem}"
        )
        if not reply.text.strip() and reply.status == "complete":
            why = "They were empty, as when a server puts the answer among the model's reasoning"
        return f"{why}. Try another reply_format for the tier, such as 'text', or a stronger model."
