"""The kinds of tier, and how a name, a path or a table becomes one."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, JsonValue, field_serializer, field_validator

from marketsim.core.errors import InputError, suggest
from marketsim.spec import library
from marketsim.spec.fields import Dollars, Section
from marketsim.spec.given_policies import (
    VENDORS,
    check_parameters,
    installed_policy,
    is_recorded,
    label_of,
    wrapped_names,
)
from marketsim.spec.layers import Given, Sources, Table, bad, merged, plain, validated, wrap
from marketsim.spec.model_tier import ModelTier
from marketsim.spec.scripted_tier import ScriptedTier

WRAPS = " > "  # joins the names of a user's tier and of a tier that it wraps
_NO_IMPORT = "A file cannot name code to import: give a policy of your own with --tier."
MEMORY_KEYS = ("memory", "memory_tokens")  # any tier takes them, so that one sweep serves models and scripts


class EquilibriumTier(Section):
    """Plays the equilibrium of a mechanism that has one."""

    policy: Literal["equilibrium"] = "equilibrium"
    description: str = ""


class _WithMembers(Section):
    """A tier that passes turns on. It has a field `members`: other tiers by name, filled in on loading."""

    @field_validator("members", check_fields=False)
    @classmethod
    def _thaw(cls, members: dict[str, Any]) -> dict[str, Any]:
        return {name: tier if isinstance(tier, Section) else thaw_tier(tier) for name, tier in members.items()}

    @field_serializer("members", check_fields=False)
    def _freeze(self, members: dict[str, Any]) -> dict[str, Any]:
        return {name: tier.model_dump(mode="json") for name, tier in members.items()}


class CustomTier(_WithMembers):
    """A user's policy. A run folder holds its label, and none of its code."""

    policy: Literal["custom"] = "custom"
    name: str  # the label: its tier, its class and any version
    recorded: bool = False
    parameters: dict[str, JsonValue] = Field(default_factory=dict)  # keyword arguments of its class
    members: dict[str, Any] = Field(default_factory=dict)  # the tiers that it wraps


class McpTier(Section):
    """Seats that outside clients play over the Model Context Protocol."""

    OPERATIONAL: ClassVar[frozenset[str]] = frozenset({"description", "port", "timeout"})

    provider: Literal["mcp"]
    description: str = ""
    model: Annotated[str, Field(min_length=1)] = "MCP client"  # the user's name for the agent, and its version
    port: Annotated[int, Field(ge=1, le=65_535)] | None = None
    timeout: Annotated[float, Field(gt=0, le=30 * 86_400)] = 600.0  # seconds with no act, after which the run stops


class RouterTier(_WithMembers):
    """Sends a turn to `strong` when the largest price at stake passes the threshold, and otherwise to `weak`."""

    policy: Literal["router"] = "router"
    description: str = ""
    threshold: Dollars
    strong: str
    weak: str
    members: dict[str, Any] = Field(default_factory=dict)  # those two tiers


OwnTier = CustomTier | McpTier
Tier = ScriptedTier | ModelTier | EquilibriumTier | RouterTier | OwnTier

_POLICIES: Mapping[str, type[Tier]] = {
    "scripted": ScriptedTier,
    "equilibrium": EquilibriumTier,
    "router": RouterTier,
    "custom": CustomTier,
}


def policy_of(tier: Tier) -> str:
    """The kind of policy that plays a tier: "scripted", "model", "equilibrium", "router", "custom" or "mcp"."""
    return "model" if isinstance(tier, ModelTier) else "mcp" if isinstance(tier, McpTier) else tier.policy


def source_of(name: str, tier: OwnTier) -> str:
    """What the journal calls a recorded tier, where it would name a model."""
    return tier.name if isinstance(tier, CustomTier) else f"{name}: {tier.model}"


def member_name(name: str, tier: RouterTier | CustomTier, member: str) -> str:
    """What the tables call a member. A policy often replaces the tier that it wraps, and so has the same name."""
    return member if isinstance(tier, RouterTier) else f"{name}{WRAPS}{member}"


def with_members(tiers: Mapping[str, Tier]) -> Iterator[tuple[str, Tier]]:
    """Each named tier, and each tier that a router or a user's policy among them uses."""
    for name, tier in tiers.items():
        yield name, tier
        if isinstance(tier, RouterTier | CustomTier):
            yield from with_members({member_name(name, tier, own): one for own, one in tier.members.items()})


def thaw_tier(settings: Mapping[str, Any]) -> Tier:
    """A tier from its frozen settings."""
    if settings.get("provider") == "mcp":
        return McpTier.model_validate(settings)
    kind = ModelTier if "provider" in settings else _POLICIES[settings["policy"]]
    return kind.model_validate({"memory": "none", **settings} if kind is ModelTier else settings)  # format 1 had none


def load_tier(reference: str, source: str = "--tier") -> Tier:
    """The tier that a shipped name, a path or `vendor:MODEL` stands for."""
    return resolve_tiers({"tier": {"use": Given(reference, source)}}, Sources())["tier"]


