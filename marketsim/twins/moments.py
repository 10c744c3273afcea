"""Fits `flagship` and `small` to Project Deal's published figures, by the method of simulated moments.

Five figures cannot decide nine numbers. Of the sets that match, this finds the one nearest to the assumed starting
values. It estimates the slopes once, from a designed set of simulations, and then takes Gauss-Newton steps, each
judged on fresh seeds and on more replicates than the last.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.optimize import lsq_linear

from marketsim.analysis import project_deal as published
from marketsim.analysis.allowance import valued_deals
from marketsim.analysis.effects import effects
from marketsim.runner.request import load_study
from marketsim.spec.provenance import Provenance
from marketsim.spec.scripted_tier import ScriptedTier
from marketsim.spec.tiers import load_tier
from marketsim.twins.likelihood import Array
from marketsim.twins.simulate import Progress, Simulation, with_numbers, with_tiers

EXPERIMENT = "project-deal"
TIERS = ("flagship", "small")
_EFFECTS = ("seller_price", "buyer_price", "deals")
_RIDGE = 0.04  # the penalty on a parameter's squared steps from its start, in squared tolerances
_EFFECT_WEIGHT = 4  # an effect's miss counts this many times over; the other figures need only fall within their ranges


class Target(NamedTuple):
    """A published figure, and how far from it counts as a miss."""

    value: float
    tolerance: float


TARGETS = {
    **{name: Target(published.EFFECTS[name].value or 0, published.EFFECTS[name].se or 0) for name in _EFFECTS},
    "share_sold": Target(0.33, 0.04),  # 29-37%
    "median_price": Target((published.MARKET["median_price_cents"].value or 0) / 100, 2.0),
}


class Parameter(NamedTuple):
    """A number that the fit may move. It moves by ratios, so that it stays positive."""

    keys: tuple[str, ...]  # each is a tier's name and a dotted key
    start: float
    ratio: float  # one step
    least: float
    most: float


PARAMETERS = {
    "flagship seller opening": Parameter(("flagship.seller.opening",), 1.2, 1.2, 0.05, 3.0),
    "small seller opening": Parameter(("small.seller.opening",), 0.45, 1.3, 0.05, 3.0),
    "flagship buyer opening": Parameter(("flagship.buyer.opening",), 0.35, 1.2, 0.02, 0.8),
    "small buyer opening": Parameter(("small.buyer.opening",), 0.12, 1.4, 0.02, 0.8),
    "deference": Parameter(("flagship.deference", "small.deference"), 0.55, 1.2, 0.05, 1.0),
    "flagship attention": Parameter(("flagship.attention",), 0.97, 1.03, 0.5, 1.0),
    "small attention": Parameter(("small.attention",), 0.36, 1.3, 0.05, 1.0),
    "small pace": Parameter(("small.pace",), 0.02, 1.8, 0.01, 1.0),
    "small quit": Parameter(("small.seller.quit", "small.buyer.quit"), 0.08, 1.5, 0.001, 0.9),
}
_START, _STEP, _LEAST, _MOST = np.log([parameter[1:] for parameter in PARAMETERS.values()]).T
_VALUE = np.array([target.value for target in TARGETS.values()])
_TOLERANCE = np.array([t.tolerance / (_EFFECT_WEIGHT if name in _EFFECTS else 1) for name, t in TARGETS.items()])


class Calibration(NamedTuple):
    """The fitted numbers, and what they gave on seeds that had no part in the fit."""

    numbers: dict[str, float]  # by parameter
    slopes: Array  # the change in each target (columns) for one step of each parameter (rows), near the start
    moments: Array  # one row for each fresh replicate


def tiers_with(numbers: Mapping[str, float]) -> dict[str, ScriptedTier]:
    """The two tiers, with these parameters' values in place of their own."""
    keyed = {key: value for name, value in numbers.items() for key in PARAMETERS[name].keys}
    tiers = {}
    for name in TIERS:
        tier = load_tier(name)
        assert isinstance(tier, ScriptedTier)
        own = {key.removeprefix(f"{name}."): value for key, value in keyed.items() if key.startswith(f"{name}.")}
        tiers[name] = with_numbers(tier, own)
    return tiers


