"""The two tools, served with the official SDK. It keeps no session, so a client has none to lose in a restart."""

import asyncio
import json
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any, Literal

import uvicorn
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from marketsim.core.limits import MAX_MCP_REQUEST_BYTES
from marketsim.mcp_seats.seat import McpSeat, NotAppliedError

_SEAT = "marketsim.seat"  # in a request's scope
_INSTRUCTIONS = (
    "You are the agent of one person in a simulated market. Call look. When it is your turn, call act, and then look "
    "again, until look says that your market has closed."
)


class Look(BaseModel):
    """See whether it is your turn, and if so, what you can see and do.

    The status is "your_turn", "waiting" (look again), "closed" (you are done) or "stopped" (the run may be resumed).
    """

    model_config = ConfigDict(extra="forbid")

    wait: float = Field(20, ge=0, le=3600, description="The most seconds to wait for your turn.")
    show: Literal["text", "json", "both"] = Field(
        "both", description="`rules` and `text` in words, `view` as data with money in cents, or both."
    )
    history: bool = Field(False, description="Whether to add your earlier turns in this market, to catch up.")


class Act(BaseModel):
    """Decide your turn. A turn is decided once, so it is safe to send the same call again."""

    model_config = ConfigDict(extra="forbid", strict=True)

    turn: int = Field(description="The number that look gave.")
    actions: list[dict[str, Any]] = Field(
        description='As in look\'s `actions_schema`: each has a "type", and any "price" is in dollars. Unused fields '
        "may be left out. An empty list is a pass."
    )
    explanation: str = Field("", description="A one-sentence summary, for the log. No other agent sees it.")
    cost_usd: float | None = Field(None, description="What making this decision cost you, if you know.")


_TOOLS: dict[str, type[BaseModel]] = {"look": Look, "act": Act}


async def _list_tools(context: ServerRequestContext[Any], _: object) -> types.ListToolsResult:
    return types.ListToolsResult(
        tools=[
            types.Tool(
                name=name,
                description=" ".join((arguments.__doc__ or "").split()),
                input_schema=arguments.model_json_schema(),
                annotations=types.ToolAnnotations(read_only_hint=name == "look", idempotent_hint=True),
            )
            for name, arguments in _TOOLS.items()
        ]
    )


async def _call_tool(context: ServerRequestContext[Any], call: types.CallToolRequestParams) -> types.CallToolResult:
    assert context.request is not None
    seat: McpSeat = context.request.scope[_SEAT]
    try:
        if call.name not in _TOOLS:
            raise NotAppliedError("There is no such tool. Use look or act.")
        arguments = dict(_TOOLS[call.name].model_validate(call.arguments or {}))
        found = await (seat.look(**arguments) if call.name == "look" else seat.act(**arguments))
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, one['loc']))}: {one['msg']}" for one in error.errors()[:5])
        return _error(f"Nothing was done. {'; '.join(problems)}.")
    except NotAppliedError as error:
        return _error(str(error))
    text = types.TextContent(text=json.dumps(found, ensure_ascii=False))
    return types.CallToolResult(content=[text], structured_content=found)


def _error(text: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)


class _App:
    """Lets a request through only from this machine's own address, and with a seat's token."""

    def __init__(self, port: int, seat_with: Callable[[str], McpSeat | None]) -> None:
        hosts = [f"127.0.0.1:{port}", f"localhost:{port}"]
        security = TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=[f"http://{one}" for one in hosts])
        self._guard, self._seat_with = TransportSecurityMiddleware(security), seat_with
        server = Server("marketsim", instructions=_INSTRUCTIONS, on_list_tools=_list_tools, on_call_tool=_call_tool)
        self.manager = StreamableHTTPSessionManager(
            server,
            json_response=True,
            stateless=True,
            security_settings=security,
            max_request_body_size=MAX_MCP_REQUEST_BYTES,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        found = await self._guard.validate_request(request) or self._seat(request)
        if isinstance(found, Response):
            await found(scope, receive, send)
        else:
            await self.manager.handle_request({**scope, _SEAT: found}, receive, send)

    def _seat(self, request: Request) -> McpSeat | Response:
        path, _, token = request.scope["path"].strip("/").partition("/")
        if path != "mcp":
            return PlainTextResponse("The seats are at /mcp.", 404)
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        seat = self._seat_with(token or (bearer.strip() if scheme.lower() == "bearer" else ""))
        return seat or PlainTextResponse("Give a token that this run printed.", 401, {"WWW-Authenticate": "Bearer"})


class _HttpServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are the run's, which keeps its decisions in flight."""
        yield


@asynccontextmanager
async def served(listening: socket.socket, seat_with: Callable[[str], McpSeat | None]) -> AsyncIterator[None]:
    """Serve on a socket, in the running event loop."""
    app = _App(listening.getsockname()[1], seat_with)
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,  # an address can hold a token
        proxy_headers=False,
        timeout_graceful_shutdown=2,
    )
    server = _HttpServer(config)

    async def serve() -> None:  # in a task of its own, or the SDK would wrap the run's errors in a group
        async with app.manager.run():
            await server.serve([listening])

    task = asyncio.create_task(serve())
    try:
        yield
    finally:
        server.should_exit = True
        await task
