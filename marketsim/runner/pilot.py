"""How each model behaved in an earlier run, against the scripted stand-ins in the same markets."""

import os
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from marketsim.analysis.run import RunAnalysis
from marketsim.core.errors import InputError
from marketsim.llm.calls import Usage
from marketsim.llm.journal import REPLY_COLUMNS, reading, reply_of
from marketsim.llm.prices import tariff_of
from marketsim.people.markets import markets_of
from marketsim.runner.estimate import Case
from marketsim.runner.rehearsal import Tally, rehearse
from marketsim.spec.model_tier import ModelTier
from marketsim.spec.tiers import with_members
from marketsim.store.folder import RunFolder

_MOST_REPLICATES = 4
_CALLS = f"""
SELECT market, agent, request_bytes, {REPLY_COLUMNS} FROM sends
WHERE purpose GLOB 'turn*' AND input_tokens IS NOT NULL AND tier = ? AND requested_model = ? AND market <= ?
"""


class Pilot:
    """Called with a tier, it gives what was measured of that model at that effort, if anything was."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        folder, self._cases = RunFolder(path), {}
        study, whole = folder.study(), RunAnalysis(path).markets["replicate"].to_list()
        if not folder.journal.exists():
            raise InputError(f"--pilot: {folder.path} has no journal.sqlite, and so no calls to measure.")
        replicates = next((n for n in range(_MOST_REPLICATES) if n + 1 not in whole), _MOST_REPLICATES)
        if not replicates:
            raise InputError(f"--pilot: {folder.path} has no whole replicate yet. Resume it first.")
        last = replicates * folder.manifest()["markets"] // study.replicates
        by_model: dict[tuple[str, str | None], list[tuple[str, ModelTier, Tally]]] = defaultdict(list)
        for (name, tier), tally in rehearse(study, replicates).items():
            by_model[tier.model, tier.effort].append((name, tier, tally))
        for key, tiers in by_model.items():
            scenarios = {
                at
                for at, one in enumerate(study.scenarios)
                for name, tier, _ in tiers
                if (name, tier) in with_members(one.tiers)
            }
            markets = {market.id for market in markets_of(study) if market.scenario in scenarios}
            with reading(folder.journal) as db:
                names = {name for name, *_ in tiers}
                rows = [row for name in names for row in db.execute(_CALLS, (name, key[0], last)) if row[0] in markets]
            if rows:
                self._cases[key] = _measured(rows, tiers[0][1], [tally for *_, tally in tiers])

    def __call__(self, tier: ModelTier) -> Case | None:
        return self._cases.get((tier.model, tier.effort))


def _measured(rows: Sequence[Any], tier: ModelTier, tallies: Sequence[Tally]) -> Case:
    replies = [reply_of(row[3:]) for row in rows]
    total = Usage(*map(sum, zip(*(reply.usage or () for reply in replies), strict=True)))
    prefix, rest = Tally(sizes=[size for tally in tallies for size in tally.sizes]).mean_sizes()
    history = sum(tally.history for tally in tallies) / sum(len(tally.sizes) for tally in tallies)
    calls, size, agents = len(rows), sum(row[2] for row in rows), len({row[:2] for row in rows})
    bytes_per_token = size / total.input_tokens
    stated = [
        (reply.stated_nanos, tariff_of(tier).cost(reply.usage))
        for reply in replies
        if reply.stated_nanos and reply.usage
    ]
    busyness = calls / sum(tally.calls for tally in tallies)
    wordiness = max(size / calls - prefix + history, 0) / (rest + history * busyness)
    prefix += history * (busyness * wordiness - 1)
    listed = sum(price for _, price in stated)
    return Case(
        busyness=busyness,
        bytes_per_token=bytes_per_token,
        wordiness=wordiness,
        output_tokens=total.output_tokens / calls,
        cached=min(1.0, total.cached_tokens * bytes_per_token / prefix / max(calls - agents, 1)),
        cache_minimum=0,
        writes=total.cache_write_tokens > 0,
        markup=sum(cost for cost, _ in stated) / listed if listed else 1.0,
    )
