"""What `--set` and `--tier` lay over an experiment, and the settings that would have no effect."""

import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

from marketsim.core.errors import InputError, suggest
from marketsim.core.text import listed
from marketsim.spec.layers import Table, bad, flattened, merged, nested, validated, wrap
from marketsim.spec.market import ONLY_CONTINUOUS
from marketsim.spec.model_tier import ModelTier
from marketsim.spec.scenario import DEFAULT_TIER, SCENARIO_KEYS, laid_over, whole_tiers_first
from marketsim.spec.study import Scenario, Study
from marketsim.spec.sweep import Choice
from marketsim.spec.tiers import MEMORY_KEYS, McpTier, OwnTier, RouterTier, Tier, with_members

_LIST_PART = re.compile(r""""(?:\\.|[^"\\])*"|'[^']*'|([^\s,\[\]{}"'][^,\[\]{}"']*)""")


def parse_assignment(flag: str, text: str) -> tuple[str, str]:
    """The two sides of a KEY=VALUE argument."""
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"{flag} {text}: expected {'KEY=VALUE' if flag == '--set' else 'NAME=TIER'}.")
    return key.strip(), value.strip()


def parse_value(text: str) -> Any:
    """A TOML value, or else the text itself. A list's words may be bare too, since a shell strips their quotes."""
    for spelling in (text, _as_toml(text)):
        try:
            return tomllib.loads(f"value = {spelling}")["value"]
        except tomllib.TOMLDecodeError:
            continue
    return text


def _as_toml(text: str) -> str:
    if re.fullmatch(r"\.\d+|True|False", text):
        return text.lower().replace(".", "0.")
    if not text.startswith("["):
        return text

    def quoted(part: re.Match[str]) -> str:
        word = (part[1] or "").strip()
        return part[0] if not word else f"'{word}'" if parse_value(word) == word else _as_toml(word)

    return _LIST_PART.sub(quoted, text)


def with_tier(table: Table, name: str, tier: Any) -> Table:
    """The experiment after `--tier NAME=TIER`. From Python, the tier may be a table."""
    known = table.get("tiers") or {DEFAULT_TIER: None}
    if not isinstance(known, dict) or name not in known:
        choices = known if isinstance(known, dict) else ()
        adding = f"To add a tier, use --set tiers.{name}=TIER."
        raise InputError(f"--tier: the experiment has no tier '{name}'. {suggest(name, choices)} {adding}")
    return laid_over(table, {"tiers": {name: wrap(tier, "--tier")}})


def with_overrides(table: Table, overrides: Mapping[str, Any]) -> Table:
    """The experiment after each `--set KEY=VALUE`. An empty table empties what was there."""
    emptied = [_layer(key, value) for key, value in overrides.items() if isinstance(value, Mapping) and not value]
    layers = [_layer(key, value) for key, value in overrides.items()]
    return reduce(laid_over, whole_tiers_first(layers), reduce(_emptied, emptied, table))


def _layer(key: str, value: Any) -> Table:
    head, _, rest = key.partition(".")
    node = wrap(value, "--set")
    setting = rest.strip("\"'")
    if head == "sweep" and setting.partition(".")[0] in SCENARIO_KEYS:
        return {head: {setting: node}}
    return nested(key, node)


def _emptied(table: Table, path: Table) -> Table:
    if not path:
        return {}
    ((name, rest),) = path.items()
    return table | {name: _emptied(table[name], rest)} if isinstance(table.get(name), dict) else table


def check_overrides_count(base: Table, arms: Mapping[str, Table], points: Sequence[Sequence[Choice]]) -> None:
    """Refuse an override that the sweep or every arm would override in turn."""
    for key, given in flattened(base).items():
        if given.source not in ("--set", "--tier"):
            continue
        shown = key.removesuffix(".use")
        if all(any(_replaces(choice.layer, key) for choice in point) for point in points):
            raise bad(given, shown, f"the experiment sweeps this. Set its values with --set 'sweep.{shown}=[...]'.")
        if all(_replaces(arm, key) for arm in arms.values()):
            raise bad(given, shown, f"every arm sets this. Change one with --set arms.{next(iter(arms))}.{shown}=...")


