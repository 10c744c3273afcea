"""A schedule decides when agents look. It is also the `Clock` that the mechanism sees."""

import json
import math
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import simpy

from marketsim.core.draws import Draws
from marketsim.core.events import Event
from marketsim.core.mechanism import Mechanism
from marketsim.engine.observer import Observer
from marketsim.engine.traders import Trader
from marketsim.spec.market import MarketSettings, Shock, TimedSettings

Process = Generator[simpy.Event, Any, None]


class Stage(NamedTuple):
    """What a schedule works with."""

    clock: simpy.Environment
    mechanism: Mechanism
    settings: MarketSettings
    traders: Mapping[str, Trader]
    draws: Draws
    observer: Observer


class Rounds:
    """Each round, the mechanism's movers look: all at once if the schedule is "overlapping", or else one by one."""

    def __init__(self, stage: Stage) -> None:
        self._clock, self._mechanism, self._settings, self._traders, draws, self._observer = stage
        self._order, self._think = draws.stream("order"), draws.stream("think")
        self._round = 1
        self._thinking, self._all_acted = 0, self._clock.event()

    @property
    def now(self) -> float:
        return float(self._clock.now)

    @property
    def round(self) -> int:
        """The round that is being played."""
        return self._round

    def run(self) -> Process:
        """The market's own process, which ends at the close."""
        while (movers := self._mechanism.movers(self._round)) is not None:
            queue = self._order.shuffled(str(self._round), movers)  # equal think times keep this order
            for together in [[name] for name in queue] if self._settings.schedule == "sequential" else [queue]:
                self._thinking, self._all_acted = len(together), self._clock.event()
                for name in together:
                    self._traders[name].look(self._think_time(self._traders[name], str(self._round)))
                yield self._all_acted if together else self._clock.timeout(0)
            self._end_round(self._round)
            self._round += 1

    def acted(self, trader: Trader) -> None:
        """Note the end of a turn."""
        self._thinking -= 1
        if not self._thinking:
            self._all_acted.succeed()

    def call_at(self, time: float, callback: Callable[[], Sequence[Event]], /) -> None:
        timer = self._clock.timeout(max(time - self.now, 0))
        timer.callbacks.append(lambda _: self._observer.happened(self.now, self.round, callback()))

    def wake(self, agent: str, at: float = 0.0, /) -> None:
        pass

    def sleep(self, agent: str, until: float, /) -> None:
        pass

    def is_last_look(self, agent: str, /) -> bool:
        return self._round == self._settings.rounds

    def speed_changed(self, agent: str) -> None:
        """Note that an agent has passed to a tier that may think faster or slower."""

    def _think_time(self, trader: Trader, occasion: str) -> float:
        settings = self._settings
        luck = math.exp(settings.think_spread * self._think.normal(f"{trader.name} {occasion}"))
        return settings.think_median(trader.tier) * luck

    def _end_round(self, round: int) -> None:
        self._observer.round_ended(self.now, round, self._mechanism.end_round(round))


@dataclass(slots=True)
class _Plans:
    """When one agent is to look, in continuous time."""

    arrives: float
    leaves: float
    think: float = 0.0  # how long its next turn will take
    due: float = math.inf  # the look for which a timer is set
    routine: float = 0.0  # its next look if no news comes
    woken: bool = False  # whether news has come since its last look
    thinking: bool = False
    last: bool = False  # whether it has had the look that comes just in time to act
    round: int = 0
    looks: int = 0  # in that round

    def deadline(self) -> float:
        """The time for its last look. A little is kept in hand, so that not everyone's last act is simultaneous."""
        return self.leaves - 1.05 * self.think - min(1.0, (self.leaves - self.arrives) / 1000)


