"""What marketsim knows of each mechanism, and how it finds one by name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cache
from pkgutil import resolve_name
from typing import Any, NamedTuple

from marketsim.core.errors import InputError, suggest
from marketsim.core.outcomes import OUTCOMES
from marketsim.core.policy import Policy, Seat


class Measure(NamedTuple):
    """A mechanism's own measure. It joins `results.measures()`, the summary and the report."""

    label: str
    unit: str  # "dollars", "share" (of 1) or "count"
    per_market: Callable[[Any], Any]  # from the results, a Polars frame of `market` and `value`; no row means 0


class MechanismAnalysis(NamedTuple):
    """What a mechanism adds to the analysis of a run. Each function takes the results first."""

    benchmark: Callable[[Any], Any] | None = None  # its rows of `results.benchmark()`
    sections: Sequence[Any] = ()  # of the summary and the report: present/section.py
    plots: Sequence[Callable[..., Any]] = ()  # become methods of `results.plot`
    observations: Any = None  # what `compare` tests in place of markets: analysis/compare/observations.py
    evidence: Callable[..., Any] | None = None  # reads the decisions that twins are fitted to: analysis/evidence.py


@dataclass(frozen=True)
class MechanismSpec:
    """All that code outside a mechanism may ask about it."""

    name: str  # the value of `market.mechanism`
    rules: Any  # a class that meets the protocol in core/mechanism.py
    _: KW_ONLY
    script: Callable[[Any, Seat], Policy] | None = None  # makes a scripted tier's policy from its numbers and a seat
    equilibrium: Callable[[Seat], Policy] | None = None  # makes an equilibrium tier's
    measures: Mapping[str, Measure] = field(default_factory=dict)
    trades: bool = True  # false where agents only answer questions, so that surplus means nothing
    pairwise: bool = False  # whether each market is one negotiation between a seller and a buyer
    unit_prices: bool = True  # false where a price pays for a chosen quantity, so that no limit is a single amount
    wants_only: bool = False  # true where a buyer can ask only for their wants, so that no allowance can be spent
    surplus_note: str = ""  # a caveat to show beside surplus and efficiency
    # A function, so that checking an experiment's settings need not import Polars.
    analysis: Callable[[], MechanismAnalysis] = MechanismAnalysis


_installed: dict[str, str] = {}  # "module:attribute", imported on first use
_registered: dict[str, MechanismSpec] = {}


def register(spec: MechanismSpec) -> None:
    """Let experiments select this mechanism by its name. Registering a name again replaces the earlier spec."""
    if not isinstance(spec, MechanismSpec):
        raise InputError(f"register takes a MechanismSpec, not {spec!r}.")
    if not spec.name.isidentifier():
        raise InputError(f"a mechanism's name may have letters, digits and _ only, unlike '{spec.name}'.")
    if spec.name in _installed:
        raise InputError(f"marketsim already has a mechanism named '{spec.name}'. Choose another name.")
    for name, measure in spec.measures.items():
        if name in OUTCOMES:
            raise InputError(f"marketsim already has a measure named '{name}'. Choose another name.")
        if not isinstance(measure, Measure) or measure.unit not in ("dollars", "share", "count"):
            raise InputError(f"measures['{name}']: expected a Measure whose unit is dollars, share or count.")
    check_rules(spec.rules)
    _registered[spec.name] = spec


def register_installed(name: str, location: str) -> None:
    """Register the spec at "module:attribute" without importing it yet."""
    _installed[name] = location


def is_installed(name: str) -> bool:
    """Whether a mechanism comes with a package, so that any process can import it."""
    return name in _installed


def mechanism_names() -> list[str]:
    """Every name that an experiment can select, those of installed plug-ins included."""
    for name, location in _entry_points().items():
        _installed.setdefault(name, location)
    return [*_installed, *_registered]


@cache
def _entry_points() -> dict[str, str]:
    from importlib.metadata import entry_points  # slow, and not needed for a built-in name

    return {entry.name: entry.value for entry in entry_points(group="marketsim.mechanisms")}


def mechanism_named(name: str) -> MechanismSpec:
    """The spec with this name. The name itself is never imported."""
    if name not in _installed and name not in mechanism_names():
        raise InputError(f"unknown mechanism '{name}'. {suggest(name, mechanism_names())}")
    spec: MechanismSpec = _registered.get(name) or resolve_name(_installed[name])
    return spec


def spec_or_default(name: str) -> MechanismSpec:
    """The spec with this name, or that of an ordinary open market if its code is not here."""
    return mechanism_named(name) if name in _installed or name in mechanism_names() else MechanismSpec(name, None)


def spec_of_class(rules: Any) -> MechanismSpec:
    """The spec of a class passed as `mechanism=`. If it keeps a known mechanism's schema, it has that one's scripts."""
    check_rules(rules)
    like = spec_or_default(rules.schema.mechanism)
    name = f"{rules.__module__}.{rules.__qualname__}"
    return MechanismSpec(name, rules, script=like.script, equilibrium=like.equilibrium, wants_only=like.wants_only)


def check_rules(rules: Any) -> None:
    """Raise InputError unless this is a class that meets the `Mechanism` protocol."""
    needs = ("schema", "movers", "view", "act", "end_round", "outcome")
    if lacking := [name for name in needs if not hasattr(rules, name)]:
        hint = ' Name a built-in one with overrides={"market.mechanism": ...}.' if isinstance(rules, str) else ""
        raise InputError(f"mechanism: {rules!r} has no {', '.join(lacking)}.{hint}")
    if not isinstance(rules, type):
        raise InputError(f"mechanism: pass the class {type(rules).__name__}, since each market makes its own.")
