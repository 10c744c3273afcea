"""The kinds of tier, and how a name, a path or a table becomes one."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

from pydantic import Field, field_serializer, field_validator

from marketsim.core.errors import suggest
from marketsim.spec.fields import Dollars, Section
from marketsim.spec.layers import Given, Sources, Table, bad, merged, plain, validated, wrap
from marketsim.spec.model_tier import ModelTier
from marketsim.spec.scripted_tier import ScriptedTier

VENDORS = ("anthropic", "openai")
MEMORY_KEYS = ("memory", "memory_tokens")  # any tier takes them, so that one sweep serves models and scripts


class EquilibriumTier(Section):
    """Plays the equilibrium of a mechanism that has one."""

    policy: Literal["equilibrium"] = "equilibrium"
    description: str = ""


class CustomTier(Section):
    """A policy passed in from Python. A run folder records only its name."""

    policy: Literal["custom"] = "custom"
    name: str


class RouterTier(Section):
    """Sends a turn to `strong` when the largest price at stake passes the threshold, and otherwise to `weak`."""

    policy: Literal["router"] = "router"
    description: str = ""
    threshold: Dollars
    strong: str
    weak: str
    members: dict[str, Any] = Field(default_factory=dict)  # those two tiers, by name; filled in on loading

    @field_validator("members")
    @classmethod
    def _thaw(cls, members: dict[str, Any]) -> dict[str, Any]:
        return {name: tier if isinstance(tier, Section) else thaw_tier(tier) for name, tier in members.items()}

    @field_serializer("members")
    def _freeze(self, members: dict[str, Any]) -> dict[str, Any]:
        return {name: tier.model_dump(mode="json") for name, tier in members.items()}


Tier = ScriptedTier | ModelTier | EquilibriumTier | RouterTier | CustomTier

_POLICIES: Mapping[str, type[Tier]] = {
    "scripted": ScriptedTier,
    "equilibrium": EquilibriumTier,
    "router": RouterTier,
    "custom": CustomTier,
}


def policy_of(tier: Tier) -> str:
    """The kind of policy that plays a tier: "scripted", "model", "equilibrium", "router" or "custom"."""
    return "model" if isinstance(tier, ModelTier) else tier.policy


def with_members(tiers: Mapping[str, Tier]) -> Iterator[tuple[str, Tier]]:
    """Each named tier, and each tier that a router among them uses."""
    for name, tier in tiers.items():
        yield name, tier
        if isinstance(tier, RouterTier):
            yield from tier.members.items()


def thaw_tier(settings: Mapping[str, Any]) -> Tier:
    """A tier from its frozen settings."""
    kind = ModelTier if "provider" in settings else _POLICIES[settings["policy"]]
    return kind.model_validate({"memory": "none", **settings} if kind is ModelTier else settings)  # format 1 had none


def load_tier(reference: str, source: str = "--tier") -> Tier:
    """The tier that a shipped name, a path or `vendor:MODEL` stands for."""
    return resolve_tiers({"tier": {"use": Given(reference, source)}}, Sources())["tier"]


def resolve_tiers(tables: Table, sources: Sources) -> dict[str, Tier]:
    """The tiers of an experiment's [tiers] table, in order."""
    expanded = {name: _expanded(table, f"tiers.{name}", sources) for name, table in tables.items()}
    tiers = {name: _tier(table, f"tiers.{name}", sources) for name, table in expanded.items()}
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
        vendor, colon, model = use.value.partition(":")
        if colon and len(vendor) > 1 and not use.value.endswith(".toml"):  # not a Windows drive
            if vendor not in VENDORS:
                raise bad(use, key, f"unknown provider '{vendor}'. {suggest(vendor, VENDORS)}")
            rest = {name: value for name, value in table.items() if name != "use"}
            return merged(wrap({"provider": vendor, "model": model}, use.source), rest)
    return sources.used("tier", table, key)


def _tier(table: Table, key: str, sources: Sources) -> Tier:
    if "provider" in table or "model" in table:
        former = wrap({"memory": "none"}, "") if sources.earlier and sources.earlier.rules == 1 else {}
        tier = validated(ModelTier, former | table, key)
        if tier.provider == "anthropic" and tier.temperature is not None and sources.earlier is None:
            raise bad(table["temperature"], f"{key}.temperature", "Anthropic's API has no temperature. Remove it.")
        return tier
    policy = str(plain(table.get("policy", Given("scripted", ""))))
    choices = [kind for kind in _POLICIES if kind != "custom"]  # that one is made only for a policy from Python
    if policy not in choices and (policy != "custom" or table["policy"].source != "--tier"):
        raise bad(table["policy"], f"{key}.policy", f"unknown policy '{policy}'. {suggest(policy, choices)}")
    if "members" in table:
        raise bad(table["members"], f"{key}.members", "unknown key. A router names its tiers in 'strong' and 'weak'.")
    return validated(_POLICIES[policy], {name: table[name] for name in table if name not in MEMORY_KEYS}, key)


def _routed(router: RouterTier, table: Table, key: str, tiers: Mapping[str, Tier], sources: Sources) -> RouterTier:
    """The router with its members: tiers of the experiment, or else any tier that `use` could name."""
    members = {}
    for side, name in (("strong", router.strong), ("weak", router.weak)):
        member = tiers.get(name)
        if member is None or isinstance(member, RouterTier):
            member = _tier(_expanded({"use": table[side]}, f"{key}.{side}", sources), f"{key}.{side}", sources)
        if isinstance(member, RouterTier):
            raise bad(table[side], f"{key}.{side}", "a router cannot send turns to another router.")
        members[name] = member
    return router.model_copy(update={"members": members})
