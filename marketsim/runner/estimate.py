"""What a study should cost, from a rehearsal in which scripted agents stand in for the models and get their prompts."""

from collections import Counter, defaultdict
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from marketsim.core.actions import Decision
from marketsim.core.draws import Draws
from marketsim.core.policy import Policy, Seat, View
from marketsim.engine.observer import Observer
from marketsim.llm.calls import Usage
from marketsim.llm.prices import tariff_of
from marketsim.llm.prompts import Prompts
from marketsim.people.markets import Market, markets_of
from marketsim.policies.model import Briefing
from marketsim.runner.models import prompt_sets, scenarios_with_models
from marketsim.runner.play import play, run_to_end
from marketsim.spec.model_tier import ModelTier
from marketsim.spec.scripted_tier import ScriptedTier
from marketsim.spec.study import Scenario, Study

_SAMPLE = 200  # markets of each arm and sweep point
_RENDER_EVERY = 5  # turns
_LEAST_CACHED = 1024  # tokens: providers cache no shorter prefix


class Case(NamedTuple):
    """What is assumed of a model. None of it has been measured on a vendor's."""

    busyness: float | None  # its calls, as a share of the stand-ins'; None if it is asked in every round
    bytes_per_token: float
    wordiness: float  # the length of a turn's message, as a share of the stand-ins'
    output_tokens: int  # of a call, reasoning included
    cached: float  # the share of calls that find their system prompt in the provider's cache, at most


LOW = Case(busyness=0.25, bytes_per_token=4.5, wordiness=0.8, output_tokens=50, cached=1.0)
LIKELY = Case(busyness=1.0, bytes_per_token=3.5, wordiness=1.2, output_tokens=300, cached=0.9)
HIGH = Case(busyness=None, bytes_per_token=2.5, wordiness=1.8, output_tokens=1000, cached=0.0)


class Bill(NamedTuple):
    """One tier's calls in one replicate, in one case."""

    calls: float
    usage: Usage  # of each call
    cost: float  # of them all, in billionths of a dollar


class TierEstimate(NamedTuple):
    """One tier's low, likely and high bills for a replicate."""

    name: str
    tier: ModelTier
    low: Bill
    likely: Bill
    high: Bill
    reservation: int  # what the cap must have room for before one more call is sent


@dataclass
class _Tally:
    """One tier's turns in the rehearsal, scaled up to a replicate."""

    calls: float = 0.0
    fewest_calls: float = 0.0
    most_calls: float = 0.0
    seen: int = 0
    sizes: list[tuple[int, int]] = field(default_factory=list)  # in bytes: the cacheable prefix, and the rest

    def bill(self, tier: ModelTier, case: Case) -> Bill:
        if case.busyness is None:
            calls = max(self.most_calls, self.calls)
        else:
            calls = max(self.fewest_calls, self.calls * case.busyness)
        prefix, rest = (sum(sizes) / len(sizes) / case.bytes_per_token for sizes in zip(*self.sizes, strict=True))
        tokens_in, tokens_out = round(prefix + rest * case.wordiness), min(case.output_tokens, tier.max_tokens)
        cacheable = prefix if prefix >= _LEAST_CACHED or case is LOW else 0
        cached = case.cached if case is LOW else min(case.cached, 1 - self.fewest_calls / calls)
        usage = Usage(tokens_in, tokens_out, int(cacheable * cached), int(cacheable * (1 - cached)))
        return Bill(calls, usage, calls * tariff_of(tier).cost(usage))


class _StandIn:
    """A middling scripted agent. In a mechanism that has none it forfeits, and so is asked as often as can be."""

    def __init__(self, study: Study, seat: Seat) -> None:
        self._scripts = {spec.rules.schema.mechanism: spec.script for spec in study.mechanisms.values()}
        self._seat = seat
        self._script: Policy | None = None

    def decide(self, view: View, /) -> Decision | Awaitable[Decision]:
        if self._script is None and (script := self._scripts.get(view.schema.mechanism)):
            self._script = script(ScriptedTier(), self._seat)
        return self._script.decide(view) if self._script else Decision(forfeit="rehearsal")


class PromptMeter(_StandIn):
    """A stand-in that counts its turns, and measures some of the prompts that a model would have had."""

    def __init__(self, study: Study, seat: Seat, prompts: Prompts, tally: _Tally) -> None:
        super().__init__(study, seat)
        self.agent, self.tally = seat.person.name, tally
        self.turns = self.rounds = 0
        self._briefing = Briefing(seat, prompts)

    def decide(self, view: View, /) -> Decision | Awaitable[Decision]:
        if self.tally.seen % _RENDER_EVERY == 0:
            system, turn, schema = self._briefing.of(view)
            self.tally.sizes.append((len((system + schema).encode()), len(turn.encode())))
        self.tally.seen += 1
        self.turns += 1
        self.rounds = view.terms.rounds
        return super().decide(view)


def estimate(study: Study) -> list[TierEstimate]:
    """The bills of one replicate, for each model tier that is called. Makes no call, and needs no key."""
    tallies: dict[tuple[str, ModelTier], _Tally] = defaultdict(_Tally)
    # A policy passed in from Python may keep state or cost money, so it too has a stand-in.
    stand_ins = dict.fromkeys(study.policies, partial(_StandIn, study))
    run_to_end(_rehearse(replace(study, replicates=1, policies=stand_ins), tallies))
    order = study.model_tiers()
    return [
        TierEstimate(
            name,
            tier,
            tally.bill(tier, LOW),
            tally.bill(tier, LIKELY),
            tally.bill(tier, HIGH),
            tariff_of(tier).worst_case(max(map(sum, tally.sizes)), tier.max_tokens),
        )
        for (name, tier), tally in sorted(tallies.items(), key=lambda pair: order.index(pair[0]))
        if tally.sizes
    ]


async def _rehearse(study: Study, tallies: dict[tuple[str, ModelTier], _Tally]) -> None:
    prompts, cast = prompt_sets(study), []
    by_scenario = defaultdict(list)
    for market in markets_of(study):
        by_scenario[market.scenario].append(market)

    def meter(scenario: Scenario, name: str, tier: ModelTier, seat: Seat) -> Policy:
        cast.append(PromptMeter(study, seat, prompts[scenario.prompts], tallies[name, tier]))
        return cast[-1]

    for index in sorted(scenarios_with_models(study)):
        markets: Sequence[Market] = by_scenario[index]
        sample = Draws("rehearsal").shuffled("markets", markets, lambda market: str(market.id))[:_SAMPLE]
        for market in sample:
            cast.clear()
            _count(await play(study, market, meter), cast, weight=len(markets) / len(sample))


def _count(observer: Observer, cast: Sequence[PromptMeter], weight: float) -> None:
    """Add this market's actual and worst-case call counts. In the worst case, every round is as busy as its busiest."""
    by_agent = Counter(agent for _, _, agent, *_ in observer.rows["turns"])
    by_round = Counter(round for _, _, _, round, *_ in observer.rows["turns"])
    for player in cast:
        if player.turns:
            most = max(player.rounds, observer.rounds) * max(by_round.values()) / len(by_agent)
            share = player.turns / by_agent[player.agent]  # a router gives a model only some of an agent's turns
            player.tally.calls += weight * player.turns
            player.tally.fewest_calls += weight * share
            player.tally.most_calls += weight * share * most
