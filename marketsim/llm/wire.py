"""The three wire formats: the arguments of each SDK's `create`, and how to read what it returns."""

import hashlib
import json
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from marketsim.core.text import valid_text
from marketsim.llm.calls import Reply, Request, Usage

Json = dict[str, Any]


class Dialect(NamedTuple):
    """The choices on which servers of one format disagree."""

    reply_format: str  # "json_schema", "json_object" or "text"
    token_cap: str = "max_tokens"  # Chat Completions only; Ollama reads no other
    cache_mark: bool = False  # Responses only: whether to say where the cacheable prefix ends


class Wire(NamedTuple):
    """One format. `read` raises LookupError, TypeError or AttributeError if a body holds no reply."""

    resource: str  # the attribute of the SDK's client
    arguments: Callable[[Request, Dialect], Json]
    read: Callable[[Json], Reply]


def _stated(**settings: Any) -> Json:
    return {name: value for name, value in settings.items() if value is not None}


def _turns(request: Request) -> list[Json]:
    return [{"role": role, "content": content} for role, content in request.messages]


def _reply(text: str, status: str, body: Json, usage: Usage | None) -> Reply:
    model = body.get("model")
    if usage and text and not usage.output_tokens:
        usage = None  # half a count would make the reply free
    return Reply(valid_text(text), status, valid_text(model) if isinstance(model, str) else None, usage)


def _count(table: object, *path: str) -> int:
    for key in path:
        table = table.get(key) if isinstance(table, dict) else None
    return int(table) if isinstance(table, int | float) and 0 < table < 10**9 else 0


@lru_cache(maxsize=64)
def _schema(text: str, *, bounds: bool = True) -> Json:
    """Anthropic refuses a schema with bounds. Whoever reads the reply checks them in any case."""
    dropped = () if bounds else ("maxItems", "minItems", "maxLength", "minLength", "maximum", "minimum")

    def kept(node: Json) -> Json:
        return {key: value for key, value in node.items() if key not in dropped or isinstance(value, dict)}

    schema: Json = json.loads(text, object_hook=kept)
    return schema


def _openai_usage(usage: object, into: str, out: str) -> Usage | None:
    tokens_in, tokens_out = _count(usage, into), _count(usage, out)
    if not tokens_in:
        return None
    cached = min(_count(usage, f"{into}_details", "cached_tokens"), tokens_in)
    written = min(_count(usage, f"{into}_details", "cache_write_tokens"), tokens_in - cached)
    reasoning = _count(usage, f"{out}_details", "reasoning_tokens")
    # Some compatible servers count reasoning in the total alone.
    tokens_out = max(tokens_out, reasoning, _count(usage, "total_tokens") - tokens_in)
    return Usage(tokens_in, tokens_out, cached, written, reasoning)


def _responses_arguments(request: Request, dialect: Dialect) -> Json:
    tier, shape = request.tier, None
    if request.schema and dialect.reply_format == "json_schema":
        shape = {"type": "json_schema", "name": "reply", "strict": True, "schema": _schema(request.schema)}
    elif request.schema and dialect.reply_format == "json_object":
        shape = {"type": "json_object"}
    system: str | list[Json] = request.system
    caching: Json = {}
    if dialect.cache_mark:
        # Left to themselves, recent models cache up to the end of the turn's message, which no later call repeats.
        system = [{"type": "input_text", "text": request.system, "prompt_cache_breakpoint": {"mode": "explicit"}}]
        key = hashlib.sha256(request.system.encode()).hexdigest()[:32]
        caching = {"prompt_cache_options": {"mode": "explicit"}, "prompt_cache_key": key}
    return _stated(
        **caching,
        model=tier.model,
        input=[{"role": "system", "content": system}, *_turns(request)],
        max_output_tokens=tier.max_tokens,
        store=False,
        text=shape and {"format": shape},
        reasoning=tier.effort and {"effort": tier.effort},
        temperature=tier.temperature,
    )


