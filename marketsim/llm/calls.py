"""What goes to a model and what comes back, whichever the provider."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, NamedTuple, Protocol

from marketsim.spec.model_tier import ModelTier

NO_MARKET = -1
TURN = "turn"  # begins the purpose of each call that helps to decide a turn. A wrapping policy's turn has several
NANOS = 10**9  # in a dollar. A call can cost far less than a cent, so spending is counted in whole billionths.


class CallKey(NamedTuple):
    """Names one reply in the journal. A transport retry keeps its key."""

    market: int = NO_MARKET
    agent: str = ""
    turn: int = 0
    attempt: int = 0  # 1 for the corrective retry
    purpose: str = TURN  # calls outside a market have their own: "judge", "interview", ...

    def __str__(self) -> str:
        market = f"market {self.market}" if self.market != NO_MARKET else ""
        purpose = TURN if self.purpose.startswith(TURN) else self.purpose
        parts = (market, self.agent, f"{purpose} {self.turn}", "corrective retry" if self.attempt else "")
        return ", ".join(part for part in parts if part)


class SeatKey(NamedTuple):
    """With an agent and an attempt, the seat to which a reply belongs. Only there can it be used again."""

    market: str  # the seed, replicate, arm and cell
    own_turn: int  # the agent's own count of its turns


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
        parts: list[object] = [settings, self.system, self.messages, self.schema]
        further = (not tier.system_role, tier.thinking_summary, tier.service_tier, tier.extra)
        if any(further):  # a request that sets none has the hash that format 1 gave it
            parts.append(json.dumps(further, sort_keys=True))
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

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
    status: str  # "complete", "cut_short", "refused", "malformed" (the server found no JSON in it) or "overflow"
    model: str | None = None  # as the server named it
    usage: Usage | None = None  # None if the server gave no count
    thinking: str | None = None  # the vendor's own summary of it
    category: str | None = None  # of a refusal
    detail: str | None = None  # the vendor's words about a refusal or an error
    http_status: int | None = None  # where the reply stands for an error
    stated_nanos: int | None = None  # the cost, where the server states it
    service_tier: str | None = None  # the one that served it
    shortened_to: int | None = None  # the lower `max_tokens` with which it fitted the context


class Decider(Protocol):
    """Answers a call in place of a provider: a recorded policy, on one turn."""

    remote: bool  # whether it only waits to be told, so that nothing is lost by giving up
    asks_models: bool  # through the same gateway
    slots: AbstractAsyncContextManager[Any]  # held while it decides

    async def answer(self) -> Reply:
        """Its decision, and in `stated_nanos` what that cost."""


class Call(NamedTuple):
    """A request, and where its reply belongs."""

    key: CallKey
    name: str  # the tier's
    request: Request
    digest: str
    seat: SeatKey | None = None
    problem: Callable[[Reply], str | None] = lambda reply: None  # why a complete reply is of no use, if so
    decider: Decider | None = None


def record(**properties: Mapping[str, Any]) -> dict[str, Any]:
    """The JSON Schema of an object with exactly these properties, as providers' strict modes need it."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
