"""A model server on 127.0.0.1 that speaks all three wire formats, and fails on request.

    with Loopback() as server:                      # or Loopback(reply=lambda call: {...})
        marketsim.run(..., tiers={"flagship": server.tier_file(tmp_path, "anthropic")})
        server.calls                                # every request, with its prompt and headers

A reply function takes a `Call`, and returns a dict, raw text or an `Answer`. A fault function takes a `Call`, and
returns None or a name from FAULTS. The default replies trade in the classifieds, knowing nothing but the prompt.
"""

import asyncio
import json
import random
import threading
import uuid
from dataclasses import dataclass, field

import tomli_w
from aiohttp import web
from loopback_trader import trade

PROVIDERS = {"/v1/messages": "anthropic", "/v1/responses": "openai", "/v1/chat/completions": "compatible"}
TRANSIENT = ("429", "500", "529", "dropped", "hung")
ERRORS = {
    "429": (429, "rate_limit_error", "Rate limit reached"),
    "500": (500, "api_error", "Internal server error"),
    "502": (502, "api_error", "Bad gateway"),
    "529": (529, "overloaded_error", "Overloaded"),
    "quota": (429, "insufficient_quota", "You exceeded your current quota"),
    "credit": (400, "invalid_request_error", "Your credit balance is too low to access the API"),
    "key": (401, "authentication_error", "Incorrect API key provided: {key}"),
    "model": (404, "not_found_error", "model: {model}"),
}
# A fault may also be a (status, message, headers) tuple, or a dict: the body of a 200.
FAULTS = (*ERRORS, "dropped", "hung", "garbled", "hollow", "html")


@dataclass
class Call:
    """One request, the same in every format."""

    provider: str
    model: str
    system: str
    messages: list  # of (role, text)
    schema: dict | None
    max_tokens: int
    headers: dict  # with names in lower case
    body: dict
    number: int = 0  # from 0, in order of arrival
    fault: object = None
    usage: tuple = field(default=())  # the input and output tokens billed, once it has been answered

    @property
    def prompt(self):
        """An agent's turn: the last user message that is no correction."""
        return [text for role, text in self.messages if role == "user" and not text.startswith("Your reply could")][-1]

    @property
    def key(self):
        return self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ")


@dataclass
class Answer:
    """A reply, with control over what the server says about it."""

    text: str
    status: str = "complete"  # or "cut_short", "refused"
    model: str | None = None
    input_tokens: int | None = None  # cached tokens included; by default, a quarter of the characters
    output_tokens: int | None = None  # reasoning included
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    category: str | None = None  # of a refusal, in Anthropic's format
    patch: dict = field(default_factory=dict)  # laid over the body


def novel(reply=trade):
    """A reply function that never gives the same reply twice, as a sampling model. Other agents read the difference."""

    def answer(call):
        given, mark = reply(call), uuid.uuid4().hex[:8]
        actions = [
            one | {"message": f"{one['message']} {mark}"} if "message" in one else one for one in given["actions"]
        ]
        return {"actions": actions, "explanation": f"Reply {mark}."}

    return answer


def error(status, message, code=None, headers=(), **fields):
    """A fault with exactly this error in its body."""
    return status, {"error": {"message": message, "code": code, **fields}}, dict(headers)


def flaky(share, faults=TRANSIENT, seed=0):
    """A fault function that fails this share of requests."""
    rng = random.Random(seed)
    return lambda call: rng.choice(faults) if rng.random() < share else None


