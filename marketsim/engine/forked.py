"""A world to which a fork's changes are made, each just before one turn's act."""

import json
from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import Any

from marketsim.core.actions import Decision
from marketsim.core.draws import BranchingDraws, Draws
from marketsim.core.errors import InputError
from marketsim.core.mechanism import Cast, Mechanism
from marketsim.core.policy import View
from marketsim.engine.observer import Observer
from marketsim.engine.traders import Trader, Turn
from marketsim.engine.world import PolicyMaker, World
from marketsim.spec.fork import REPLACED, Change
from marketsim.spec.market import MarketSettings, Shock


def digest_of(events: Iterable[Sequence[Any]]) -> str:
    """A hash of an observer's events. It leaves out their times, whose last digit can differ between machines."""
    return sha256(json.dumps([event[3:13] for event in events], default=str).encode()).hexdigest()[:32]


class ForkedWorld(World):
    """Plays as any world does until a change is due. A turn that has looked by then keeps its view and its time."""

    def __init__(
        self,
        mechanism: Mechanism,
        settings: MarketSettings,
        cast: Cast,
        policy_for: PolicyMaker,
        draws: Draws,
        observer: Observer,
        changes: Sequence[Change],
    ) -> None:
        """Changes at the opening are already in the settings, the cast and the draws."""
        super().__init__(mechanism, settings, cast, policy_for, draws, observer)
        self._draws = draws
        self._coming = [change for change in changes if change.at.turn]
        self._given = {one.at.turn: tuple(one.actions) for one in changes if one.actions is not None}
        self._undecided: dict[str, Turn] = {}  # by agent: a turn that has looked, and is decided after a change
        self._decided_late: dict[int, Turn] = {}

    async def advance(self, round: float) -> None:
        await super().advance(round)
        if self._coming and not self.running:
            raise _other_past(self._coming[0])

    def _decide(self, trader: Trader, view: View, looked: float) -> Turn:
        policy: Any = trader.policy
        if view.turn in self._given and hasattr(policy, "observe"):
            decision = Decision(self._given[view.turn])
            policy.observe(view)
            if hasattr(policy, "remember"):
                policy.remember(view, decision)
            return Turn(trader, trader.tier, looked, view, decision)
        if any(view.turn in change.redecided for change in self._coming):
            self._undecided[trader.name] = Turn(trader, trader.tier, looked, view, Decision())
            return self._undecided[trader.name]
        # A script whose decision is replaced still makes it, so that it goes on from there and does not try it again.
        return super()._decide(trader, view, looked)

    def _reached(self, turn: Turn) -> Turn:
        while self._coming and self._coming[0].at.turn == turn.view.turn:
            self._make(self._coming.pop(0))
        return self._decided_late.pop(turn.view.turn, turn)

    def _act(self, turn: Turn, decision: object) -> None:
        given = self._given.get(turn.view.turn)
        super()._act(turn, decision if given is None else Decision(given, tier=REPLACED))

    def _make(self, change: Change) -> None:
        if (self._turns, digest_of(self.observer.rows["events"])) != (change.at.begun, change.at.digest):
            raise _other_past(change)
        if change.future and isinstance(self._draws, BranchingDraws):
            self._draws.branch(change.future)
        for name, tier in change.assign.items():
            trader, was = self._traders[name], self._traders[name].tier
            trader.assigned_tier = tier
            if tier != was:
                self._swap(trader, tier)
                if self.settings.think_median(tier) != self.settings.think_median(was):
                    self._schedule.speed_changed(name)
        if change.set:
            shock = Shock(at=float(self.clock.now), set=change.set)
            self.observer.happened(self.clock.now, self._schedule.round, self.mechanism.shock(shock))  # type: ignore[attr-defined]
        for name, turn in list(self._undecided.items()):
            del self._undecided[name]
            self._decided_late[turn.view.turn] = self._decide(turn.trader, turn.view, turn.looked)

    def _turns_had(self, trader: Trader) -> int:
        return trader.turns - (trader.name in self._undecided)


def _other_past(change: Change) -> InputError:
    return InputError(
        f"the market no longer plays as it did before turn {change.at.turn}, so the fork cannot go on. "
        "Use the version of marketsim, and of the mechanism, with which the fork began."
    )
