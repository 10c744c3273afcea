"""The three wire formats: the body of a request, and how to read the answer."""

import hashlib
import json
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from marketsim.core.text import valid_text
from marketsim.llm.calls import NANOS, Reply, Request, Usage

Json = dict[str, Any]


class Dialect(NamedTuple):
    """The choices on which servers of one format disagree."""

    reply_format: str  # "json_schema", "json_object" or "text"
    token_cap: str = "max_tokens"  # Chat Completions only; Ollama reads no other
    cache_mark: bool = False  # Responses only: whether to say where the cacheable prefix ends


class Wire(NamedTuple):
    """One format. `read` raises LookupError, TypeError or AttributeError if a body holds no reply."""

    resource: str  # the attribute of the SDK's client whose `create` takes the same body
    path: str
    body: Callable[[Request, Dialect], Json]
    read: Callable[[Json], Reply]

    def content(self, request: Request, dialect: Dialect) -> bytes:
        """The body, with the tier's `extra`. Left to encode it, an SDK takes a quarter longer over each call."""
        return json.dumps(_merged(self.body(request, dialect), request.tier.extra), separators=(",", ":")).encode()


def _merged(body: Json, extra: Json) -> Json:
    both = [key for key in extra if isinstance(body.get(key), dict) and isinstance(extra[key], dict)]
    return body | extra | {key: _merged(body[key], extra[key]) for key in both}


def _stated(**settings: Any) -> Json:
    return {name: value for name, value in settings.items() if value is not None}


def _turns(request: Request, system: str | list[Json] | None = None) -> list[Json]:
    """The messages, after a `system` one if given. A tier with no system role has that prompt atop its first."""
    turns: list[Json] = [{"role": role, "content": content} for role, content in request.messages]
    if not request.tier.system_role:
        turns[0]["content"] = f"{request.system}\n\n{turns[0]['content']}"
    elif system is not None:
        turns.insert(0, {"role": "system", "content": system})
    return turns


def _with_history_marked(request: Request, turns: list[Json], block: Json) -> list[Json]:
    """Mark a growing conversation for the cache: where the last call ended, to read it, and its new end."""
    if request.tier.memory == "history":
        for turn in [turn for turn in turns if turn["role"] == "user"][-2:]:
            turn["content"] = [{**block, "text": turn["content"]}]
    return turns


def _reply(text: str, status: str, body: Json, usage: Usage | None, thoughts: list[object]) -> Reply:
    if usage and text and not usage.output_tokens:
        usage = None  # half a count would make the reply free
    thinking = "\n\n".join(filter(None, map(_text, thoughts))) or None
    model, served, cost = _text(body.get("model")), _text(body.get("service_tier")), _stated_cost(body.get("usage"))
    return Reply(valid_text(text), status, model, usage, thinking, stated_nanos=cost, service_tier=served)


def _refused(reply: Reply, category: object, words: object) -> Reply:
    return reply._replace(status="refused", category=_text(category), detail=_text(words))


def _text(value: object) -> str | None:
    return valid_text(value) if isinstance(value, str) and value else None


def _stated_cost(usage: Any) -> int | None:
    """In billionths of a dollar. With the user's own provider key, OpenRouter states that provider's charge apart."""
    if not isinstance(usage, dict):
        return None
    own_key = (usage.get("cost_details") or {}).get("upstream_inference_cost") if usage.get("is_byok") else 0
    parts: list[Any] = [usage.get("cost"), own_key or 0]
    sound = all(type(part) in (int, float) and 0 <= part < 10**6 for part in parts)
    return round(sum(parts) * NANOS) if sound else None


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
    cached = min(
        _count(usage, f"{into}_details", "cached_tokens") or _count(usage, "prompt_cache_hit_tokens"), tokens_in
    )
    written = min(_count(usage, f"{into}_details", "cache_write_tokens"), tokens_in - cached)
    reasoning = _count(usage, f"{out}_details", "reasoning_tokens")
    # Some compatible servers count reasoning in the total alone.
    tokens_out = max(tokens_out, reasoning, _count(usage, "total_tokens") - tokens_in)
    return Usage(tokens_in, tokens_out, cached, written, reasoning)


def _responses_body(request: Request, dialect: Dialect) -> Json:
    tier, shape = request.tier, None
    if request.schema and dialect.reply_format == "json_schema":
        shape = {"type": "json_schema", "name": "reply", "strict": True, "schema": _schema(request.schema)}
    elif request.schema and dialect.reply_format == "json_object":
        shape = {"type": "json_object"}
    turns, caching = _turns(request, request.system), {}
    if dialect.cache_mark and tier.system_role:
        # Left to themselves, recent models cache up to the end of the turn's message, which no later call repeats.
        mark = {"type": "input_text", "prompt_cache_breakpoint": {"mode": "explicit"}}
        turns = _with_history_marked(request, _turns(request, [{**mark, "text": request.system}]), mark)
        key = hashlib.sha256(request.system.encode()).hexdigest()[:32]
        caching = {"prompt_cache_options": {"mode": "explicit"}, "prompt_cache_key": key}
    return _stated(
        **caching,
        model=tier.model,
        input=turns,
        max_output_tokens=tier.max_tokens,
        store=False,
        text=shape and {"format": shape},
        reasoning=_stated(effort=tier.effort, summary="auto" if tier.thinking_summary else None) or None,
        temperature=tier.temperature,
        service_tier=tier.service_tier,
    )


