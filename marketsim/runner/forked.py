"""A fork's replies: which are its parent's, where they are kept, and what the rest should cost."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from marketsim.core.errors import InputError
from marketsim.core.event_loop import run_to_end
from marketsim.core.policy import Policy, Seat, View
from marketsim.core.text import count
from marketsim.llm.calls import CallKey, Reply, Request, SeatKey
from marketsim.llm.journal import REPLY_COLUMNS, SEAT_COLUMNS, reading, reply_of
from marketsim.llm.prices import usd
from marketsim.llm.prompts import Prompts
from marketsim.llm.reading import Asker
from marketsim.people.markets import Market, markets_of
from marketsim.policies.model import ModelPolicy
from marketsim.policies.wrapping import Workspace
from marketsim.runner.estimate import TierEstimate
from marketsim.runner.models import prompt_sets
from marketsim.runner.play import play
from marketsim.runner.recorded import RecordedTiers
from marketsim.runner.rehearsal import (
    NotRecordedError,
    RecordedOrStandIn,
    StandIn,
    Tally,
    TierKey,
    recorded_or_stand_in,
)
from marketsim.runner.reuse import Reusable, seat_at
from marketsim.spec.market import TimedSettings
from marketsim.spec.model_tier import ModelTier
from marketsim.spec.study import Scenario, Study
from marketsim.spec.tiers import OwnTier, with_members
from marketsim.store.folder import RunFolder

_OF_MARKET = f"""
SELECT tier, turn, request_hash, agent, coalesce(own_turn, turn), attempt, coalesce(reply_nanos, cost_nanos),
    reply_format, {REPLY_COLUMNS}
FROM sends WHERE purpose GLOB 'turn*' AND status IS NOT NULL AND market = ? ORDER BY id
"""
_ANSWERED = (
    f"SELECT {SEAT_COLUMNS}, 0, reply_format, {REPLY_COLUMNS} FROM sends WHERE status IS NOT NULL AND seat != ''"
)


def replies_in(folder: RunFolder, study: Study, market: Market) -> list[Reusable]:
    """Every reply in one market of a run, whose study may since have been given other addresses."""
    if not folder.journal.exists():
        return []
    tiers, found = dict(with_members(study.scenarios[market.scenario].tiers)), []
    with reading(folder.journal) as db:
        for tier, turn, digest, agent, own_turn, attempt, *record in db.execute(_OF_MARKET, (market.id,)):
            address = getattr(tiers.get(tier), "base_url", None) or ""
            seat = (digest, seat_at(study, market, turn), agent, own_turn, attempt, address)
            found.append(Reusable(folder.path, market.replicate, seat, tuple(record)))
    return found


def replies_held(folder: RunFolder) -> list[Reusable]:
    """What an unfinished fork's journal already holds, its parent's replies included."""
    if not folder.journal.exists():
        return []
    with reading(folder.journal) as db:
        rows = db.execute(_ANSWERED).fetchall()
        if db.execute("SELECT 1 FROM sqlite_master WHERE name = 'reusable'").fetchall():
            rows += db.execute("SELECT * FROM reusable").fetchall()
    return [Reusable(folder.path, 0, row[:6], row[6:]) for row in rows]


def estimate_text(tiers: Sequence[TierEstimate]) -> str:
    """What a fork's new calls should cost, in a sentence."""
    bills = [[(getattr(tier, case), tier.replicates) for tier in tiers] for case in ("low", "likely", "high")]
    low, likely, high = (usd(sum(bill.cost * times for bill, times in own)) for own in bills)
    calls = count(math.ceil(sum(bill.calls * times for bill, times in bills[1])), "new call")
    return (
        f"Estimate: about {calls}, costing {likely} (low {low}, high {high}). Recorded replies cost nothing. How "
        "often a model acts, and how much it writes, are assumed."
    )


class ForkAsker:
    """Asks for one market's replies, each in the seat of its own future. What the parent played is never paid for."""

    def __init__(self, gateway: Asker, study: Study, market: Market, offline: bool = False) -> None:
        self._gateway, self._study, self._market, self._offline = gateway, study, market, offline

    async def ask(self, key: CallKey, *question: Any, seat: SeatKey, **more: Any) -> Reply:
        """The reply, as a gateway gives it."""
        fork, place = self._study.fork, seat_at(self._study, self._market, key.turn)
        recorded = self._offline or fork is None or fork.is_recorded(key.market, key.turn)
        return await self._gateway.ask(key, *question, seat=seat._replace(market=place), recorded=recorded, **more)


