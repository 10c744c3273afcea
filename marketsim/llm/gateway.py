"""The one way to call a model: each reply is paid for once, within a cap, and is on disk before it is used."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path
from time import monotonic
from typing import Any, Self, TypeVar

from marketsim.core.errors import InputError, RunStoppedError
from marketsim.llm.calls import Call, CallKey, Decider, Message, Reply, Request, SeatKey
from marketsim.llm.decisions import DecisionRecorder
from marketsim.llm.endpoint import ModelEndpoint, backoff
from marketsim.llm.failures import CallFailedError, Fault
from marketsim.llm.journal import REPLY_COLUMNS, Journal, reply_of
from marketsim.llm.keys import find_key
from marketsim.llm.limiter import Limiter
from marketsim.llm.prices import tariff_of, usd
from marketsim.llm.providers import connections_allowed
from marketsim.llm.spending import SpendingCap, cap_of
from marketsim.llm.wire import Dialect
from marketsim.spec.model_tier import ModelTier

T = TypeVar("T")

GRACE_SECONDS = 10.0  # for which an interrupted run waits for the replies that it has already paid for
_COMMIT_SECONDS = 0.05  # for which a reply waits for others on their way, since each commit blocks on the disk
_FEWEST_TOKENS = 64  # of a reply that is shortened to fit the context
_UNEXPLAINED_TRIES = 4  # of a prompt that is refused for no reason that we know, before it counts as declined
_LAST_REPLIES = f"""
SELECT {REPLY_COLUMNS} FROM sends
WHERE requested_model = ? AND status IS NOT NULL AND source IS NULL AND purpose NOT IN ('probe', 'abandoned')
ORDER BY id DESC LIMIT 100
"""


def check_tiers(tiers: Iterable[ModelTier], max_cost: float | None) -> None:
    """Raise InputError unless every tier has its key, and every paid one a price and a cap. Makes no call."""
    cap = cap_of(max_cost)
    for tier in tiers:
        find_key(tier)
        if not tariff_of(tier).free and cap is None:
            raise InputError(
                f"Calls to '{tier.model}' cost money, so give --max-cost: the most to spend, in dollars. "
                "`marketsim estimate` shows what a run should cost."
            )


class Gateway:
    """Answers from the journal where it can, and from the provider otherwise.

        async with Gateway(folder / "journal.sqlite", max_cost=5) as gateway:
            reply = await gateway.ask(CallKey(purpose="judge", turn=7), tier, system, [Message("user", text)], schema)

    The cap covers everything in the journal, from every process that ever wrote it. `ask` raises InputError for a
    tier that is set up wrongly and RunStoppedError for a stop that can be resumed; after either, nothing more is sent.
    """

    def __init__(self, path: Path, max_cost: float | None = None, *, offline: bool = False) -> None:
        self._max_cost = max_cost
        self.offline = offline
        cap = cap_of(max_cost)
        self.journal = Journal(path)
        [(spent, replies)] = self.journal.query(
            "SELECT coalesce(sum(cost_nanos), 0), count(status) - count(source) FROM sends"
        )
        self.spending = SpendingCap(cap, spent)
        self.replies: int = replies  # that were paid for here
        self._probes = count(self.journal.query("SELECT coalesce(max(turn), 0) + 1 FROM sends")[0][0])
        self._sockets: float | None = None  # the share of each tier's concurrency that the limit on open files allows
        self._asking: dict[tuple[object, ...], asyncio.Task[Any] | None] = {}  # the calls in flight, by seat
        self._endpoints: dict[ModelTier, ModelEndpoint] = {}
        self._limiters: dict[tuple[str | None, ...], Limiter] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._in_flight: set[asyncio.Task[Any] | None] = set()
        self._unanswered = 0  # requests sent whose answers have not come
        self._proving: asyncio.Task[None] | None = None
        self._stopped: Exception | None = None
        self._decisions = DecisionRecorder(self.journal, self.spending, self._in_flight, self._stop)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        """Calls in flight are paid for, so their replies are awaited and journalled even though nobody wants them."""
        self.stop()
        try:
            if self._tasks:
                await asyncio.wait(self._tasks, timeout=None if isinstance(error, Exception) else GRACE_SECONDS)
        finally:
            for task in self._tasks:
                task.cancel()
            try:
                await asyncio.gather(*self._tasks, return_exceptions=True)
                await asyncio.gather(*(endpoint.connection.close() for endpoint in self._endpoints.values()))
            finally:
                self.journal.close()

    def progress(self) -> str:
        """The calls and spending so far."""
        spending, calls = self.spending, f"{self.replies:,} call{'' if self.replies == 1 else 's'}"
        return calls if spending.cap is None else f"{calls}, {usd(spending.spent)} of {usd(spending.cap)}"

    def stop(self) -> None:
        """Send nothing more."""
        self._stop(RunStoppedError("The run was stopped."))

    async def prepare(self, tiers: Iterable[ModelTier]) -> None:
        """Name every tier that will be asked, so that a wrong key or model is found before the others spend.

        A model that its server does not list may be an alias, so a call of a few tokens settles it.
        """
        if self.offline:
            return
        tiers = list(dict.fromkeys(tiers))
        self._share_sockets(tiers)
        endpoints = [endpoint for endpoint in map(self._endpoint, tiers) if not endpoint.tried]
        for endpoint, models in zip(
            endpoints, await asyncio.gather(*(endpoint.connection.models() for endpoint in endpoints)), strict=True
        ):
            endpoint.models = models
        for endpoint in endpoints:
            if len(endpoints) > 1 and endpoint.models is not None and endpoint.tier.model not in endpoint.models:
                await self._outcome(self._start(self._probe(endpoint)))

    async def ask(
        self,
        key: CallKey,
        tier: ModelTier,
        system: str,
        messages: Sequence[Message],
        schema: Mapping[str, Any] | str | None = None,
        *,
        name: str = "",
        seat: SeatKey | None = None,
        problem: Callable[[Reply], str | None] = lambda reply: None,
        recorded: bool = False,
        decider: Decider | None = None,
    ) -> Reply:
        """The reply under this key. `schema` is a JSON Schema for it, and `name` is the tier's, for the record.

        With a `seat`, an identical request in that seat gets the same reply. `problem` says why a reply is of no use.
        If it should be `recorded` in that seat, it is not paid for, whether or not it is found there.
        A `decider` answers in place of a provider.
        """
        request = Request.of(tier, system, messages, schema)
        digest = request.digest()
        call, found = Call(key, name or tier.model, request, digest, seat, problem, decider), self.journal.find(key)
        if found and found[0] == digest:
            return found[1]
        if recorded and not found and not self._stopped and (reply := self.journal.reuse(call)):
            await self.journal.durable()
            return reply
        if found:
            self._stop(
                RunStoppedError(
                    f"The journal's reply for {key} answers a different request, and will not be paid for again. "
                    "The prompts, the inputs or the version of marketsim have changed: restore them, or start anew."
                )
            )
        elif self.offline:
            self._stop(RunStoppedError(f"The journal has no reply for {key}, and a replay makes no calls."))
        elif recorded:
            self._stop(RunStoppedError(f"The journal has no reply for {key}, and a fork does not pay for its past."))
        if self._stopped:
            raise self._stopped
        return await self._outcome(self._start(self._reuse_or_call(call) if seat else self._call(call)))

    def _share_sockets(self, tiers: Sequence[ModelTier]) -> float:
        if self._sockets is None:
            wanted = sum(tier.concurrency for tier in tiers) or 1
            self._sockets = min(1.0, connections_allowed(wanted) / wanted)
        return self._sockets

    def _endpoint(self, tier: ModelTier) -> ModelEndpoint:
        endpoint = self._endpoints.get(tier)
        if endpoint is None:
            check_tiers([tier], self._max_cost)
            most = max(1, int(tier.concurrency * self._share_sockets([tier])))
            limiter = self._limiters.setdefault((tier.provider, tier.base_url, tier.model), Limiter(most))
            limiter.limit = limiter.most = min(limiter.most, most)
            earlier = [reply_of(row) for row in self.journal.query(_LAST_REPLIES, tier.model)]
            endpoint = self._endpoints[tier] = ModelEndpoint(tier, limiter, answered_before=bool(earlier))
            for reply in earlier:  # so that it knows, from its first call, if this server charges over the price
                endpoint.charge(reply, endpoint.tariff.worst_case(0, 10**6))
        return endpoint

    def _start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Calls run in tasks of their own, so that one in flight outlives whoever asked for it."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if isinstance(error, Exception):
            self._stop(error)

    async def _outcome(self, task: asyncio.Task[T]) -> T:
        """A task's result. Every caller learns of the first failure, whichever call it struck."""
        await asyncio.wait([task])
        if self._stopped and (task.cancelled() or task.exception()):
            raise self._stopped
        return task.result()

    def _stop(self, error: Exception) -> None:
        if self._stopped is None:
            self._stopped = error
            for task in self._tasks - self._in_flight - {asyncio.current_task()}:
                task.cancel()

    async def _reuse_or_call(self, call: Call) -> Reply:
        """Of several sweep points that make the same request in the same seat, one pays and the others wait."""
        seat = (call.seat, call.key.agent, call.key.attempt, call.digest, call.request.tier.base_url)
        while first := self._asking.get(seat):
            await asyncio.wait([first])
        if reply := self.journal.reuse(call):
            await self.journal.durable()
            return reply
        self._asking[seat] = asyncio.current_task()
        try:
            return await self._call(call)
        finally:
            del self._asking[seat]

    async def _call(self, call: Call) -> Reply:
        """A tier's first call goes out alone, and no other follows until every tier has answered one."""
        if call.decider:
            reply = await self._decisions.record(call)
            self.replies += 1
            return reply
        endpoint = self._endpoint(call.request.tier)
        if not endpoint.tried:
            endpoint.tried = True
        elif not all(other.proven.is_set() for other in self._endpoints.values()):
            if self._proving is None or self._proving.done():
                self._proving = self._start(self._prove())
            await self._outcome(self._proving)
        async with endpoint.quality.gate:
            return await self._get_reply(endpoint, call)

    async def _get_reply(self, endpoint: ModelEndpoint, call: Call) -> Reply:
        """Deal with a server that refuses this one prompt: for its length, or for a reason that we do not know."""
        most = call.request.tier.max_tokens
        final: Fault | None = None
        refusals = count(1)
        while True:
            outcome = await self._persist(endpoint, call, most, final)
            if isinstance(outcome, Reply):
                return outcome
            if outcome.fault is not Fault.OVERFLOW:
                await asyncio.sleep(backoff(tries := next(refusals)))
                # A wrong key or setting fails the probe too, which stops the run. So a refusal that lasts is final.
                if endpoint.probing is None or endpoint.probing.done():
                    endpoint.probing = self._start(self._probe(endpoint, like=call.request))
                await self._outcome(endpoint.probing)
                final = outcome.fault if tries + 1 >= _UNEXPLAINED_TRIES else None
            elif endpoint.tier.on_overflow == "stop":
                self._stop(error := endpoint.overflow(call, outcome))
                raise error
            else:
                most = min(most, max(most // 2, _FEWEST_TOKENS))
                final = Fault.OVERFLOW if most <= _FEWEST_TOKENS else None

    async def _prove(self) -> None:
        for endpoint in sorted(self._endpoints.values(), key=lambda endpoint: not endpoint.tried):
            if not endpoint.tried and endpoint.tier.model in (endpoint.models or ()):
                continue
            if not endpoint.tried:
                await self._probe(endpoint)
            await endpoint.proven.wait()

    async def _probe(self, endpoint: ModelEndpoint, like: Request | None = None) -> Reply:
        """Send a harmless prompt: with a few tokens to answer in, or with the settings and schema of another."""
        endpoint.tried = True
        tier = like.tier if like else endpoint.tier.model_copy(update={"max_tokens": 16})
        request = Request(
            tier, "Answer in the fewest words of JSON.", (Message("user", "Ready?"),), like and like.schema
        )
        call = Call(CallKey(turn=next(self._probes), purpose="probe"), "", request, request.digest())
        reply = await self._persist(endpoint, call, tier.max_tokens, None)
        assert isinstance(reply, Reply), "a probe's failure is raised"
        return reply

    async def _persist(
        self, endpoint: ModelEndpoint, call: Call, most: int, final: Fault | None
    ) -> Reply | CallFailedError:
        """Send until a reply comes or the endpoint gives up. A failure that may be this prompt's alone is returned.

        `most` is the longest reply to ask for, and a failure of the kind `final` is taken as the reply.
        """
        tries, probe = count(1), call.key.purpose == "probe"
        while True:
            async with endpoint.limiter:
                dialect, sent_at = endpoint.connection.dialect, monotonic()
                try:
                    reply = await self._send(endpoint, dialect, call, most, final)
                except CallFailedError as error:
                    failure = error
                else:
                    endpoint.limiter.succeeded()
                    endpoint.proven.set()
                    if not probe and (useless := endpoint.quality.note(call, reply)):
                        self._stop(useless)
                    return reply
                if self._stopped:
                    raise self._stopped
                if endpoint.connection.adapt(failure, dialect):
                    continue
                if failure.may_be_the_prompts and not probe:
                    return failure
                endpoint.limiter.failed(failure, sent_at)
                try:
                    wait = endpoint.wait_after(failure, next(tries))
                except (InputError, RunStoppedError) as error:
                    self._stop(error)  # before this call's slot passes to another
                    raise
            await asyncio.sleep(wait)

    async def _send(
        self, endpoint: ModelEndpoint, dialect: Dialect, call: Call, most: int, final: Fault | None
    ) -> Reply:
        """Reserve the worst case, send once, and settle. Unless it is known to be less, the worst case stays spent."""
        request, shortened = call.request, most if most < call.request.tier.max_tokens else None
        if shortened:
            request = request._replace(tier=request.tier.model_copy(update={"max_tokens": shortened}))
        worst = endpoint.worst_case(request)
        await self.spending.reserve(worst)
        cost, task = 0, asyncio.current_task()
        self._in_flight.add(task)
        try:
            self.journal.check_room(request, len(self._in_flight))
            row = self.journal.reserve(call, dialect.reply_format, worst)
            cost = worst
            await self.journal.durable()
            try:
                reply = await self._exchange(endpoint, request, dialect)
                cost = endpoint.charge(reply, worst)
            except CallFailedError as failure:
                cost = worst if failure.billable else 0
                if failure.fault not in (Fault.FILTERED, Fault.MALFORMED, final):
                    if not failure.billable:
                        self.journal.release(row)
                        await self.journal.durable()
                    raise
                reply = failure.as_reply()
            reply = reply._replace(shortened_to=shortened)
            self.journal.answer(row, request, reply, cost)
            await self.journal.durable(within=_COMMIT_SECONDS if self._unanswered else 0)
            self.replies += 1
            if cost and self.spending.cap is None:
                self._stop(RunStoppedError(f"The server of '{request.tier.model}' states a cost. Give --max-cost."))
            return reply
        finally:
            self._in_flight.discard(task)
            self.spending.settle(worst, cost)

    async def _exchange(self, endpoint: ModelEndpoint, request: Request, dialect: Dialect) -> Reply:
        self._unanswered += 1
        try:
            return await endpoint.connection.send(request, dialect)
        finally:
            self._unanswered -= 1
