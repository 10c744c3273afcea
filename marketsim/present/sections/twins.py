"""Where the numbers of a run's twins came from, and how far to trust them."""

from typing import Any, NamedTuple

from marketsim.analysis import about
from marketsim.analysis.run import RunAnalysis
from marketsim.core.text import count, listed
from marketsim.present.section import Content
from marketsim.spec.provenance import MEASURES, Provenance, Score
from marketsim.spec.scripted_tier import ScriptedTier


class Twin(NamedTuple):
    """A twin, as one run used it."""

    name: str
    tier: ScriptedTier
    fit: Provenance
    mechanisms: set[str]


def _twins(results: RunAnalysis) -> list[Twin]:
    played = set(about.scripted(results))
    found: dict[tuple[str, str, str], Twin] = {}
    for scenario in about.scenarios(results):
        for name, frozen in _with_members(scenario["tiers"]):
            if name in played and (frozen.get("fit") or {}).get("method") == "moves":
                tier = ScriptedTier.model_validate(frozen)
                assert tier.fit is not None
                twin = found.setdefault((name, tier.fit.model, tier.fit.source), Twin(name, tier, tier.fit, set()))
                twin.mechanisms.add(scenario["market"]["mechanism"])
    return list(found.values())


def _with_members(tiers: dict[str, Any]) -> list[tuple[str, Any]]:
    return [*tiers.items(), *(member for tier in tiers.values() for member in tier.get("members", {}).items())]


def warnings(results: RunAnalysis) -> list[str]:
    """A sentence for each twin that played outside the mechanism, or the role, in which it was fitted."""
    return [warning for twin in _twins(results) if (warning := _warning(twin, results))]


def _warning(twin: Twin, results: RunAnalysis) -> str:
    start, end = f"{twin.name} is a twin of {twin.fit.model}", "Nothing shows that it behaves like that model there."
    if elsewhere := sorted(twin.mechanisms - {twin.fit.mechanism}):
        return f"{start} that was fitted in {twin.fit.mechanism}, but here it plays {listed(elsewhere)}. {end}"
    played = results.scan("agents").filter(tier=twin.name).select("role").unique().collect()["role"]
    for role in twin.fit.scant_roles():
        if role in played or played.has_nulls():  # in an open market, an agent has both roles
            seen = count(twin.fit.negotiations[role], "negotiation")
            return f"{start} that was fitted to {seen} as {role}, but here it plays that role. {end}"
    return ""


def build(results: RunAnalysis) -> Content | None:
    """Each twin's source, sample, validation and numbers."""
    twins = _twins(results)
    return Content({"twins": [_described(twin, results) for twin in twins]}) if twins else None


def _described(twin: Twin, results: RunAnalysis) -> dict[str, Any]:
    fit, numbers = twin.fit, twin.tier.fitted_numbers()
    scopes = {"this model's": fit.validation.own, "all": fit.validation.overall}
    by_key = {key: _cell(value, error, identified) for key, value, error, identified in numbers}
    names = [key.removeprefix("seller.") for key in by_key if key.startswith("seller.")]
    return {
        "name": twin.name,
        "fit": fit,
        "warning": _warning(twin, results),
        "sample": listed(
            f"{count(number, 'negotiation')} as {role} ({count(fit.moves.get(role, 0), 'move')})"
            for role, number in fit.negotiations.items()
        ),
        "scores": [
            _score(label, scope, scores[measure])
            for measure, label in MEASURES.items()
            for scope, scores in scopes.items()
            if measure in scores
        ],
        "by_role": [[name, by_key[f"seller.{name}"], by_key[f"buyer.{name}"]] for name in names],
        "others": [[key, cell] for key, cell in by_key.items() if "." not in key],
        "count": len(numbers),
    }


def _score(label: str, scope: str, score: Score) -> list[str]:
    return [label, f"{scope} ({score.cells})", *(f"{x:.3f}" for x in (score.twins, score.mean, score.additive))]


def _cell(value: float, error: float | None, identified: bool) -> tuple[str, str]:
    return f"{value:.3g}", (f"± {error:g}" if error else "") if identified else "not identified"