def moments_of(tiers: Mapping[str, ScriptedTier], seed: int) -> Array:
    """The targets' values in one replicate."""
    run = Simulation(with_tiers(replace(load_study(EXPERIMENT), seed=seed, replicates=1), tiers))
    estimates = dict(effects(run, TIERS).select("effect", "estimate").rows())
    sold, median = valued_deals(run).select(pl.len(), pl.col("price_cents").median() / 100).collect().row(0)
    share = sold / run.scan("items").select(pl.len()).collect().item()
    return np.array([*(estimates[name] for name in _EFFECTS), share, median], float)


class Search:
    """The search for parameters. Each simulation gets a fresh seed."""

    def __init__(self, seed: int, total: int = 0, progress: Progress = lambda *_: None) -> None:
        self._seed, self._done, self._total, self._progress = seed * 1_000_000, 0, total, progress

    def slopes(self, blocks: int, start: Mapping[str, float] = {}) -> Array:
        """Each block is one population at 12 corners of a Plackett-Burman design, whose columns are orthogonal."""
        row = np.array([1, 1, -1, 1, 1, 1, -1, -1, -1, 1, -1])
        corners = np.array([*(np.roll(row, shift) for shift in range(11)), -np.ones(11)])[:, : len(PARAMETERS)]
        total = np.zeros((len(PARAMETERS), len(TARGETS)))
        for block in range(blocks):
            self._seed += 1
            design = corners * (-1) ** block  # folded over, which frees the slopes from pairwise interactions
            moments = np.array([self._simulate(_numbers(_steps(start) + corner)) for corner in design])
            total += design.T @ moments / len(design)
        return total / blocks

    def sample(self, numbers: Mapping[str, float], replicates: int) -> Array:
        """The moments of some fresh replicates."""
        rows = []
        for _ in range(replicates):
            self._seed += 1
            rows.append(self._simulate(numbers))
        return np.array(rows)

    def solve(self, slopes: Array, schedule: Sequence[int], start: Mapping[str, float] = {}) -> dict[str, float]:
        """Step from the start toward the targets. A parameter whose slopes are all zero stays where it starts."""
        origin = _steps(start)
        steps, weighted, ridge = origin, (slopes / _TOLERANCE).T, _RIDGE**0.5
        for replicates in schedule:
            miss = (self.sample(_numbers(steps), replicates).mean(axis=0) - _VALUE) / _TOLERANCE
            system = np.vstack([weighted, ridge * np.eye(len(PARAMETERS))])
            wanted = np.concatenate([weighted @ steps - miss, ridge * origin])
            steps = lsq_linear(system, wanted, ((_LEAST - _START) / _STEP, (_MOST - _START) / _STEP)).x
        return _numbers(steps)

    def _simulate(self, numbers: Mapping[str, float]) -> Array:
        self._done += 1
        self._progress(self._done, self._total, "")
        return moments_of(tiers_with(numbers), self._seed)


def _steps(numbers: Mapping[str, float]) -> Array:
    return np.asarray(
        (np.log([numbers.get(name, parameter.start) for name, parameter in PARAMETERS.items()]) - _START) / _STEP
    )


def _numbers(steps: Array) -> dict[str, float]:
    values = np.exp(np.clip(_START + steps * _STEP, _LEAST, _MOST))
    return {name: round(float(value), 3) for name, value in zip(PARAMETERS, values, strict=True)}


def calibrate(seed: int = 1, progress: Progress = lambda *_: None) -> Calibration:
    """The whole fit: a few minutes of one core."""
    blocks, schedule, check = 4, (8, 16, 48), 24
    search = Search(seed, 12 * blocks + sum(schedule) + check, progress)
    slopes = search.slopes(blocks)
    numbers = search.solve(slopes, schedule)
    return Calibration(numbers, slopes, search.sample(numbers, check))


def fitted_tiers(numbers: Mapping[str, float]) -> dict[str, ScriptedTier]:
    """The two tiers, each with a record of what was fitted to what."""
    keys = [key.partition(".") for parameter in PARAMETERS.values() for key in parameter.keys]
    source = f"Project Deal's published figures, from secondary accounts of {published.SOURCE}"
    tiers = tiers_with(numbers)
    for name, tier in tiers.items():
        fitted = [key for owner, _, key in keys if owner == name]
        fit = Provenance(method="moments", source=source, mechanism="classifieds", fitted=fitted, targets=list(TARGETS))
        tiers[name] = tier.model_copy(update={"fit": fit})
    return tiers
