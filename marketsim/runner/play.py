"""Builds the world of one market, and plays it."""

import asyncio
import gc
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import polars as pl

from marketsim.core.draws import BranchingDraws, Draws
from marketsim.core.errors import InputError
from marketsim.core.event_loop import run_to_end
from marketsim.core.mechanism import Cast
from marketsim.core.person import Person
from marketsim.core.policy import Policy, Seat
from marketsim.engine.observer import Observer
from marketsim.people.inputs import inputs_of
from marketsim.people.markets import Market, cast_of, draws_of
from marketsim.policies.briefing import Briefing
from marketsim.policies.own import UnrecordedPolicy, made
from marketsim.policies.router import Router
from marketsim.policies.wrapping import Workspace
from marketsim.runner.models import prompts_of
from marketsim.spec.fork import Change, tier_label, tiers_after
from marketsim.spec.market import MarketSettings, swaps_in
from marketsim.spec.model_tier import ModelTier
from marketsim.spec.scripted_tier import ScriptedTier
from marketsim.spec.study import Scenario, Study
from marketsim.spec.tiers import CustomTier, McpTier, OwnTier, RouterTier, Tier, member_name, policy_of, with_members
from marketsim.store.tables import frames

_COLLECT_EVERY = 5_000_000  # new objects

# Makes the policy of a language-model tier, from the scenario, the tier's name, the tier and the seat.
ModelPolicies = Callable[[Scenario, str, ModelTier, Seat], Policy]
# Makes that of a recorded policy or an MCP tier, from the tier's name, the tier and the agent's workspace.
RecordedPolicies = Callable[[str, OwnTier, Workspace], Policy]


class Setup(NamedTuple):
    """The arguments of one market's `World`."""

    mechanism: Any
    settings: MarketSettings
    cast: Cast
    policy_for: Callable[[Person, str, int], Policy]
    draws: Draws
    observer: Observer


def set_up(
    study: Study, market: Market, models: ModelPolicies | None = None, recorded: RecordedPolicies | None = None
) -> Setup:
    """Draw a market's people, and make its mechanism."""
    scenario = study.scenarios[market.scenario]
    cast, draws, styles = cast_of(study, market), draws_of(study, market), inputs_of(study, scenario).styles
    changes, settings = _changes(study, market), scenario.market
    if any(change.future for change in changes):
        draws = BranchingDraws(*draws.name)
    for change in (change for change in changes if not change.at.turn):
        cast, settings = cast._replace(tiers={**cast.tiers, **change.assign}), settings.changed(change.set)
        if change.future and isinstance(draws, BranchingDraws):
            draws.branch(change.future)
    handed = [*cast.tiers.items(), *(pair for change in changes for pair in change.assign.items())]
    people, readers = tuple(map(_without_traits, cast.people)), _readers(study, scenario, handed)
    shown = _labelled(cast, changes)._replace(people=people, readers=readers)
    mechanism = study.mechanism(scenario).rules(settings, shown, draws.stream("mechanism"))

    def policy_for(person: Person, tier: str, turns: int) -> Policy:
        style, own = styles.named(person.style), draws.stream("agent", person.name)
        seat = Seat(market.id, _without_traits(person), style, own, turns)
        return _Policies(study, scenario, models, recorded).of(tier, scenario.tiers[tier], seat)

    return Setup(mechanism, settings, cast, policy_for, draws, Observer(market.id, settings.terms()))


def _changes(study: Study, market: Market) -> list[Change]:
    return study.fork.history(market.id) if study.fork else []


def _labelled(cast: Cast, changes: Sequence[Change]) -> Cast:
    """The cast, with each person's tier as the tables give it."""
    labels = {name: tier_label(own) for name, own in tiers_after(changes).items()}
    return cast._replace(tiers={**cast.tiers, **labels}, pinned=cast.pinned.union(labels))


def _without_traits(person: Person) -> Person:
    return person._replace(traits=()) if person.traits else person


def _readers(study: Study, scenario: Scenario, handed: Iterable[tuple[str, str]]) -> frozenset[str]:
    """The agents whose views should hold conversations and the whole channel. Under rules 1, none did."""
    return frozenset(_agents_on(scenario, handed, ModelTier | OwnTier) if study.rules > 1 else ())


def agents_on(study: Study, market: Market, kind: type) -> list[str]:
    """Those for whom a tier of this kind may decide: from the start, through a router, or after a shock or a fork."""
    tiers, changes = cast_of(study, market).tiers, _changes(study, market)
    handed = [*tiers.items(), *(pair for change in changes for pair in change.assign.items())]
    return _agents_on(study.scenarios[market.scenario], handed, kind)


