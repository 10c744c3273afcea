"""Power and cost across designs: how many people, rounds and replicates a study needs."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from polars import col

from marketsim.core.errors import InputError, suggest
from marketsim.core.limits import MAX_PEOPLE
from marketsim.core.outcomes import EFFECTS, MEASURES, OUTCOMES
from marketsim.llm.calls import NANOS
from marketsim.llm.prices import tariff_of
from marketsim.people.markets import agent_count, markets_of
from marketsim.runner.estimate import estimate
from marketsim.spec.study import Study
from marketsim.store.folder import RunFolder
from marketsim.twins.noise import Basis, pilot_basis, published_basis, tiers_of
from marketsim.twins.power import Signal, replicate_estimates, signal_of
from marketsim.twins.simulate import Progress, Simulation, with_tiers

WANTED = 0.8  # power
MOST_REPLICATES = 1000
SHOWN = (1, 2, 3, 4, 6, 8, 16)  # replicates

_BATCH = 8  # simulated replicates: every design gets one batch, and the cheapest gets more
_LEAST_BATCHES = 3  # for the cheapest
_MOST_BATCHES = 20
_PRECISION = 0.035  # the relative error in its effect at which simulation stops
_MOST_TURNS = 600_000  # or when one design has had this many
_CLEAR = 4  # standard errors: a simulated effect must be this clear for its change between designs to be believed
_MOST_ROUNDS = 1000
_BY_TIER = ("tier_surplus", "tier_gap", "forfeit_rate")
_SEED = 7_000_000  # far from the seeds that people choose, so that their runs are fresh


class Question(NamedTuple):
    """What a user asks of a plan. `marketsim.twins.plan` describes each field."""

    pilot: Path | None = None
    effect: str | None = None
    size: float | None = None
    people: Sequence[int] = ()
    rounds: Sequence[int] = ()


class Design(NamedTuple):
    """A size of market, and what one replicate of it gives and costs."""

    people: int
    rounds: int
    signal: Signal | None  # None if it is too small to give an estimate
    turns: float
    dollars: tuple[float, float, float] | None  # low, likely and high; None if no tier is a model

    def power(self, replicates: int) -> float:
        """The chance of detecting the effect."""
        return self.signal.power(replicates) if self.signal else 0.0

    def needed(self) -> int | None:
        """The fewest replicates that give the wanted power."""
        reachable = self.power(1) >= WANTED or self.power(MOST_REPLICATES) >= WANTED
        return next(n for n in range(1, MOST_REPLICATES + 1) if self.power(n) >= WANTED) if reachable else None

    def bill(self) -> float:
        """What it takes to reach that power: in dollars if they are known, and otherwise in turns."""
        return (self.needed() or math.inf) * ((self.dollars[1] if self.dollars else 0) or self.turns)


class Plan(NamedTuple):
    """The power and cost of each design."""

    effect: str
    basis: str  # where the effect and the noise came from, in words
    designs: list[Design]
    replicates: int  # the experiment's own
    priced: dict[str, str]  # the model of each tier that was priced

    def cheapest(self) -> Design | None:
        """The design that reaches the wanted power for the least, if any reaches it."""
        best = min(self.designs, key=Design.bill)
        return best if best.needed() else None

    def table(self) -> pl.DataFrame:
        """people, rounds, replicates, effect, noise, power, turns and cost_usd."""
        rows = [
            (
                *(design.people, design.rounds, count),
                *((design.signal.size, design.signal.noise) if design.signal else (None, None)),
                *(design.power(count), round(count * design.turns), design.dollars and count * design.dollars[1]),
            )
            for design in self.designs
            for count in sorted({*SHOWN, self.replicates, design.needed() or 1})
        ]
        whole: dict[str, Any] = dict.fromkeys(["people", "rounds", "replicates"], int)
        rest = {"effect": float, "noise": float, "power": float, "turns": int, "cost_usd": float}
        return pl.DataFrame(rows, whole | rest, orient="row")


class _Trial:
    """One design, simulated in batches of fresh replicates."""

    def __init__(self, study: Study, effect: str) -> None:
        self._study, self._effect = study, effect
        self._batches: list[pl.DataFrame] = []
        self._turns = 0
        self.turns = 0.0  # in one replicate
        self.signal: Signal | None = None

    def extend(self) -> None:
        study = replace(self._study, seed=_SEED + len(self._batches), replicates=_BATCH)
        markets = markets_of(study)
        per_replicate = len(markets) / _BATCH
        if self._effect in MEASURES:  # only the ends of the sweep bear on it
            first, last = study.scenarios[0], study.scenarios[-1]
            ends = {(first.arm, first.point), (first.arm, last.point)}
            markets = [market for market in markets if study.scenarios[market.scenario][:2] in ends]
        run = Simulation(study, markets)
        self._batches.append(replicate_estimates(run, self._effect, list(tiers_of(study))))
        self._turns += run.scan("markets").select(col("turns").sum()).collect().item()
        self.turns = self._turns / len(self._batches) / len(markets) * per_replicate
        self.signal = signal_of(pl.concat(self._batches))

    def converged(self, size_matters: bool) -> bool:
        """Whether more simulation would add little, or take too long."""
        done = len(self._batches)
        if self.signal is None or self._turns > _MOST_TURNS or done >= _MOST_BATCHES:
            return True
        precise = self.signal.size_error <= _PRECISION * abs(self.signal.size)
        return done >= _LEAST_BATCHES and (precise or not size_matters)


def make_plan(study: Study, question: Question, progress: Progress = lambda *_: None) -> Plan:
    """Simulate each design, and go on simulating whichever looks cheapest until it is well measured."""
    effect, sizes = _effect(study, question), _sizes(study, question)
    basis = pilot_basis(study, effect, question.pilot) if question.pilot else published_basis(study, effect)
    priced = _priced(study, question.pilot)
    trials: dict[str, _Trial] = {}

    def trial(design: Study) -> _Trial:
        key = replace(design, seed=0, replicates=1, primary=None).fingerprint()
        if key not in trials:
            trials[key] = _Trial(design, effect)
            trials[key].extend()
        return trials[key]

    own, costs, steps = {}, {}, len(sizes) + 1
    for done, size in enumerate(sizes):
        progress(done, steps, "")
        own[size] = trial(_resized(with_tiers(study, basis.stand_ins), *size))
        costs[size] = _replicate_cost(_resized(priced, *size))
    reference = trial(basis.design) if basis.design else None
    extra = 0
    progress(len(sizes), steps, "measuring the cheapest more closely")
    while True:
        signals = {size: _extrapolated(own[size].signal, reference, basis, question.size) for size in sizes}
        designs = [Design(*size, signals[size], own[size].turns, costs[size]) for size in sizes]
        best = min(designs, key=Design.bill)
        chosen = own[best.people, best.rounds]
        size_matters = question.size is None and (reference is None or _reproduces(reference.signal, basis.measured))
        unconverged = [t for t in (chosen, reference) if t and not t.converged(size_matters)]
        if not unconverged or not best.needed() or chosen is reference:  # whose signal was measured
            break
        unconverged[0].extend()
        extra += _BATCH
        progress(len(sizes), steps, f"measuring the cheapest more closely: {extra} more replicates")
    progress(steps, steps, "")
    given = "" if question.size is None else "The effect's size is the one that you gave. The noise is from "
    about = (given or "The effect and the noise are from ") + basis.about
    if question.size is None and basis.measured and abs(basis.measured.size) < 2 * basis.measured.size_error:
        about += " That effect is within two standard errors of zero, so it may be chance: give a --size instead."
    return Plan(effect, about, designs, study.replicates, {name: tier.model for name, tier in priced.model_tiers()})


def _extrapolated(
    simulated: Signal | None, reference: _Trial | None, basis: Basis, size: float | None
) -> Signal | None:
    """The measured signal, scaled by the ratio of this design's simulated signal to the reference design's."""
    signal, measured = simulated, basis.measured
    if simulated and measured and reference:
        if reference.signal is None or not reference.signal.noise:
            raise InputError(
                "the pilot is too small to plan from: its twins seldom give an estimate. Run a larger one."
            )
        growth = simulated.size / reference.signal.size if _reproduces(reference.signal, measured) else 1
        noise = measured.noise * simulated.noise / reference.signal.noise
        signal = simulated.resized(measured.size * growth, measured.size_error * abs(growth), noise)
    return signal.resized(size, 0) if signal and size is not None else signal


def _reproduces(simulated: Signal | None, measured: Signal | None) -> bool:
    """Whether the stand-ins show the measured effect, so that its change between designs can be believed."""
    if simulated is None or measured is None:
        return False
    return simulated.size * measured.size > 0 and abs(simulated.size) > _CLEAR * simulated.size_error


def _effect(study: Study, question: Question) -> str:
    effect = question.effect or study.primary or "seller_price"
    if effect not in OUTCOMES or effect in _BY_TIER:
        choices = [name for name in OUTCOMES if name not in _BY_TIER]
        raise InputError(f"--effect: cannot plan for '{effect}'. {suggest(effect, choices)}")
    if others := [name for name, spec in study.mechanisms.items() if spec.pairwise or not spec.analysis().evidence]:
        raise InputError(
            f"plan works on the classifieds, and this experiment has markets of {', '.join(sorted(others))}."
        )
    if any(scenario.market.continuous for scenario in study.scenarios):
        raise InputError("plan varies the number of rounds, and so does not work in continuous time.")
    if effect in MEASURES and study.scenarios[-1].point == 1:
        raise InputError(f"'{effect}' is compared between the ends of a sweep, and this experiment has none.")
    mixed = any(one.assign or any(0 < share < 1 for share in one.mix.values()) for one in study.scenarios)
    if effect in EFFECTS and not effect.startswith("style") and not mixed:
        raise InputError(f"'{effect}' compares tiers within a market, and no market here has a mix of them.")
    if question.size is not None and not (math.isfinite(question.size) and question.size):
        raise InputError("--size: the effect to detect must be a number other than 0.")
    return effect


def _sizes(study: Study, question: Question) -> list[tuple[int, int]]:
    """Each pair of people and rounds to try."""
    markets = markets_of(replace(study, replicates=1))
    own = {(agent_count(study, market), study.scenarios[market.scenario].market.rounds) for market in markets}
    if len(own) > 1:
        raise InputError("plan varies the people and the rounds itself, so the experiment's markets must share them.")
    ((people, rounds),), listed = own, study.scenarios[0].population.people
    fixed = listed or any(group.size for one in study.scenarios for group in one.population.groups.values())
    if fixed and set(question.people) - {people}:
        cause = "people file fixes" if listed else "groups fix"
        raise InputError(f"--people: the experiment's {cause} them at {people}.")
    for flag, given, most in (("--people", question.people, MAX_PEOPLE), ("--rounds", question.rounds, _MOST_ROUNDS)):
        if wrong := [number for number in given if not 2 <= number <= most]:
            raise InputError(f"{flag}: expected a number from 2 to {most:,}, not {wrong[0]}.")
    headcounts = question.people or ([people] if fixed else [max(people // 2, 2), people, min(2 * people, MAX_PEOPLE)])
    lengths = question.rounds or [max(rounds // 2, 2), rounds]
    return sorted({(headcount, length) for headcount in headcounts for length in lengths})


def _resized(study: Study, people: int, rounds: int) -> Study:
    scenarios = [
        scenario._replace(
            market=scenario.market.model_copy(update={"rounds": rounds}),
            population=scenario.population.model_copy(update={} if scenario.population.people else {"size": people}),
        )
        for scenario in study.scenarios
    ]
    return replace(study, scenarios=tuple(scenarios))


def _priced(study: Study, pilot: Path | None) -> Study:
    """The experiment's models; or if it names none, the pilot's. An unknown price is refused before any simulation."""
    if pilot and not study.model_tiers() and (tried := RunFolder(pilot).study()).model_tiers():
        study = with_tiers(study, tiers_of(tried))
    for _, tier in study.model_tiers():
        tariff_of(tier)
    return study


def _replicate_cost(study: Study) -> tuple[float, float, float] | None:
    tiers = estimate(study) if study.model_tiers() else []
    low, likely, high = (sum(getattr(t, case).cost for t in tiers) / NANOS for case in ("low", "likely", "high"))
    return (low, likely, high) if tiers else None
