"""What is checked, and what may change, when a run goes on."""

import json
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from typing import Any

from marketsim.core.errors import InputError
from marketsim.llm.journal import REPLY_COLUMNS, Journal, refuse_if_log_is_lost, reply_of
from marketsim.llm.prices import tariff_of, usd
from marketsim.people.markets import markets_of
from marketsim.spec.model_tier import ModelTier
from marketsim.spec.study import Study
from marketsim.spec.tiers import thaw_tier, with_members
from marketsim.store.accounts import spending
from marketsim.store.folder import RunFolder

Overridden = dict[str, dict[str, Any]]  # by tier and model: what the experiment said of each setting changed since

_PAID = f"""
SELECT id, market, tier, requested_model, request_bytes, {REPLY_COLUMNS} FROM sends
WHERE status IS NOT NULL AND source IS NOT 'reuse' AND stated_nanos IS NULL AND http_status IS NULL
"""
_FIRST = "coalesce(first_nanos, reply_nanos, cost_nanos)"
_REPRICE = f"""
UPDATE sends SET first_nanos = {_FIRST}, cost_nanos = iif(source IS NULL, max({_FIRST}, ?1), 0),
    reply_nanos = iif(source IS NULL, NULL, max({_FIRST}, ?1))
WHERE id = ?2
"""


def refuse_if_calls_are_lost(folder: RunFolder) -> None:
    """Raise InputError if the journal no longer holds every call of the run, which the cap could then not count."""
    manifest = folder.manifest()
    if "max_cost_usd" not in manifest or manifest.get("replayed"):
        return
    cure = "Its calls would be paid for again, beyond the cap. Restore it, or run the experiment into another --out."
    if not folder.journal.exists() or not folder.journal.stat().st_size:
        raise InputError(f"{folder.journal} is missing. {cure}")
    refuse_if_log_is_lost(folder.journal)
    recorded, held = manifest.get("spending") or {"models": []}, spending(folder.journal)
    if sum(one["calls"] for one in held["models"]) < sum(one["calls"] for one in recorded["models"]):
        raise InputError(f"{folder.journal} has fewer replies than the run has had. {cure}")


def latest_settings(study: Study, folder: RunFolder, say: Callable[[str], None]) -> tuple[Study, Overridden]:
    """The study with the latest value of each setting that is no part of its identity, and the record of those.

    A value from `run DIR --set` outlasts the command that began the run, until that command itself gives a new one.
    """
    before = {key: tier for own in _by_scenario(folder) for key, tier in own.items()}
    overridden = folder.manifest().get("overridden", {})
    still: Overridden = defaultdict(dict)

    def latest(name: str, tier: ModelTier) -> ModelTier:
        key, now = f"{name}: {tier.model}", tier.model_dump(mode="json")
        was = before[name, tier.model].model_dump(mode="json")
        stated = overridden.get(key, {})
        if study.from_folder:
            changed = {setting: was[setting] for setting in ModelTier.OPERATIONAL if now[setting] != was[setting]}
            still[key] = changed | stated
            return tier
        kept = {setting: value for setting, value in stated.items() if now.get(setting) == value != was.get(setting)}
        for setting in kept.keys() - still[key].keys():
            say(f"tiers.{name}.{setting} stays {json.dumps(was[setting])}, as it was set on resuming {folder.path}.")
        still[key] = kept
        return ModelTier.model_validate(
            now | {setting: was[setting] for setting in kept.keys() & ModelTier.OPERATIONAL}
        )

    return study.with_models(latest), {key: stated for key, stated in still.items() if stated}


def reprice(study: Study, folder: RunFolder, say: Callable[[str], None]) -> None:
    """Count earlier calls at a corrected price, but at no less than at first: a lower price may only be a later one."""
    changed = {
        (index, name, tier.model): (tier, tariff_of(tier))
        for index, (scenario, before) in enumerate(zip(study.scenarios, _by_scenario(folder), strict=True))
        for name, tier in with_members(scenario.tiers)
        if isinstance(tier, ModelTier) and tier.price != before[name, tier.model].price
    }
    if not changed or not folder.journal.exists():
        return
    scenarios = {number: market.scenario for number, market in enumerate(markets_of(study), 1)}
    with closing(Journal(folder.journal)) as journal:
        [(spent,)] = journal.query("SELECT total(cost_nanos) FROM sends")
        for row, market, name, model, size, *columns in journal.query(_PAID):
            if (key := (scenarios.get(market, -1), name, model)) in changed:
                (tier, tariff), reply = changed[key], reply_of(columns)
                worst = tariff.worst_case(size, tier.max_tokens)
                journal.query(_REPRICE, tariff.cost(reply.usage, reply.service_tier) if reply.usage else worst, row)
        [(corrected,)] = journal.query("SELECT total(cost_nanos) FROM sends")
    if corrected != spent:
        say(f"At the new price, the calls so far cost {usd(corrected)}, not {usd(spent)}. The cap counts that.")


def _by_scenario(folder: RunFolder) -> list[dict[tuple[str, str], ModelTier]]:
    """Each scenario's model tiers as the folder has them, by name and model."""
    scenarios = folder.frozen()["scenarios"]
    tiers = (with_members({name: thaw_tier(tier) for name, tier in one["tiers"].items()}) for one in scenarios)
    return [{(name, tier.model): tier for name, tier in own if isinstance(tier, ModelTier)} for own in tiers]