def _replaces(layer: Table, key: str) -> bool:
    """Whether a layer sets a key, or names a whole other tier in place of the one that has it."""
    keys = flattened(laid_over({}, layer))
    return key in keys or (key.startswith("tiers.") and ".".join([*key.split(".")[:2], "use"]) in keys)


_WORDING = ("market.conduct", "market.channel", "market.channel_tokens")


def idle_settings(base: Table, points: Sequence[Sequence[Choice]], scenarios: Sequence[Scenario]) -> Iterator[str]:
    """A note for each overridden or swept setting that no market reads: it could pass for a null result."""
    stays = dict.fromkeys(("population.arrive_within", "population.stay"), ONLY_CONTINUOUS)
    timed = {*stays, *(f"market.{key}" for one in scenarios for key in getattr(one.market, "TIMED", ()))}
    timed |= {"market.rounds"} if all(scenario.market.continuous for scenario in scenarios) else set()
    keys = [key for key, given in flattened(base).items() if given.source == "--set" or key in timed]
    keys += [key for key in flattened(base) if key.startswith(("population.groups.", "population.allowance"))]
    keys += [key for point in points for choice in point for key in flattened(choice.layer)]
    idle = [
        {f"market.{key}": why for key, why in scenario.market.idle().items()}
        | {f"population.{key}": why for key, why in scenario.population.idle().items()}
        | ({} if scenario.market.continuous else stays)
        for scenario in scenarios
    ]
    unread = [key for key in keys if key in _WORDING or (key.startswith("tiers.") and key.endswith(MEMORY_KEYS))]
    tiers = [tier for scenario in scenarios for _, tier in with_members(scenario.tiers)]
    if unread and not any(isinstance(tier, ModelTier | OwnTier) for tier in tiers):
        yield f"No tier reads a prompt, so this has no effect: {', '.join(dict.fromkeys(unread))}."
    for key in dict.fromkeys(key for key in unread if key.startswith("tiers.")):
        if any(isinstance(scenario.tiers.get(key.split(".")[1]), RouterTier) for scenario in scenarios):
            yield f"{key} has no effect: a router's members have their own memory."
    noted: set[str] = set()
    for key in dict.fromkeys(".".join(key.split(".")[:2]) for key in keys):
        if all(key in reasons for reasons in idle):
            noted.add(key)
            yield f"{key} has no effect: {idle[0][key]}."
    for scenario in (one for one in scenarios if not one.market.continuous):
        for key in sorted(timed - noted - {"market.looks_per_round"}):
            section, name = key.split(".")
            if getattr(getattr(scenario, section), name, None):
                noted.add(key)
                yield f"{key} has no effect in some markets: {ONLY_CONTINUOUS}."


def with_operational(study: Study, overrides: Mapping[str, Any]) -> Study:
    """A run's frozen study, with changes to those settings of its model tiers that are no part of its identity."""
    changes: dict[str, Table] = {}
    served = {name for one in study.scenarios for name, tier in with_members(one.tiers) if isinstance(tier, McpTier)}
    for key, value in overrides.items():
        section, name, setting = [*key.split(".", 2), "", ""][:3]
        operational = McpTier.OPERATIONAL if name in served else ModelTier.OPERATIONAL
        if section != "tiers" or setting.partition(".")[0] not in operational:
            raise InputError(
                f"{key}: a run folder's settings are frozen, and cannot be overridden. Only population.encoding can, "
                f"and {'an MCP' if name in served else 'a model'} tier's {listed(sorted(operational))}. For any other "
                "change, run the experiment into a new --out, with --reuse and this folder."
            )
        models = {tier.model for own, tier in study.model_tiers() if own == name}
        if not models and name not in served:
            raise InputError(f"{key}: the run has no model tier '{name}'. {suggest(name, dict(study.model_tiers()))}")
        if len(models) > 1 and setting.startswith(("price", "api_key_env")):
            raise InputError(f"{key}: '{name}' is several models in this run. Change the experiment, and run that.")
        changes[name] = merged(changes.get(name, {}), nested(setting, wrap(value, "--set")))

    def changed(name: str, tier: Tier) -> Tier:
        if not isinstance(tier, ModelTier | McpTier):
            return tier
        table = merged(wrap(tier.model_dump(exclude_none=True), "--set"), changes.get(name, {}))
        return validated(type(tier), table, f"tiers.{name}")

    return study.with_tiers(changed) if changes else study
