"""Where a plan takes its effect and noise from, and which scripted tiers extrapolate them to other designs."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from marketsim.analysis import project_deal as published
from marketsim.core.errors import InputError
from marketsim.core.outcomes import OUTCOMES
from marketsim.results import Results
from marketsim.runner.request import load_study
from marketsim.spec.scripted_tier import ScriptedTier
from marketsim.spec.study import Study
from marketsim.spec.tiers import Tier, load_tier
from marketsim.store.folder import RunFolder
from marketsim.twins.fitting import Fitter
from marketsim.twins.moments import EXPERIMENT
from marketsim.twins.power import Signal, replicate_estimates, signal_of
from marketsim.twins.runs import read_run
from marketsim.twins.simulate import with_tiers


class Basis(NamedTuple):
    """A signal that was measured in one design, and the means to simulate that design and others."""

    about: str
    stand_ins: Mapping[str, Tier]  # by the names of the experiment's tiers
    measured: Signal | None = None  # None where the stand-ins are the very tiers in question
    design: Study | None = None  # in which it was measured, with stand-ins for its tiers


def tiers_of(study: Study) -> dict[str, Tier]:
    """Each tier by name, in order. Its settings may not vary, since one scripted tier replaces it everywhere."""
    tiers: dict[str, Tier] = {}
    for scenario in study.scenarios:
        for name, tier in scenario.tiers.items():
            if tiers.setdefault(name, tier) != tier:
                raise InputError(
                    f"plan cannot follow the tier '{name}' of {study.name}: its settings change between arms or "
                    "points of the sweep. Give each version a tier of its own, and vary the mix."
                )
    return tiers


def published_basis(study: Study, effect: str) -> Basis:
    """Project Deal's estimate and standard error, which belong to one replicate of its design."""
    figure = published.EFFECTS.get(effect)
    if figure is None or figure.value is None or figure.se is None:
        known = ", ".join(name for name, figure in published.EFFECTS.items() if figure.se)
        raise InputError(f"no standard error is published for '{effect}'. Give a --pilot, or an --effect of: {known}.")
    first, *others = tiers_of(study)
    about = (
        f"Project Deal's published {figure.text}, which implies a standard error of about {figure.se:g} "
        f"({published.MARKS[figure.mark]}). Simulations of the scripted tiers flagship and small carry them to other "
        "designs."
    )
    stand_ins = {first: load_tier("flagship"), **dict.fromkeys(others, load_tier("small"))}
    return Basis(about, stand_ins, Signal(figure.value, figure.se, figure.se, None), load_study(EXPERIMENT))


def pilot_basis(study: Study, effect: str, folder: Path) -> Basis:
    """The estimate and noise of a pilot of models. A pilot's scripted tiers are simulated directly instead."""
    results, pilot = Results(folder), RunFolder(folder).study()
    pilot.refuse_fork("a pilot")
    own, wanted = tiers_of(pilot), list(tiers_of(study))
    if list(own) != wanted:
        raise InputError(f"the pilot's tiers are {', '.join(own)}, but the experiment's are {', '.join(wanted)}.")
    mechanism = study.scenarios[0].market.mechanism
    if {scenario.market.mechanism for scenario in pilot.scenarios} != {mechanism}:
        raise InputError(f"the pilot {folder} is not a run of {mechanism}, as the experiment is.")
    name = f"the pilot '{results.path.name}'"
    if all(isinstance(tier, ScriptedTier) for tier in own.values()):
        caveat = "Real models are likely to be far noisier."
        return Basis(f"{name}, whose tiers are scripted and so are played directly. {caveat}", own)
    measured = signal_of(replicate_estimates(results, effect, wanted))
    if measured is None:
        raise InputError(
            f"{name} is too small to show the noise in '{OUTCOMES[effect].label}'. It needs more people or replicates."
        )
    evidence = read_run(folder)
    if shortfall := evidence.shortfall(evidence.names.values()):
        raise InputError(f"{name} is too small to plan from. {shortfall}")
    fitter, models = Fitter(evidence), {tier: model for (_, tier), model in evidence.names.items()}
    twins = {tier: fitter.twin(model) for tier, model in models.items()}
    about = f"{name}. Simulations of twins fitted to it carry them to other designs."
    return Basis(about, twins, measured, with_tiers(pilot, twins))
