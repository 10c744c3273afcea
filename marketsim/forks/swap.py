"""A request to swap people's tiers one at a time: a fork at the opening, with one change for each person."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from marketsim.analysis.run import RunAnalysis
from marketsim.core.errors import InputError
from marketsim.core.limits import MAX_SWAPS
from marketsim.forks.parent import ParentMarket, Request
from marketsim.spec.fork import Change


def swap_request(
    path: str | os.PathLike[str],
    market: int,
    people: str | Sequence[str] = (),
    *,
    tier: str | None = None,
    everyone: bool | None = None,
    out: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    replicates: int | None = None,
) -> Request:
    """The fork that `Results.swap_tiers` describes. Nothing is written, and no call is made."""
    parent = ParentMarket(path, market, overrides)
    if not (spec := parent.study.mechanism(parent.scenario)).trades:
        raise InputError(f"{spec.name} makes no deals, so a swap of tiers has no surplus to change.")
    named = [parent.person("--person", name) for name in dict.fromkeys([people] if isinstance(people, str) else people)]
    had = {name: tiers[-1] for name, tiers in parent.tiers.items()}
    if tier is None:
        others = _other_tiers(list(parent.scenario.tiers))
    else:
        others = dict.fromkeys(had.values(), parent.tier("--tier", tier))
    swaps = {name: others[had[name]] for name in named or had if others[had[name]] != had[name]}
    if not swaps:
        raise InputError(f"--tier: {'they have' if named else 'everyone has'} {tier} already. Choose another tier.")
    if len(swaps) > MAX_SWAPS:
        raise InputError(
            f"at most {MAX_SWAPS:,} people can be swapped in turn, not {len(swaps):,}. Name some with --person."
        )
    parent.notes += [f"{name} already has {tier}, and is left out." for name in named if name not in swaps]
    parent.play(0)
    changes = [Change(assign={name: new}, swapped=name) for name, new in swaps.items()]
    if not named if everyone is None else everyone:
        for new in dict.fromkeys(one for name in swaps for one in (had[name], swaps[name])):
            changes.append(Change(assign={name: new for name, old in had.items() if old != new}))
    return parent.request(changes, out, replicates, swap=True, gaps=_gaps(parent))


def _other_tiers(tiers: Sequence[str]) -> dict[str, str]:
    if len(tiers) != 2:
        raise InputError(
            f"give --tier, the one to swap to: one of the run's ({', '.join(tiers)}), a shipped name, a path, "
            "anthropic:MODEL or openai:MODEL."
        )
    return dict(zip(tiers, reversed(tiers), strict=True))


def _gaps(parent: ParentMarket) -> list[dict[str, Any]]:
    """The whole run's causal estimates of the gap between neighbours, which the swap keeps so that it stands alone."""
    if parent.study.fork or parent.study.mechanism(parent.scenario).pairwise:
        return []
    run = RunAnalysis(parent.folder.path)
    if run.markets.is_empty():
        return []
    gaps = run.effects().filter("causal", effect="person_surplus").drop_nulls("estimate")
    return gaps.select("tier", "other", "estimate", "low", "high").to_dicts()
