"""A study's recorded tiers: a user's policies with `recorded = True`, and seats over MCP."""

import asyncio
import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cache, partial
from hashlib import sha256
from pathlib import Path
from typing import Any

from marketsim.core.errors import InputError
from marketsim.llm.decisions import PolicySource
from marketsim.llm.reading import Asker
from marketsim.mcp_seats.seat import ClientAgent
from marketsim.mcp_seats.seating import Seating, check_extra
from marketsim.mcp_seats.tokens import RunSecrets
from marketsim.people.markets import Market, origin_of
from marketsim.policies.own import CodeAgent, concurrency_of, made
from marketsim.policies.recorded import Agent, RecordedPolicy, Recording, give_the_code
from marketsim.policies.wrapping import Workspace
from marketsim.runner.models import recorded_tiers
from marketsim.runner.play import agents_on
from marketsim.runner.reuse import seat_of
from marketsim.spec.model_tier import ModelTier
from marketsim.spec.study import Study
from marketsim.spec.tiers import CustomTier, McpTier, OwnTier, Tier, source_of


def check_recorded(study: Study, needed: Collection[str] | None = None) -> None:
    """Raise InputError unless each recorded tier, or each with a label that is `needed`, can make new decisions."""
    forking = study.fork is not None and not study.from_folder
    served = [tier for _, tier in recorded_tiers(study) if isinstance(tier, McpTier)]
    if len({tier.port for tier in served} - {None}) > 1:
        raise InputError("A run serves all its MCP seats on one port, and its tiers name several.")
    if served:
        check_extra()
    for name, tier in recorded_tiers(study):
        if isinstance(tier, CustomTier) and tier.name in study.policies:
            concurrency_of(name, study.policies[tier.name])
        elif isinstance(tier, CustomTier) and (needed is None or tier.name in needed):
            raise InputError(
                f"Tier '{name}' has decisions to make that are not recorded. {give_the_code(name, tier.name, forking)}"
            )


@contextmanager
def seating_for(
    study: Study, markets: Sequence[Market], saved: Collection[int], folder: Path, announce: Callable[[str], None]
) -> Iterator[Seating | None]:
    """Take the port, and say how to connect, if any seat over MCP has yet to be played."""
    tiers = [tier for _, tier in recorded_tiers(study) if isinstance(tier, McpTier)]
    seats = [
        (_about(study, market), agent) for market in markets if tiers for agent in agents_on(study, market, McpTier)
    ]
    if all(about["market"] in saved for about, _ in seats):
        yield None
        return
    port = next((tier.port for tier in tiers if tier.port), None)
    with closing(Seating(RunSecrets(folder, study.fingerprint()), port, seats, saved)) as seating:
        announce(seating.instructions())
        yield seating


def _about(study: Study, market: Market) -> dict[str, Any]:
    scenario = study.scenarios[market.scenario]
    return {"market": market.id, "arm": scenario.arm, "replicate": market.replicate, "point": scenario.point}


class RecordedTiers:
    """Makes their policies. A tier whose code the study lacks, or with no `seating`, plays only from the record."""

    def __init__(
        self, study: Study, seating: Seating | None = None, warn: Callable[[str], None] = lambda text: None
    ) -> None:
        self.study, self.seating, self._warn = study, seating, cache(warn)
        self._slots: dict[int, asyncio.Semaphore] = {}  # by policy, which several tiers may have
        self._prompts: dict[str, str] = {}  # a hash of each set

    def policy(self, asker: Asker, market: Market, name: str, tier: OwnTier, workspace: Workspace) -> RecordedPolicy:
        """That of one seat."""
        members = tier.members if isinstance(tier, CustomTier) else {}
        recording = Recording(
            tier=name,
            source=PolicySource(model=source_of(name, tier)),
            identity=self._identity(market, tier, members, workspace),
            place=seat_of(self.study, market),
            asks_models=any(isinstance(member, ModelTier) for member in members.values()),
        )
        return RecordedPolicy(recording, workspace, asker, self._agent(market, name, tier, workspace))

    def _agent(self, market: Market, name: str, tier: OwnTier, workspace: Workspace) -> Agent | None:
        if isinstance(tier, McpTier):
            if self.seating is None:
                return None
            return ClientAgent(self.seating.seat(market.id, workspace.seat.person.name), workspace, name, tier.timeout)
        if (given := self.study.policies.get(tier.name)) is None:
            return None
        slots = self._slots.setdefault(id(given), asyncio.Semaphore(concurrency_of(name, given)))
        lost = partial(
            self._warn,
            f"The policy of tier '{name}' is deciding after turns that came from the record, and it has no "
            "remember(view, decision). If it keeps a memory, that lacks those turns. If not, an empty one ends this.",
        )
        return CodeAgent(name, partial(made, name, given, workspace.seat, tier.parameters), workspace, slots, lost)

    def _identity(self, market: Market, tier: OwnTier, members: Mapping[str, Tier], workspace: Workspace) -> str:
        """A policy can read its prompts and its person's style, though no view holds them."""
        scenario, style = self.study.scenarios[market.scenario], workspace.seat.style
        if scenario.prompts not in self._prompts:
            templates = json.dumps(self.study.prompts(scenario), sort_keys=True)
            self._prompts[scenario.prompts] = sha256(templates.encode()).hexdigest()[:32]
        unread = {*ModelTier.OPERATIONAL, "base_url", "fit"}
        identity = {
            "parameters": tier.parameters if isinstance(tier, CustomTier) else {},
            "wraps": {name: member.model_dump(mode="json", exclude=unread) for name, member in members.items()},
            "prompts": self._prompts[scenario.prompts],
            "style": [style.brief, style.firmness, style.voice],
            # Nothing makes a client catch up on turns that it was spared, so it plays each sweep point in full.
            "point": origin_of(self.study, market)[0].swept if isinstance(tier, McpTier) else {},
        }
        return json.dumps(identity, sort_keys=True)
