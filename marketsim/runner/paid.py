"""Runs the markets that call a model. All share one event loop and one gateway, so the cap and the limits are exact."""

import asyncio
import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from time import monotonic

from marketsim.core.policy import Policy, Seat
from marketsim.engine.observer import Observer
from marketsim.llm.gateway import Gateway
from marketsim.llm.reading import Asker
from marketsim.people.markets import Market, agent_count
from marketsim.policies.model import ModelPolicy
from marketsim.runner.budget import Budget
from marketsim.runner.forked import ForkAsker
from marketsim.runner.models import models_called, prompt_sets, recorded_tiers
from marketsim.runner.play import play
from marketsim.runner.recorded import RecordedTiers
from marketsim.runner.reuse import seat_of
from marketsim.runner.scripted import Tables
from marketsim.spec.model_tier import ModelTier
from marketsim.spec.study import Scenario, Study
from marketsim.store.accounts import calls_table
from marketsim.store.tables import frames

_SEATS_PER_SLOT = 4  # agents in open markets for each call that may be in flight: most are waiting for a round to end
_FEWEST_SEATS = 1024
_TICK_SECONDS = 0.25
_SAVE_SECONDS = 2.0  # the journal makes an unsaved market free to play again, so saving can wait for company


class PaidRun:
    """Starts markets as the cap and the limits allow, and saves them as they close."""

    def __init__(
        self,
        study: Study,
        gateway: Gateway,
        budget: Budget | None,
        save: Callable[[Tables], None],
        remark: Callable[[str], None],
        recorded: RecordedTiers,
    ) -> None:
        self._recorded = recorded
        # What a recorded tier costs is unknown until a replicate has shown it.
        self._unpriced = budget is not None and bool(recorded_tiers(study))
        self._study, self._gateway, self._budget, self._save, self._remark = study, gateway, budget, save, remark
        self._prompts = prompt_sets(study)
        self._tiers = models_called(study)
        self._seats = max(_FEWEST_SEATS, _SEATS_PER_SLOT * sum(tier.concurrency for tier in self._tiers))
        self._open: dict[asyncio.Task[Observer], Market] = {}
        self._closed: asyncio.Queue[asyncio.Task[Observer]] = asyncio.Queue()
        self._unplayed: Counter[int] = Counter()  # the markets left in each replicate that has started
        self._unsaved: list[Observer] = []
        self._saved_at = self._remarked_at = monotonic()
        self._with_reusable: set[int] = set()  # the replicates for which other runs have replies
        self._size = 0  # markets in a replicate

    async def play(self, markets: Sequence[Market], per_replicate: int) -> None:
        """Play these markets. Whatever stops that, those that have closed are saved."""
        self._size = per_replicate
        seats = {seat for (seat,) in self._gateway.journal.query("SELECT DISTINCT seat FROM reusable")}
        self._with_reusable = {one.replicate for one in markets if seats and seat_of(self._study, one) in seats}
        for replicate in range(1, markets[0].replicate):
            self._learn_from(replicate)
        try:
            await self._gateway.prepare(self._tiers)
            for replicate, group in groupby(markets, lambda market: market.replicate):
                await self._start(replicate, list(group))
            while self._open:
                await self._wait()
        except asyncio.CancelledError:
            self._remark("keeping the replies in flight; interrupt again to give them up")
            raise
        finally:
            self._gateway.stop()
            for task in self._open:
                task.cancel()
            ends = await asyncio.gather(*self._open, return_exceptions=True)
            self._unsaved += [end for end in ends if isinstance(end, Observer)]
            self._open.clear()
            self._flush()

    async def _start(self, replicate: int, markets: list[Market]) -> None:
        spending = self._gateway.spending
        while not self._may_start(replicate):
            if not self._open and self._budget:
                raise self._budget.refusal(replicate, spending.cap or 0, spending.spent)
            await self._wait()
        self._unplayed[replicate] = len(markets)
        for market in markets:
            while self._seats <= 0:
                await self._wait()
            self._seats -= agent_count(self._study, market)
            recorded = partial(self._recorded.policy, self._asker(market), market)
            task = asyncio.create_task(play(self._study, market, partial(self._policy, market), recorded))
            task.add_done_callback(self._closed.put_nowait)
            self._open[task] = market

    def _may_start(self, replicate: int) -> bool:
        if self._gateway.offline:  # one at a time, so that a missing reply stops no earlier replicate
            return not self._open
        if self._unpriced and self._open:
            return False
        if self._budget is None:
            return True
        if not self._open and (self._cost_of(replicate) or replicate in self._with_reusable):  # it may cost far less
            return True
        return self._budget.allows(self._gateway.spending.left, len(self._unplayed))

    def _asker(self, market: Market) -> Asker:
        gateway, study = self._gateway, self._study
        return ForkAsker(gateway, study, market, gateway.offline) if study.fork else gateway

    def _policy(self, market: Market, scenario: Scenario, name: str, tier: ModelTier, seat: Seat) -> Policy:
        return ModelPolicy(
            seat,
            name,
            tier,
            self._prompts[scenario.prompts],
            self._asker(market),
            seat_of(self._study, market),
            self._study.rules,
        )

    async def _wait(self) -> None:
        """Wait for a market to close, or for a tick."""
        try:
            async with asyncio.timeout(_TICK_SECONDS):
                task = await self._closed.get()
        except TimeoutError:
            pass
        else:
            self._collect(task)
        if monotonic() - self._saved_at >= _SAVE_SECONDS:
            self._flush()
        if monotonic() - self._remarked_at >= _TICK_SECONDS:
            self._remarked_at = monotonic()
            self._remark(self._gateway.progress())

    def _collect(self, task: asyncio.Task[Observer]) -> None:
        market = self._open.pop(task)
        self._unsaved.append(task.result())
        if self._recorded.seating:
            self._recorded.seating.market_closed(market.id)
        self._seats += agent_count(self._study, market)
        self._unplayed[market.replicate] -= 1
        if not self._unplayed[market.replicate]:
            del self._unplayed[market.replicate]
            self._learn_from(market.replicate)

    def _learn_from(self, replicate: int) -> None:
        reused = "SELECT 1 FROM sends WHERE market BETWEEN ? AND ? AND source = 'reuse' LIMIT 1"
        if self._budget and not self._gateway.journal.query(reused, *self._span(replicate)):
            self._budget.learn(self._cost_of(replicate))
            self._unpriced = False

    def _span(self, replicate: int) -> tuple[int, int]:
        return (replicate - 1) * self._size + 1, replicate * self._size

    def _cost_of(self, replicate: int) -> int:
        """What its replies have cost so far."""
        paid = "SELECT total(cost_nanos) FROM sends WHERE market BETWEEN ? AND ? AND status IS NOT NULL"
        return int(self._gateway.journal.query(paid, *self._span(replicate))[0][0])

    def _flush(self) -> None:
        """Save the closed markets that come before every open one, and so in few runs of consecutive ids."""
        first_open = min((market.id for market in self._open.values()), default=math.inf)
        observers = sorted((one for one in self._unsaved if one.market < first_open), key=lambda one: one.market)
        self._unsaved = [one for one in self._unsaved if one.market > first_open]
        for _, pairs in groupby(enumerate(observers), lambda pair: pair[1].market - pair[0]):
            span = [observer for _, observer in pairs]
            calls = calls_table(self._gateway.journal.path, span[0].market, span[-1].market)
            self._save(frames(span) | {"calls": calls})
        self._saved_at = monotonic()
