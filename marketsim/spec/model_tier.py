"""The settings of a tier that a language model plays."""

from ipaddress import ip_address
from typing import Annotated, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, field_validator, model_validator

from marketsim.spec.fields import Section

Rate = Annotated[float, Field(ge=0, le=10**6)]

MEMORY_TOKENS = {"threads": 1000, "history": 32_000, "none": 0}

_NOT_EXTRA = {
    "model max_tokens max_output_tokens max_completion_tokens service_tier": "the tier has its own key for that",
    "messages input system instructions stream background previous_response_id": "marketsim makes that part itself",
    "fallbacks models route": "a fallback would mix two models in one tier",
    "n best_of tools plugins speed": "the cap could not allow for what it costs",
}


class Price(Section):
    """Dollars per million tokens."""

    input: Rate
    output: Rate  # reasoning tokens too
    cached_input: Rate | None = None  # read from the provider's cache; `input` if not stated
    cache_write: Rate | None = None  # written to the provider's cache; `input` if not stated


class ModelTier(Section):
    """A language model and how to call it. docs/models.md describes each key."""

    # None of these changes a reply that has been given, so they are no part of an experiment's identity.
    OPERATIONAL: ClassVar[frozenset[str]] = frozenset(
        {
            "description",
            "api_key_env",
            "price",
            "concurrency",
            "timeout",
            "retry_for",
            "stop_if_unusable",
            "on_overflow",
        }
    )

    description: str = ""
    provider: Literal["anthropic", "openai", "compatible"]
    model: Annotated[str, Field(min_length=1)]
    base_url: str | None = None
    api_key_env: str | None = None
    price: Price | None = None
    max_tokens: Annotated[int, Field(ge=1, le=10**6)] = 4096  # of one reply, reasoning included
    effort: Annotated[str, Field(min_length=1)] | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    memory: Literal["threads", "history", "none"] = "threads"
    memory_tokens: Annotated[int, Field(ge=100, le=10**6)] | None = None  # by default, those of MEMORY_TOKENS
    reply_format: Literal["auto", "json_schema", "json_object", "text"] = "auto"
    system_role: bool = True  # false folds the system prompt into the first message
    thinking_summary: bool = False  # whether to ask for the vendor's summary of the model's thinking, and record it
    service_tier: Annotated[str, Field(min_length=1)] | None = None
    extra: dict[str, JsonValue] = Field(default_factory=dict)  # added to the request's body
    concurrency: Annotated[int, Field(ge=1, le=4096)] = 128  # the most calls in flight to this model
    timeout: Annotated[float, Field(gt=0, le=86_400)] = 180.0  # seconds to wait for one reply
    retry_for: Annotated[float, Field(ge=0, le=86_400)] = 60.0  # seconds of failure after which the run stops
    stop_if_unusable: bool | None = None  # by default true, but not in a run that began under rules 1
    on_overflow: Literal["stop", "shorten"] = "stop"

    def __hash__(self) -> int:
        return hash((self.provider, self.model, self.base_url))

    @field_validator("extra")
    @classmethod
    def _only_additions(cls, extra: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for keys, why in _NOT_EXTRA.items():
            if taken := [key for key in keys.split() if key in extra]:
                raise ValueError(f"'{taken[0]}' cannot be set here: {why}")
        return extra

    @field_validator("base_url")
    @classmethod
    def _plain_address(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("must be an address such as http://127.0.0.1:8080/v1")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise ValueError(
                "must hold no password or query, since it is copied into the run folder; "
                "put the key in an environment variable, and name that in api_key_env"
            )
        return url

    @field_validator("api_key_env")
    @classmethod
    def _variable_name(cls, name: str | None) -> str | None:
        if name is None:
            return None
        key_like = len(name) > 24 and any(map(str.islower, name)) and any(map(str.isdigit, name))
        if key_like or not (name.isascii() and name.isidentifier()):
            raise ValueError("must be the name of an environment variable, such as MY_KEY, and not the key itself")
        return name

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.provider == "compatible" and self.base_url is None:
            raise ValueError("a 'compatible' tier needs a base_url, such as http://127.0.0.1:8080/v1")
        if self.provider == "anthropic" and self.reply_format == "json_object":
            raise ValueError("Anthropic has no 'json_object' reply_format; use 'json_schema' or 'text'")
        if self.provider == "anthropic" and self.service_tier not in (None, "auto", "standard_only"):
            raise ValueError("Anthropic's service_tier is 'auto' or 'standard_only'")
        return self

    @property
    def memory_budget(self) -> int:
        """The most tokens that its memory adds to a prompt."""
        return 0 if self.memory == "none" else self.memory_tokens or MEMORY_TOKENS[self.memory]

    @property
    def on_loopback(self) -> bool:
        """Whether the tier's own `base_url` names this machine."""
        return is_loopback(self.base_url or "")


def is_loopback(url: str) -> bool:
    """Whether an address is on this machine."""
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
