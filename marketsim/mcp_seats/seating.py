"""All of a run's MCP seats: their tokens, their socket, and how the user is told to connect."""

import asyncio
import json
import math
import os
import socket
from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import asynccontextmanager, suppress
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from time import monotonic
from typing import Any

from marketsim.core.errors import InputError, RunStoppedError
from marketsim.core.text import count, printable
from marketsim.mcp_seats.seat import CLOSED, STOPPED, Activity, McpSeat
from marketsim.mcp_seats.tokens import RunSecrets, state_folder, write_private

HOST = "127.0.0.1"
_MOST_PRINTED = 12  # seats
_FAREWELL_SECONDS = {CLOSED: 5.0, STOPPED: 2.0}  # for which the server stays, until each client knows of the end
_QUIET_SECONDS = 1.0  # and has stopped asking: the SDK's client lists the tools after a call, to check its result


def check_extra() -> None:
    """Raise InputError unless the MCP SDK is installed."""
    if find_spec("mcp") is None or find_spec("mcp_types") is None:  # the second came with version 2
        raise InputError("""A tier with provider = "mcp" needs the `mcp` extra: pip install 'marketsim[mcp]'""")


class Seating:
    """Holds the port from when it is made until it is closed. Clients that come early wait for the server."""

    def __init__(
        self, secrets: RunSecrets, port: int | None, seats: Iterable[tuple[dict[str, Any], str]], saved: Collection[int]
    ) -> None:
        """A seat is given as its market's columns and its agent's name. Markets that are `saved` have closed."""
        self.port, self._name = port or secrets.port, secrets.name
        self.url = f"http://{HOST}:{self.port}/mcp"
        self._by_token: dict[bytes, McpSeat] = {}
        self._by_market: dict[int, dict[str, McpSeat]] = {}
        self._listed: list[dict[str, Any]] = []
        self._file: Path | None = None
        self._asked_at, activity = -math.inf, Activity()
        for about, agent in seats:
            market, token = about["market"], secrets.token(about["market"], agent)
            seat = self._by_token[_hashed(token)] = McpSeat(market, agent, activity, closed=market in saved)
            self._by_market.setdefault(market, {})[agent] = seat
            if not seat.ended:
                self._listed.append(about | {"agent": agent, "token": token, "url": f"{self.url}/{token}"})
        try:
            self._socket = socket.create_server((HOST, self.port), backlog=2048)
        except OSError as error:
            problem = os.strerror(error.errno) if error.errno else error
            raise RunStoppedError(
                f"Cannot serve MCP seats on port {self.port}: {problem}. Free it, or set another `port` in the tier."
            ) from None

    def instructions(self) -> str:
        """How to connect. The whole list also goes to a private file, where that can be written."""
        with suppress(OSError, RuntimeError):
            path = state_folder() / "seats" / f"{self._name}.json"
            write_private(path, json.dumps({"url": self.url, "seats": self._listed}, indent=1))
            self._file = path
        shown = self._listed[:_MOST_PRINTED] if self._file else self._listed
        lines = [f"Serving {count(len(self._listed), 'MCP seat')} over streamable HTTP. Connect a client to each:"]
        lines += [f"  {seat['url']}  {printable(seat['agent'])}, market {seat['market']}" for seat in shown]
        lines += [f"  and {len(self._listed) - len(shown):,} more"] * (len(shown) < len(self._listed))
        lines.append(f'The last part is the token. It can instead go to {self.url} as "Authorization: Bearer TOKEN".')
        return "\n".join(lines + [f"All seats are listed in {printable(str(self._file))}"] * bool(self._file))

    def seat(self, market: int, agent: str) -> McpSeat:
        """One that was given."""
        return self._by_market[market][agent]

    def with_token(self, token: str) -> McpSeat | None:
        """Looked up by its hash, so that the time taken tells nothing of a token."""
        self._asked_at = monotonic()
        return self._by_token.get(_hashed(token))

    def market_closed(self, market: int) -> None:
        """Tell its seats."""
        for seat in self._by_market.get(market, {}).values():
            seat.end(CLOSED)

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """Answer clients meanwhile, and for a moment after."""
        from marketsim.mcp_seats.server import served

        async with served(self._socket, self.with_token):
            status = STOPPED
            try:
                yield
                status = CLOSED
            finally:
                seats, until = self._by_token.values(), monotonic() + _FAREWELL_SECONDS[status]
                for seat in seats:
                    seat.end(status)
                while monotonic() < until and any(seat.unaware for seat in seats):
                    self._asked_at = monotonic()
                    await asyncio.sleep(0.02)
                while monotonic() < min(self._asked_at, until) + _QUIET_SECONDS:
                    await asyncio.sleep(0.02)
        if self._file:
            with suppress(OSError):
                self._file.unlink()

    def close(self) -> None:
        """Give up the port."""
        self._socket.close()


def _hashed(token: str) -> bytes:
    return sha256(token.encode(errors="replace")).digest()