class Loopback:
    """The server, in a thread. `reply`, `fault`, `latency` and `models` may be changed while it runs."""

    def __init__(self, reply=trade, fault=None, latency=0.0, models=None):
        self.reply = reply
        self.fault = fault
        self.latency = latency  # seconds, or a function of the call
        self.models = models  # if given, these are listed and any other is unknown
        self.calls = []
        self.in_flight = self.most_in_flight = 0

    @property
    def answered(self):
        return [call for call in self.calls if call.usage]

    def tier(self, provider="compatible", **settings):
        """The table of a tier on this server."""
        base_url = self.url if provider == "anthropic" else f"{self.url}/v1"
        return {"provider": provider, "model": f"test-{provider}", "base_url": base_url, **settings}

    def tier_file(self, folder, provider="compatible", **settings):
        """The path, as text, of a file that holds `tier(...)`."""
        table = self.tier(provider, **settings)
        path = folder / f"{table['model']}.toml"
        path.write_text(tomli_w.dumps(table), encoding="utf-8")
        return str(path)

    @property
    def environment(self):
        """Variables that make `anthropic:MODEL` and `openai:MODEL` call this server."""
        return {"ANTHROPIC_BASE_URL": self.url, "OPENAI_BASE_URL": f"{self.url}/v1"}

    def __enter__(self):
        ready = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve(ready)), daemon=True)
        self._thread.start()
        assert ready.wait(30), "the loopback server did not start"
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()

    async def _serve(self, ready):
        self._loop, self._closing = asyncio.get_running_loop(), asyncio.Event()
        app = web.Application(client_max_size=2**26)
        app.add_routes([web.get("/v1/models", self._list), *(web.post(path, self._handle) for path in PROVIDERS)])
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=2048).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        ready.set()
        await self._closing.wait()
        await runner.cleanup()

    async def _list(self, request):
        if self.models is None:
            raise web.HTTPNotFound
        return web.json_response({"data": [{"id": model} for model in self.models], "has_more": False})

    async def _handle(self, request):
        call = _read(PROVIDERS[request.path], await request.json(), request.headers)
        call.number = len(self.calls)
        self.calls.append(call)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            unknown = self.models is not None and call.model not in self.models
            call.fault = "model" if unknown else self.fault and self.fault(call)
            if call.fault:
                return await self._fail(call, request)
            await asyncio.sleep(self.latency(call) if callable(self.latency) else self.latency)
            answer = self._answer(call)
            return web.json_response(_patched(_WRITERS[call.provider](answer), answer.patch))
        finally:
            self.in_flight -= 1

    def _answer(self, call):
        answer = self.reply(call)
        if not isinstance(answer, Answer):
            answer = Answer(answer if isinstance(answer, str) else json.dumps(answer))
        answer.model = answer.model or call.model
        answer.input_tokens = answer.input_tokens or len(call.system + "".join(t for _, t in call.messages)) // 4 + 1
        answer.output_tokens = answer.output_tokens or min(len(answer.text) // 4 + 1, call.max_tokens)
        call.usage = (answer.input_tokens, answer.output_tokens)
        return answer

    async def _fail(self, call, request):
        if call.fault == "hung":
            await self._closing.wait()
        if call.fault == "garbled":
            request.transport.write(b"Not HTTP\r\n\r\n")
        if isinstance(call.fault, dict):
            return web.json_response(call.fault)
        if call.fault in ("hung", "dropped", "garbled"):
            if request.transport:
                request.transport.abort()
            return web.Response()
        if call.fault == "hollow":
            return web.json_response({"choices": None, "output": None, "content": None})
        if call.fault == "html":
            return web.Response(text="<html>Sign in to this network</html>", content_type="text/html")
        if isinstance(call.fault, tuple) and isinstance(call.fault[1], dict):
            return web.json_response(call.fault[1], status=call.fault[0], headers=call.fault[2])
        if isinstance(call.fault, tuple):
            (status, message, headers), code = call.fault, "error"
        else:
            (status, code, message), headers = ERRORS[call.fault], {}
        error = {"type": code, "code": code, "message": message.format(key=call.key, model=call.model)}
        return web.json_response({"type": "error", "error": error}, status=status, headers=headers)


def _patched(body, patch):
    return body | {key: body[key] | value if isinstance(body.get(key), dict) else value for key, value in patch.items()}


def _text(content):
    return content if isinstance(content, str) else "".join(block["text"] for block in content)


def _read(provider, body, headers):
    turns = [(turn["role"], _text(turn["content"])) for turn in body["input" if provider == "openai" else "messages"]]
    system = turns.pop(0)[1] if turns[0][0] == "system" else ""
    if provider == "anthropic":
        system, shape = _text(body.get("system", "")), body.get("output_config", {}).get("format", {})
    elif provider == "openai":
        shape = body.get("text", {}).get("format", {})
    else:
        shape = body.get("response_format", {}).get("json_schema", {})
    cap = body.get("max_tokens") or body.get("max_output_tokens") or body["max_completion_tokens"]
    headers = {name.lower(): value for name, value in headers.items()}
    return Call(provider, body["model"], system, turns, shape.get("schema"), cap, headers, body)


def _openai_usage(answer, into, out):
    return {
        into: answer.input_tokens,
        out: answer.output_tokens,
        "total_tokens": answer.input_tokens + answer.output_tokens,
        f"{into}_details": {"cached_tokens": answer.cached_tokens},
        f"{out}_details": {"reasoning_tokens": answer.reasoning_tokens},
    }


def _messages(answer):
    usage = {
        "input_tokens": answer.input_tokens - answer.cached_tokens,
        "cache_read_input_tokens": answer.cached_tokens,
        "output_tokens": answer.output_tokens,
        "output_tokens_details": {"thinking_tokens": answer.reasoning_tokens},
    }
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": answer.model,
        "content": [{"type": "thinking", "thinking": "Hm.", "signature": ""}, {"type": "text", "text": answer.text}],
        "stop_reason": {"complete": "end_turn", "cut_short": "max_tokens", "refused": "refusal"}[answer.status],
        "stop_details": answer.category
        and {"type": "refusal", "category": answer.category, "explanation": "Not this."},
        "usage": usage,
    }


def _responses(answer):
    refused, cut = answer.status == "refused", answer.status == "cut_short"
    part = {"type": "refusal", "refusal": answer.text} if refused else {"type": "output_text", "text": answer.text}
    return {
        "id": "resp_1",
        "object": "response",
        "model": answer.model,
        "status": "incomplete" if cut else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
        "error": None,
        "output": [
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]},
            {"type": "message", "role": "assistant", "content": [part]},
        ],
        "usage": _openai_usage(answer, "input_tokens", "output_tokens"),
    }


def _chat(answer):
    finish = {"complete": "stop", "cut_short": "length", "refused": "content_filter"}[answer.status]
    return {
        "id": "chat_1",
        "object": "chat.completion",
        "model": answer.model,
        "choices": [
            {
                "index": 0,
                "finish_reason": finish,
                "message": {"role": "assistant", "content": answer.text, "reasoning_content": "Hm."},
            }
        ],
        "usage": _openai_usage(answer, "prompt_tokens", "completion_tokens"),
    }


_WRITERS = {"anthropic": _messages, "openai": _responses, "compatible": _chat}