def resolve_tiers(tables: Table, sources: Sources) -> dict[str, Tier]:
    """The tiers of an experiment's [tiers] table, in order."""
    expanded = {name: _expanded(table, f"tiers.{name}", sources) for name, table in tables.items()}
    tiers = {name: _tier(table, f"tiers.{name}", sources) for name, table in expanded.items()}
    tiers |= {
        name: _wrapping(tier, f"tiers.{name}", tiers, sources)
        for name, tier in tiers.items()
        if isinstance(tier, CustomTier)
    }
    return {
        name: _routed(tier, expanded[name], f"tiers.{name}", tiers, sources) if isinstance(tier, RouterTier) else tier
        for name, tier in tiers.items()
    }


def _expanded(table: Table | Given, key: str, sources: Sources) -> Table:
    """The table, laid over whatever it says to `use`."""
    if isinstance(table, Given):
        raise bad(table, key, f"expected a tier's name, a path or a table, not {table.value!r}.")
    use = table.get("use")
    if isinstance(use, Given) and isinstance(use.value, str):
        rest = {name: value for name, value in table.items() if name != "use"}
        if label := _policy_label(use, key, sources):
            own = {"policy": "custom", "name": label, "recorded": is_recorded(sources.policies[label])}
            return merged(rest, wrap(own, use.source))
        vendor, colon, model = use.value.partition(":")
        if colon and len(vendor) > 1 and not use.value.endswith(".toml"):  # not a Windows drive
            if vendor not in VENDORS:
                module = "There is no such module, either." if use.source.startswith("--") else _NO_IMPORT
                module = "It cannot name code to import." if use.source == "--assign" else module
                raise bad(use, key, f"unknown provider '{vendor}'. {suggest(vendor, VENDORS)} {module}")
            return merged(wrap({"provider": vendor, "model": model}, use.source), rest)
    return sources.used("tier", table, key)


def _policy_label(use: Given, key: str, sources: Sources) -> str | None:
    """The label of the policy that `use` names, if one was given as an argument or is installed under that name."""
    if use.value in sources.policies:
        return str(use.value)
    if not re.fullmatch(r"[\w-]{1,100}", use.value) or use.value in library.shipped("tier"):
        return None
    if (use.folder / use.value).is_file() or (policy := installed_policy(use.value)) is None:
        return None
    label = label_of(key.split(".")[1], policy)
    if sources.policies.setdefault(label, policy) is not policy:
        raise bad(use, key, f"another policy of this tier is also {label.partition(': ')[2]}. Give each a version.")
    return label


def _tier(table: Table, key: str, sources: Sources) -> Tier:
    if plain(table.get("provider", {})) == "mcp":
        return validated(McpTier, {name: table[name] for name in table if name not in MEMORY_KEYS}, key)
    if "provider" in table or "model" in table:
        former = wrap({"memory": "none"}, "") if sources.earlier and sources.earlier.rules == 1 else {}
        tier = validated(ModelTier, former | table, key)
        if tier.provider == "anthropic" and tier.temperature is not None and sources.earlier is None:
            raise bad(table["temperature"], f"{key}.temperature", "Anthropic's API has no temperature. Remove it.")
        return tier
    policy = str(plain(table.get("policy", Given("scripted", ""))))
    choices = [kind for kind in _POLICIES if kind != "custom"]  # that one is made only for a policy from Python
    if policy not in choices and (policy != "custom" or str(plain(table.get("name", {}))) not in sources.policies):
        raise bad(table["policy"], f"{key}.policy", f"unknown policy '{policy}'. {suggest(policy, choices)}")
    if "members" in table:
        raise bad(table["members"], f"{key}.members", "unknown key. A router names its tiers in 'strong' and 'weak'.")
    return validated(_POLICIES[policy], {name: table[name] for name in table if name not in MEMORY_KEYS}, key)


def _wrapping(tier: CustomTier, key: str, tiers: Mapping[str, Tier], sources: Sources) -> CustomTier:
    """A user's tier with those that it wraps: tiers of the experiment, or else any tier that `use` could name."""
    policy, members = sources.policies[tier.name], {}
    try:
        if tier.parameters:
            check_parameters(policy, tier.parameters)
    except InputError as error:
        raise InputError(f"{key}.parameters: {error}") from None
    for name in wrapped_names(policy):
        member, where = tiers.get(name), f"{key}.wraps"
        if member is None or isinstance(member, CustomTier):
            member = _tier(_expanded({"use": Given(name, "")}, where, sources), where, sources)
        if isinstance(member, RouterTier | OwnTier):
            raise InputError(f"{where}: a policy can wrap only a scripted or a model tier, which '{name}' is not.")
        members[name] = member
    return tier.model_copy(update={"members": members})


def _routed(router: RouterTier, table: Table, key: str, tiers: Mapping[str, Tier], sources: Sources) -> RouterTier:
    """The router with its members: tiers of the experiment, or else any tier that `use` could name."""
    members = {}
    for side, name in (("strong", router.strong), ("weak", router.weak)):
        member = tiers.get(name)
        if member is None or isinstance(member, RouterTier):
            member = _tier(_expanded({"use": table[side]}, f"{key}.{side}", sources), f"{key}.{side}", sources)
            member = _wrapping(member, key, tiers, sources) if isinstance(member, CustomTier) else member
        if isinstance(member, RouterTier):
            raise bad(table[side], f"{key}.{side}", "a router cannot send turns to another router.")
        members[name] = member
    return router.model_copy(update={"members": members})
