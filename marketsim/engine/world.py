"""One simulated world: a SimPy clock, a Mesa model, and the turn.

A turn has two instants. At *look*, the agent gets an immutable view and its policy starts deciding. At *act*, a seeded
think time later, its decision meets the market as it then stands. The clock waits for a decision only on reaching that
act, so many can be pending at once, and the order in which they arrive changes nothing.
"""

import asyncio
import math
import warnings
from collections.abc import Generator, Iterable, Mapping, Sequence
from typing import NamedTuple

import simpy

from marketsim.core.actions import Decision
from marketsim.core.draws import Draws
from marketsim.core.mechanism import Mechanism
from marketsim.core.policy import Policy, View
from marketsim.engine.observer import Observer
from marketsim.spec.market import MarketSettings

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "IProgress not found")  # from a progress bar of Mesa's that we never show
    import mesa


class Trader(mesa.Agent):  # type: ignore[misc]
    """A person, represented by a tier."""

    def __init__(self, world: "World", name: str, tier: str, policy: Policy, think_seconds: float) -> None:
        super().__init__(world)
        self.name = name
        self.tier = tier
        self.policy = policy
        self.think_seconds = think_seconds


class Turn(NamedTuple):
    """A turn between its look and its act."""

    trader: Trader
    view: View
    decision: Decision | asyncio.Future[Decision]


class World(mesa.Model):  # type: ignore[misc]
    """One market, from open to close."""

    def __init__(
        self,
        mechanism: Mechanism,
        settings: MarketSettings,
        tiers: Mapping[str, str],
        policies: Mapping[str, Policy],
        draws: Draws,
        observer: Observer,
    ) -> None:
        super().__init__(rng=int(draws.uniform("mesa") * 2**32))
        self.clock = simpy.Environment()
        self.mechanism = mechanism
        self.settings = settings
        self.observer = observer
        self._order = draws.stream("order")
        self._think = draws.stream("think")
        self._turns = 0
        self._pending: dict[int, asyncio.Future[Decision]] = {}
        self._due: Turn | None = None
        for name, tier in tiers.items():
            Trader(self, name, tier, policies[name], settings.think_time.get(tier, settings.think_seconds))

    async def play(self) -> None:
        """Step the clock to the close, once. While this waits for a decision, other markets run."""
        self.clock.process(self._rounds())
        try:
            while self.clock.peek() < math.inf:
                self.clock.step()
                if turn := self._due:
                    self._due = None
                    late = not isinstance(turn.decision, Decision)
                    self._act(turn, await self._pending.pop(turn.view.turn) if late else turn.decision)
                    if turn.view.turn % 500 == 0:
                        await asyncio.sleep(0)  # a market that never waits still lets others run, and hears Ctrl-C
        finally:
            for future in self._pending.values():
                future.cancel()
            await asyncio.gather(*self._pending.values(), return_exceptions=True)
            getattr(mesa.Agent, "_ids", {}).pop(self, None)  # or Mesa 3.3 keeps every world for ever
            self.__dict__.clear()  # it and its agents are a cycle, and collecting all that they hold is slow

    def _rounds(self) -> Generator[simpy.Event, None, None]:
        traders = {trader.name: trader for trader in self.agents}
        round = 1
        while (movers := self.mechanism.movers(round)) is not None:
            for together in self._waves(self._order.shuffled(str(round), movers)):
                yield self.clock.all_of([self._look(traders[name], round) for name in together])
            self.observer.round_ended(self.clock.now, round, self.mechanism.end_round(round))
            round += 1

    def _waves(self, movers: Sequence[str]) -> Iterable[Sequence[str]]:
        """The groups that look together. Equal think times keep the order of `movers`."""
        return [movers] if self.settings.schedule == "overlapping" else [[name] for name in movers]

    def _look(self, trader: Trader, round: int) -> simpy.Event:
        """Start a turn, and return the event at which it acts."""
        self._turns += 1
        view = self.mechanism.view(trader.name, self._turns, round)
        decision = trader.policy.decide(view)
        if not isinstance(decision, Decision):
            decision = self._pending[view.turn] = asyncio.ensure_future(decision)
        luck = math.exp(self.settings.think_spread * self._think.normal(f"{trader.name} {round}"))
        act = self.clock.timeout(trader.think_seconds * luck, Turn(trader, view, decision))
        act.callbacks.append(self._fall_due)
        return act

    def _fall_due(self, act: simpy.Event) -> None:
        self._due = act.value

    def _act(self, turn: Turn, decision: object) -> None:
        if not isinstance(decision, Decision):
            raise TypeError(f"the policy of tier '{turn.trader.tier}' gave {decision!r}, which is not a Decision")
        events = self.mechanism.act(turn.view, decision)
        self.observer.turn_taken(self.clock.now, turn.view, turn.trader.tier, decision, events)