def _agents_on(scenario: Scenario, handed: Iterable[tuple[str, str]], kind: Any) -> list[str]:
    tiers = {
        name
        for name, tier in scenario.tiers.items()
        if any(isinstance(one, kind) for _, one in with_members({name: tier}))
    }
    tiers |= {old for old, new in swaps_in(scenario.market) if new in tiers}
    return list(dict.fromkeys(name for name, tier in handed if tier in tiers))


def close(setup: Setup, scenario: Scenario, changes: Sequence[Change] = ()) -> Observer:
    """Finish the log of a market that has been played."""
    policies = {name: policy_of(tier) for name, tier in scenario.tiers.items()}
    for own in tiers_after(changes).values():
        policies[tier_label(own)] = tier_label(list(dict.fromkeys(policies[name] for name in own)))
    setup.observer.closed(_labelled(setup.cast, changes), policies, setup.mechanism.outcome())
    return setup.observer


async def play(
    study: Study, market: Market, models: ModelPolicies | None = None, recorded: RecordedPolicies | None = None
) -> Observer:
    """Run one market to its close, and return its log."""
    return await play_out(study, market, set_up(study, market, models, recorded))


async def play_out(study: Study, market: Market, setup: Setup) -> Observer:
    """Run a market that has been set up."""
    from marketsim.engine.forked import ForkedWorld, digest_of  # Mesa takes seconds to import
    from marketsim.engine.world import World

    changes, fork = _changes(study, market), study.fork
    await (ForkedWorld(*setup, changes) if any(one.at.turn for one in changes) else World(*setup)).play()
    if fork and changes == fork.earlier and digest_of(setup.observer.rows["events"]) != fork.parent.digest:
        raise InputError(
            f"market {fork.parent.market} of {fork.parent.folder} no longer plays as it did. Use the version of "
            "marketsim, and of the mechanism, with which the fork began."
        )
    return close(setup, study.scenarios[market.scenario], changes)


def play_batch(study: Study, markets: Sequence[Market]) -> dict[str, pl.DataFrame]:
    """The tables of some markets that call no model. This is what a worker runs."""

    async def play_all() -> list[Observer]:
        if study.policies:  # these may decide later, and then the markets should wait together
            return await asyncio.gather(*(play(study, market) for market in markets))
        return [await play(study, market) for market in markets]

    with rare_collections(_COLLECT_EVERY):
        return frames(run_to_end(play_all()))


class _Policies(NamedTuple):
    """Makes the policies of one market."""

    study: Study
    scenario: Scenario
    models: ModelPolicies | None
    recorded: RecordedPolicies | None

    def of(self, name: str, tier: Tier, seat: Seat) -> Policy:
        mechanism = self.study.mechanism(self.scenario)
        if isinstance(tier, ScriptedTier):
            assert mechanism.script, "checked when the study was loaded"
            return mechanism.script(tier, seat)
        if isinstance(tier, RouterTier):
            return Router(tier, self._members(name, tier, seat))
        if isinstance(tier, OwnTier):
            return self._own(name, tier, seat)
        if isinstance(tier, ModelTier):
            assert self.models is not None, "a study with a model tier is played through a gateway"
            return self.models(self.scenario, name, tier, seat)
        assert mechanism.equilibrium, "checked when the study was loaded"
        return mechanism.equilibrium(seat)

    def _members(self, name: str, tier: RouterTier | CustomTier, seat: Seat) -> dict[str, Policy]:
        return {own: self.of(member_name(name, tier, own), member, seat) for own, member in tier.members.items()}

    def _own(self, name: str, tier: OwnTier, seat: Seat) -> Policy:
        study, members = self.study, self._members(name, tier, seat) if isinstance(tier, CustomTier) else {}
        workspace = Workspace(seat, lambda: Briefing(seat, prompts_of(study, self.scenario), study.rules), members)
        if isinstance(tier, McpTier) or tier.recorded:
            if self.recorded is None:
                raise InputError(f"tier '{name}' needs a journal and a cap, which only marketsim.run has.")
            return self.recorded(name, tier, workspace)
        if tier.name not in study.policies:
            raise InputError(f"tier '{name}' is a policy that is not recorded, and its code is not here.")
        return UnrecordedPolicy(name, made(name, study.policies[tier.name], seat, tier.parameters), workspace)


@contextmanager
def rare_collections(every: int) -> Iterator[None]:
    """Collect garbage only after this many new objects. Markets make few cycles, and looking for them is slow."""
    usual = gc.get_threshold()
    if usual[0] < every:  # else another thread has raised it, and will put it back
        gc.set_threshold(every, *usual[1:])
    try:
        yield
    finally:
        if usual[0] < every:
            gc.set_threshold(*usual)