class ForkRehearsal:
    """Plays markets on recorded replies, as a gateway would. Stand-ins take the turns that those do not answer."""

    def __init__(self, study: Study, replies: Iterable[Reusable]) -> None:
        self._study = study
        self._replies = {reply.seat: reply.record for reply in replies}
        self._without_code = RecordedTiers(replace(study, policies={}))
        self._asked: set[tuple[Any, ...]] = set()
        self._apart: set[int] = set()  # the markets that have had a call of their own
        self._resumed = False  # whether a fresh future has some replies already
        self._askers: set[tuple[int, str]] = set()  # the markets and agents that have needed a call
        self.tallies: dict[TierKey, Tally] = defaultdict(Tally)  # of the new calls in one replicate
        self.replicates = 0  # that may need calls

    @cached_property
    def _prompts(self) -> dict[str, Prompts]:
        return prompt_sets(self._study)

    def count_new_calls(self) -> None:
        """Play replicates until one needs a call. If none does, the fork is certain to need none."""
        by_replicate = defaultdict(list)
        for market in markets_of(self._study):
            by_replicate[market.replicate].append(market)
        replicates = list(by_replicate.values())
        for done, replicate in enumerate(replicates):
            self._resumed = False
            if first := run_to_end(self._new_calls(replicate)):
                self.replicates = len(replicates) - done
                # What is left of a replicate that has begun is no guide to those that have not.
                if self._resumed and self.replicates > 1:
                    self.tallies = max(first, run_to_end(self._new_calls(replicates[-1])), key=_calls_in)
                return

    async def _new_calls(self, replicate: Sequence[Market]) -> dict[TierKey, Tally]:
        self.tallies = defaultdict(Tally)
        for market in replicate:
            await play(self._study, market, partial(self.policy, market), partial(self.recorded, market))
        return self.tallies

    def policy(self, market: Market, scenario: Scenario, name: str, tier: ModelTier, seat: Seat) -> Policy:
        """The policy of a model tier in that market."""
        asker, prompts = ForkAsker(self, self._study, market), self._prompts[scenario.prompts]
        model = ModelPolicy(seat, name, tier, prompts, asker, seat_at(self._study, market, 0), self._study.rules)
        missed = partial(self._count_worst_case, market.id, scenario, (name, tier))
        return RecordedOrStandIn(model, StandIn(self._study, seat), missed)

    def recorded(self, market: Market, name: str, tier: OwnTier, workspace: Workspace) -> Policy:
        """That of a recorded tier, whose code is not called."""
        asker = ForkAsker(self, self._study, market)
        return recorded_or_stand_in(self._without_code, asker, market, name, tier, workspace)

    async def ask(
        self, key: CallKey, tier: ModelTier, *question: Any, name: str, seat: SeatKey, recorded: bool, **_: Any
    ) -> Reply:
        """The recorded reply."""
        request = Request.of(tier, *question)
        where = (request.digest(), seat.market, key.agent, seat.own_turn, key.attempt, tier.base_url or "")
        if record := self._replies.get(where):
            self._resumed |= not recorded
            return reply_of(record[2:])
        if recorded:
            raise InputError(
                f"no recorded reply fits {key.agent}'s turn {key.turn}, so the parent's market cannot be played again, "
                "and a fork does not pay for its past. The parent's journal.sqlite must be whole, and its prompts and "
                "inputs unchanged. To extend a fork into a new folder, give --reuse with its old one."
            )
        # One stand-in plays for every model. Models would differ, and so would the prompts of all who read them.
        if where not in self._asked or key.market in self._apart:
            self._asked.add(where)
            self._apart.add(key.market)
            prefix, tally = len((request.system + (request.schema or "")).encode()), self.tallies[name, tier]
            tally.calls += 1
            tally.sizes.append((prefix, request.size() - prefix))
        raise NotRecordedError

    def _count_worst_case(self, market: int, scenario: Scenario, tier: TierKey, view: View) -> None:
        """At worst, an agent that has needed one call needs one at every look that is left."""
        if (market, view.person.name) not in self._askers:
            self._askers.add((market, view.person.name))
            settings, tally = scenario.market, self.tallies[tier]
            looks = settings.looks_per_round if isinstance(settings, TimedSettings) and settings.continuous else 1
            tally.most_calls += looks * max(view.terms.rounds - view.round + 1, 1)
            tally.fewest_calls = min(tally.fewest_calls + 1, tally.calls)


def _calls_in(tallies: dict[TierKey, Tally]) -> float:
    return sum(tally.calls for tally in tallies.values())