class Continuous(Rounds):
    """An agent looks on arriving, on news, every `check_every`, when its wait ends, and in time to act before it goes.

    A round is then just `check_every` seconds. Within one, an agent has at most `looks_per_round` looks and its last.
    """

    def __init__(self, stage: Stage, settings: TimedSettings, swap: Callable[[Trader, str], None]) -> None:
        super().__init__(stage)
        self._timed, self._swap = settings, swap
        self._duration, self._period, self._rounds = (
            settings.duration or 0,
            settings.round_seconds(),
            settings.terms().rounds,
        )
        self._plans = {name: _Plans(*one.person.stay(self._duration)) for name, one in self._traders.items()}

    @property
    def round(self) -> int:
        return min(int(self.now / self._period + 1e-9) + 1, self._rounds)

    def run(self) -> Process:
        for shock in sorted(self._timed.shocks, key=lambda shock: shock.at):
            self.call_at(shock.at, partial(self._shock, shock))
        for name in self._order.shuffled("arrivals", self._traders):
            self._draw_think_time(name)
            self._set_timer(name)
        for round in range(1, self._rounds + 1):
            yield self._clock.timeout((round * self._period if round < self._rounds else self._duration) - self.now)
            self._end_round(round)

    def acted(self, trader: Trader) -> None:
        self._plans[trader.name].thinking = False
        self._set_timer(trader.name)

    def wake(self, agent: str, at: float = 0.0, /) -> None:
        if at > self.now:
            self._clock.timeout(at - self.now).callbacks.append(lambda _: self.wake(agent))
        else:
            self._plans[agent].woken = True
            self._set_timer(agent)

    def sleep(self, agent: str, until: float, /) -> None:
        self._plans[agent].routine = until

    def is_last_look(self, agent: str, /) -> bool:
        return self._plans[agent].last

    def speed_changed(self, agent: str) -> None:
        plans = self._plans[agent]
        self._draw_think_time(agent)
        plans.due, plans.last = math.inf, False  # its last look moves with its speed
        self._set_timer(agent)

    def _set_timer(self, name: str) -> None:
        """Set the time of an agent's next look, unless it is thinking or is due to look sooner."""
        plans, now = self._plans[name], self.now
        if plans.thinking:
            return
        time = now if plans.woken else plans.routine
        if plans.looks >= self._timed.looks_per_round:
            time = max(time, plans.round * self._period)
        time = max(time if plans.last else min(time, plans.deadline()), now, plans.arrives)
        if time < plans.due and time + plans.think < plans.leaves:  # a look that could not act in time is not paid for
            plans.due = time
            self._clock.timeout(time - now).callbacks.append(partial(self._ring, name, time))

    def _ring(self, name: str, time: float, _: simpy.Event) -> None:
        plans, round = self._plans[name], self.round
        if plans.due != time:  # an earlier look took its place
            return
        think, on_time = plans.think, time >= plans.deadline()
        plans.due, plans.woken, plans.routine, plans.thinking = math.inf, False, time + self._period, True
        plans.round, plans.looks = round, plans.looks + 1 if round == plans.round else 1
        self._traders[name].look(think)
        self._draw_think_time(name, ahead=2)
        plans.last = plans.last or on_time or time + think > plans.deadline()

    def _draw_think_time(self, name: str, ahead: int = 1) -> None:
        trader = self._traders[name]
        self._plans[name].think = self._think_time(trader, f"turn {trader.turns + ahead}")

    def _shock(self, shock: Shock) -> Sequence[Event]:
        for name, trader in self._traders.items():
            if (tier := shock.swap.get(trader.assigned_tier, trader.tier)) != trader.tier:
                self._swap(trader, tier)
                self.speed_changed(name)
        changes = [f"{key} = {json.dumps(value)}" for key, value in shock.set.items()]
        changes += [f"{old} becomes {new}" for old, new in shock.swap.items()]
        told = getattr(self._mechanism, "shock", lambda shock: ())(shock)
        return [Event("shock", "", message=shock.notice, reason=", ".join(changes) or None), *told]