def _read_responses(body: Json) -> Reply:
    if body.get("error") or body.get("status") not in (None, "completed", "incomplete"):
        raise LookupError("the response did not finish")
    messages = [item for item in body["output"] if item["type"] == "message" and item.get("phase") != "commentary"]
    parts = [part for message in messages for part in message["content"]]
    text = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
    status = "cut_short" if body.get("status") == "incomplete" else "complete"
    summaries = [part.get("text") for item in body["output"] for part in item.get("summary") or ()]
    reply = _reply(text, status, body, _openai_usage(body.get("usage"), "input_tokens", "output_tokens"), summaries)
    filtered = (body.get("incomplete_details") or {}).get("reason") == "content_filter"
    refusal = "".join(part.get("refusal") or "" for part in parts)
    if filtered or any(part["type"] == "refusal" for part in parts):
        return _refused(reply, "content_filter" if filtered else None, refusal)
    return reply


def _chat_body(request: Request, dialect: Dialect) -> Json:
    tier = request.tier
    shape: Json | None = None
    if request.schema and dialect.reply_format == "json_schema":
        schema = {"name": "reply", "strict": True, "schema": _schema(request.schema)}
        shape = {"type": "json_schema", "json_schema": schema}
    elif request.schema and dialect.reply_format == "json_object":
        shape = {"type": "json_object"}
    return _stated(
        model=tier.model,
        messages=_turns(request, request.system),
        response_format=shape,
        reasoning_effort=tier.effort,
        temperature=tier.temperature,
        service_tier=tier.service_tier,
        **{dialect.token_cap: tier.max_tokens},
    )


_SERVER_GAVE_UP = re.compile(r"error|abort|cancel|insufficient|timeout", re.I)


def _read_chat(body: Json) -> Reply:
    choice = body["choices"][0]
    message, finish = choice["message"], choice.get("finish_reason")
    hollow = finish is None and message.get("content") is None and not message.get("refusal")
    thinking = message.get("reasoning_content") or message.get("reasoning")
    if hollow or _SERVER_GAVE_UP.search(finish or "") or choice.get("error"):
        raise LookupError("the completion did not finish")
    text = message.get("content") or message.get("refusal") or ""
    if isinstance(text, list):
        text = "".join(part["text"] for part in text if part["type"] == "text")
    if not text and _is_json_object(thinking):  # under a schema, some servers take the whole answer for reasoning
        text, thinking = thinking, None
    usage = _openai_usage(body.get("usage"), "prompt_tokens", "completion_tokens")
    reply = _reply(text, "cut_short" if finish == "length" else "complete", body, usage, [thinking])
    if finish == "content_filter" or message.get("refusal"):
        return _refused(reply, "content_filter" if finish == "content_filter" else None, message.get("refusal"))
    return reply


def _is_json_object(text: Any) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, TypeError):
        return False


def _messages_body(request: Request, dialect: Dialect) -> Json:
    tier, shape, cache = request.tier, None, {"type": "ephemeral"}
    if request.schema and dialect.reply_format == "json_schema":
        shape = {"type": "json_schema", "schema": _schema(request.schema, bounds=False)}
    return _stated(
        model=tier.model,
        system=[{"type": "text", "text": request.system, "cache_control": cache}] if tier.system_role else None,
        messages=_with_history_marked(request, _turns(request), {"type": "text", "cache_control": cache}),
        max_tokens=tier.max_tokens,
        output_config=_stated(format=shape, effort=tier.effort) or None,
        thinking={"type": "adaptive", "display": "summarized"} if tier.thinking_summary else None,
        temperature=tier.temperature,
        service_tier=tier.service_tier,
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
    summaries = [block.get("thinking") for block in body["content"] if block["type"] == "thinking"]
    reply = _reply(text, _STOPS.get(body.get("stop_reason", ""), "complete"), body, usage, summaries)
    details = body.get("stop_details") or {}
    return _refused(reply, details.get("category"), details.get("explanation")) if reply.status == "refused" else reply


WIRES = {
    "openai": Wire("responses", "/responses", _responses_body, _read_responses),
    "compatible": Wire("chat.completions", "/chat/completions", _chat_body, _read_chat),
    "anthropic": Wire("messages", "/v1/messages", _messages_body, _read_messages),
}
