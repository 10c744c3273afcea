"""What goes to a model and what comes back, whichever the provider."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from marketsim.spec.model_tier import ModelTier

NO_MARKET = -1
NANOS = 10**9  # in a dollar. A call can cost far less than a cent, so spending is counted in whole billionths.


class CallKey(NamedTuple):
    """Names one reply in the journal. A transport retry keeps its key."""

    market: int = NO_MARKET
    agent: str = ""
    turn: int = 0
    attempt: int = 0  # 1 for the corrective retry
    purpose: str = "turn"  # calls outside a market have their own: "judge", "interview", ...

    def __str__(self) -> str:
        market = f"market {self.market}" if self.market != NO_MARKET else ""
        parts = (market, self.agent, f"{self.purpose} {self.turn}", "corrective retry" if self.attempt else "")
        return ", ".join(part for part in parts if part)


class Message(NamedTuple):
    """One side's say in a conversation."""

    role: str  # "user" or "assistant"
    content: str


class Request(NamedTuple):
    """A question to a model. Its parts stay the same across providers, retries and resumes."""

    tier: ModelTier
    system: str
    messages: tuple[Message, ...]
    schema: str | None  # the JSON Schema of the reply, as JSON

    @classmethod
    def of(
        cls, tier: ModelTier, system: str, messages: Sequence[Message], schema: Mapping[str, Any] | str | None
    ) -> "Request":
        """Build a request from a schema in either form."""
        return cls(tier, system, tuple(messages), json.dumps(schema) if isinstance(schema, Mapping) else schema)

    def digest(self) -> str:
        """A hash of everything that could change the reply."""
        tier = self.tier
        settings = (tier.provider, tier.model, tier.max_tokens, tier.effort, tier.temperature, tier.reply_format)
        return hashlib.sha256(json.dumps([settings, self.system, self.messages, self.schema]).encode()).hexdigest()

    def size(self) -> int:
        """Its text in bytes, which no count of its tokens can exceed."""
        texts = (self.system, self.schema or "", *(message.content for message in self.messages))
        return sum(len(text.encode()) for text in texts)


class Usage(NamedTuple):
    """The tokens of one call, as the server counted them."""

    input_tokens: int  # those read from and written to the cache included
    output_tokens: int  # reasoning included
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0


class Reply(NamedTuple):
    """What a model answered."""

    text: str
    status: str  # "complete", "cut_short" or "refused"
    model: str | None  # as the server named it
    usage: Usage | None  # None if the server gave no count


def record(**properties: Mapping[str, Any]) -> dict[str, Any]:
    """The JSON Schema of an object with exactly these properties, as providers' strict modes need it."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
