"""A discrete-event simulator of marketplaces in which AI agents buy and sell for people."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from marketsim.core.actions import Action, Decision
from marketsim.core.errors import InputError, RunStoppedError
from marketsim.core.registry import MechanismSpec, register, register_built_in

if TYPE_CHECKING:
    from marketsim.analysis.compare import compare
    from marketsim.api import load, run
    from marketsim.market_model import MarketModel
    from marketsim.policies.views import view_json
    from marketsim.policies.wrapping import ask_tier, ask_tier_async, read_decision, view_text
    from marketsim.results import Results

__all__ = [
    "Action",
    "Decision",
    "InputError",
    "MarketModel",
    "MechanismSpec",
    "Results",
    "RunStoppedError",
    "ask_tier",
    "ask_tier_async",
    "compare",
    "load",
    "read_decision",
    "register",
    "run",
    "view_json",
    "view_text",
]

for _name in ("classifieds", "call_market", "haggle", "supply_chain", "listing_test"):
    register_built_in(_name, f"marketsim.mechanisms.{_name}:SPEC")

# Imported on first use, so that the command line starts quickly.
_MODULES = {
    "MarketModel": "market_model",
    "Results": "results",
    "compare": "analysis.compare",
    "load": "api",
    "run": "api",
    "view_json": "policies.views",
    **dict.fromkeys(("ask_tier", "ask_tier_async", "read_decision", "view_text"), "policies.wrapping"),
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'marketsim' has no attribute '{name}'")
    return getattr(import_module(f"marketsim.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