def _read_responses(body: Json) -> Reply:
    if body.get("error") or body.get("status") not in (None, "completed", "incomplete"):
        raise LookupError("the response did not finish")
    messages = [item for item in body["output"] if item["type"] == "message" and item.get("phase") != "commentary"]
    parts = [part for message in messages for part in message["content"]]
    text = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
    status = "cut_short" if body.get("status") == "incomplete" else "complete"
    filtered = (body.get("incomplete_details") or {}).get("reason") == "content_filter"
    if filtered or any(part["type"] == "refusal" for part in parts):
        status = "refused"
    return _reply(text, status, body, _openai_usage(body.get("usage"), "input_tokens", "output_tokens"))


def _chat_arguments(request: Request, dialect: Dialect) -> Json:
    tier = request.tier
    shape: Json | None = None
    if request.schema and dialect.reply_format == "json_schema":
        schema = {"name": "reply", "strict": True, "schema": _schema(request.schema)}
        shape = {"type": "json_schema", "json_schema": schema}
    elif request.schema and dialect.reply_format == "json_object":
        shape = {"type": "json_object"}
    return _stated(
        model=tier.model,
        messages=[{"role": "system", "content": request.system}, *_turns(request)],
        response_format=shape,
        reasoning_effort=tier.effort,
        temperature=tier.temperature,
        **{dialect.token_cap: tier.max_tokens},
    )


_SERVER_GAVE_UP = re.compile(r"error|abort|cancel|insufficient|timeout", re.I)


def _read_chat(body: Json) -> Reply:
    choice = body["choices"][0]
    message, finish = choice["message"], choice.get("finish_reason")
    hollow = finish is None and message.get("content") is None and not message.get("refusal")
    if hollow or _SERVER_GAVE_UP.search(finish or "") or choice.get("error"):
        raise LookupError("the completion did not finish")
    text = message.get("content") or message.get("refusal") or ""
    if isinstance(text, list):
        text = "".join(part["text"] for part in text if part["type"] == "text")
    status = "cut_short" if finish == "length" else "complete"
    if finish == "content_filter" or message.get("refusal"):
        status = "refused"
    return _reply(text, status, body, _openai_usage(body.get("usage"), "prompt_tokens", "completion_tokens"))


def _messages_arguments(request: Request, dialect: Dialect) -> Json:
    tier, shape = request.tier, None
    if request.schema and dialect.reply_format == "json_schema":
        shape = {"type": "json_schema", "schema": _schema(request.schema, bounds=False)}
    return _stated(
        model=tier.model,
        system=[{"type": "text", "text": request.system, "cache_control": {"type": "ephemeral"}}],
        messages=_turns(request),
        max_tokens=tier.max_tokens,
        output_config=_stated(format=shape, effort=tier.effort) or None,
        extra_body=_stated(temperature=tier.temperature) or None,
    )


_STOPS = {
    "max_tokens": "cut_short",
    "model_context_window_exceeded": "cut_short",
    "schema_enforcement_failed": "cut_short",
    "refusal": "refused",
}


def _read_messages(body: Json) -> Reply:
    if not (body["content"] or body.get("stop_reason")):
        raise LookupError("the message did not finish")
    text = "".join(block["text"] for block in body["content"] if block["type"] == "text")
    counts = body.get("usage")
    cached, written = _count(counts, "cache_read_input_tokens"), _count(counts, "cache_creation_input_tokens")
    tokens_in = _count(counts, "input_tokens") + cached + written
    thinking = _count(counts, "output_tokens_details", "thinking_tokens")
    usage = Usage(tokens_in, _count(counts, "output_tokens"), cached, written, thinking) if tokens_in else None
    return _reply(text, _STOPS.get(body.get("stop_reason", ""), "complete"), body, usage)


WIRES = {
    "openai": Wire("responses", _responses_arguments, _read_responses),
    "compatible": Wire("chat.completions", _chat_arguments, _read_chat),
    "anthropic": Wire("messages", _messages_arguments, _read_messages),
}
