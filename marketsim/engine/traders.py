"""An agent in the simulation: a Mesa agent with its own SimPy process."""

import asyncio
import warnings
from collections.abc import Generator
from typing import Any, NamedTuple

import simpy

from marketsim.core.actions import Decision
from marketsim.core.person import Person
from marketsim.core.policy import Policy, View

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "IProgress not found")  # from a progress bar of Mesa's that we never show
    import mesa as mesa


class Turn(NamedTuple):
    """A turn between its look and its act."""

    trader: "Trader"
    tier: str
    looked: float
    view: View
    decision: Decision | asyncio.Future[Decision]


class Trader(mesa.Agent):  # type: ignore[misc]
    """A person, represented by a tier. It sleeps until its schedule has it look, thinks, and acts."""

    def __init__(self, model: Any, person: Person, tier: str, policy: Policy) -> None:
        super().__init__(model)
        self.person, self.name = person, person.name
        self.assigned_tier = self.tier = tier  # a shock can change the second
        self.policy = policy
        self.turns = 0
        self._alarm = model.clock.event()
        self._life = self._live(model)
        model.clock.process(self._life)

    def look(self, think_seconds: float) -> None:
        """Begin a turn now, which acts after that long."""
        self._alarm.succeed(think_seconds)

    def _live(self, world: Any) -> Generator[simpy.Event, float, None]:
        while True:
            think_seconds = yield self._alarm
            self._alarm = world.clock.event()
            self.turns += 1
            try:
                turn = world.look(self)
            except Exception as error:  # SimPy would raise only a copy of it
                world.failure = error
                return
            yield world.clock.timeout(think_seconds)
            world.due = turn

    def release(self) -> None:
        """Break its cycles, so that all that it holds is freed without waiting for the garbage collector."""
        self._life.close()
        self.__dict__.clear()
