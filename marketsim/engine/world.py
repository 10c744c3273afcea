"""One simulated world: a Mesa model of traders on a SimPy clock, and the turn.

A turn has two instants. At *look*, the agent gets an immutable view and its policy starts deciding. At *act*, a seeded
think time later, its decision meets the market as it then stands. The clock waits for a decision only on reaching that
act, so many can be pending at once, and the order in which they arrive changes nothing.
"""

import asyncio
import math
from collections.abc import Callable

import simpy

from marketsim.core.actions import Decision
from marketsim.core.draws import Draws
from marketsim.core.mechanism import Cast, Mechanism
from marketsim.core.person import Person
from marketsim.core.policy import Policy, View
from marketsim.engine.observer import Observer
from marketsim.engine.schedules import Continuous, Rounds, Stage
from marketsim.engine.traders import Trader, Turn, mesa
from marketsim.spec.market import MarketSettings, TimedSettings

PolicyMaker = Callable[[Person, str, int], Policy]  # takes a person, a tier, and the turns that the agent has had


class World(mesa.Model):  # type: ignore[misc]
    """One market, from open to close."""

    def __init__(
        self,
        mechanism: Mechanism,
        settings: MarketSettings,
        cast: Cast,
        policy_for: PolicyMaker,
        draws: Draws,
        observer: Observer,
    ) -> None:
        super().__init__(rng=int(draws.uniform("mesa") * 2**32))
        self.clock = simpy.Environment()
        self.mechanism, self.settings, self.observer = mechanism, settings, observer
        self.due: Turn | None = None  # the turn whose think time has just run out
        self.failure: Exception | None = None  # of a trader's look
        self._policy_for = policy_for
        self._turns = 0
        self._pending: dict[int, asyncio.Future[Decision]] = {}
        tiers = ((person, cast.tiers[person.name]) for person in cast.people)
        self._traders = {one.name: Trader(self, one, tier, policy_for(one, tier, 0)) for one, tier in tiers}
        stage = Stage(self.clock, mechanism, settings, self._traders, draws, observer)
        timed = isinstance(settings, TimedSettings) and settings.continuous and settings
        self._schedule = Continuous(stage, timed, self._swap) if timed else Rounds(stage)
        if hasattr(mechanism, "start"):
            mechanism.start(self._schedule)
        self._market = self.clock.process(self._schedule.run())

    async def play(self) -> None:
        """Run to the close, once. While this waits for a decision, other markets run."""
        try:
            await self.advance(math.inf)
        finally:
            for future in self._pending.values():
                future.cancel()
            await asyncio.gather(*self._pending.values(), return_exceptions=True)
            for trader in self._traders.values():
                trader.release()
            getattr(mesa.Agent, "_ids", {}).pop(self, None)  # or Mesa 3.3 keeps every world for ever
            self._schedule.__dict__.clear()
            self.__dict__.clear()

    async def advance(self, round: float) -> None:
        """Step the clock until that round has ended, or the market has closed."""
        while self._market.is_alive and self.observer.rounds < round:
            self.clock.step()
            if self.failure:
                raise self.failure
            if turn := self.due:
                self.due, turn = None, self._reached(turn)
                late = not isinstance(turn.decision, Decision)
                self._act(turn, await self._pending.pop(turn.view.turn) if late else turn.decision)
                if turn.view.turn % 500 == 0:
                    await asyncio.sleep(0)  # a market that never waits still lets others run, and hears Ctrl-C
        if not self._market.is_alive and isinstance(self._market.value, BaseException):
            raise self._market.value
        self.running = self._market.is_alive

    def look(self, trader: Trader) -> Turn:
        """Show a trader the market, and have its policy start deciding."""
        self._turns += 1
        return self._decide(trader, self.mechanism.view(trader.name, self._turns, self._schedule.round), self.clock.now)

    def _decide(self, trader: Trader, view: View, looked: float) -> Turn:
        decision = trader.policy.decide(view)
        if not isinstance(decision, Decision):
            decision = self._pending[view.turn] = asyncio.ensure_future(decision)
        return Turn(trader, trader.tier, looked, view, decision)

    def _reached(self, turn: Turn) -> Turn:
        """The turn that is about to act. This is where a fork steps in."""
        return turn

    def _act(self, turn: Turn, decision: object) -> None:
        if not isinstance(decision, Decision):
            raise TypeError(f"the policy of tier '{turn.tier}' gave {decision!r}, which is not a Decision")
        events = self.mechanism.act(turn.view, decision)
        times = (turn.looked, self.clock.now)
        self.observer.turn_taken(times, self._schedule.round, turn.view, turn.tier, decision, events)
        self._schedule.acted(turn.trader)

    def _swap(self, trader: Trader, tier: str) -> None:
        policy = self._policy_for(trader.person, tier, self._turns_had(trader))
        if hasattr(policy, "take_over"):
            policy.take_over(trader.policy)
        trader.tier, trader.policy = tier, policy

    def _turns_had(self, trader: Trader) -> int:
        return trader.turns
