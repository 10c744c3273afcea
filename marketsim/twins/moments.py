"""Fits `flagship` and `small` to Project Deal's published figures, by the method of simulated moments.

Five figures cannot decide nine numbers. Of the sets that match, this finds the one nearest to the assumed starting
values. It estimates the slopes once, from a designed set of simulations, and then takes Gauss-Newton steps, each
judged on fresh seeds and on more replicates than the last.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from marketsim.analysis import project_deal as published
from marketsim.analysis.effects import effects
from marketsim.runner.request import load_study
from marketsim.spec.provenance import Provenance
from marketsim.spec.scripted_tier import ScriptedTier
from marketsim.spec.tiers import load_tier
from marketsim.twins.simulate import Simulation, recast, retuned

Array = NDArray[np.float64]
Progress = Callable[[int, int, str], None]

EXPERIMENT = "project-deal"
TIERS = ("flagship", "small")
_EFFECTS = ("seller_price", "buyer_price", "deals")
_STIFFNESS = 0.04  # a step from its start costs a number as much as this miss, in tolerances squared
_CENTRING = 4  # an effect's miss counts this many times over; the other figures need only fall within their ranges


class Target(NamedTuple):
    """A published figure, and how far from it counts as a miss."""

    value: float
    tolerance: float


TARGETS = {
    **{name: Target(published.EFFECTS[name].value or 0, published.EFFECTS[name].se or 0) for name in _EFFECTS},
    "share_sold": Target(0.33, 0.04),  # 29-37%
    "median_price": Target((published.MARKET["median_price_cents"].value or 0) / 100, 2.0),
}


class Knob(NamedTuple):
    """A number that the fit may move. It moves by ratios, so that it stays positive."""

    keys: tuple[str, ...]  # each is a tier's name and a dotted key
    start: float
    ratio: float  # one step
    least: float
    most: float


KNOBS = {
    "flagship seller opening": Knob(("flagship.seller.opening",), 1.2, 1.2, 0.05, 3.0),
    "small seller opening": Knob(("small.seller.opening",), 0.45, 1.3, 0.05, 3.0),
    "flagship buyer opening": Knob(("flagship.buyer.opening",), 0.35, 1.2, 0.02, 0.8),
    "small buyer opening": Knob(("small.buyer.opening",), 0.12, 1.4, 0.02, 0.8),
    "deference": Knob(("flagship.deference", "small.deference"), 0.55, 1.2, 0.05, 1.0),
    "flagship attention": Knob(("flagship.attention",), 0.97, 1.03, 0.5, 1.0),
    "small attention": Knob(("small.attention",), 0.36, 1.3, 0.05, 1.0),
    "small pace": Knob(("small.pace",), 0.02, 1.8, 0.01, 1.0),
    "small quit": Knob(("small.seller.quit", "small.buyer.quit"), 0.08, 1.5, 0.001, 0.9),
}
_START, _STEP, _LEAST, _MOST = np.log([knob[1:] for knob in KNOBS.values()]).T
_VALUE = np.array([target.value for target in TARGETS.values()])
_TOLERANCE = np.array([t.tolerance / (_CENTRING if name in _EFFECTS else 1) for name, t in TARGETS.items()])


class Calibration(NamedTuple):
    """The fitted numbers, and what they gave on seeds that had no part in the fit."""

    numbers: dict[str, float]  # by knob
    slopes: Array  # the change in each target (columns) for one step of each knob (rows), near the start
    moments: Array  # one row for each fresh replicate


def tiers_with(numbers: Mapping[str, float]) -> dict[str, ScriptedTier]:
    """The two tiers, with these knobs' values in place of their own."""
    keyed = {key: value for name, value in numbers.items() for key in KNOBS[name].keys}
    tiers = {}
    for name in TIERS:
        tier = load_tier(name)
        assert isinstance(tier, ScriptedTier)
        own = {key.removeprefix(f"{name}."): value for key, value in keyed.items() if key.startswith(f"{name}.")}
        tiers[name] = retuned(tier, own)
    return tiers


def moments_of(tiers: Mapping[str, ScriptedTier], seed: int) -> Array:
    """The targets' values in one replicate."""
    run = Simulation(recast(replace(load_study(EXPERIMENT), seed=seed, replicates=1), tiers))
    estimates = dict(effects(run, TIERS).select("effect", "estimate").rows())
    sold, median = run.scan("deals").select(pl.len(), pl.col("price_cents").median() / 100).collect().row(0)
    share = sold / run.scan("items").select(pl.len()).collect().item()
    return np.array([*(estimates[name] for name in _EFFECTS), share, median], float)


class Search:
    """Hands out fresh seeds, and reports progress."""

    def __init__(self, seed: int, total: int = 0, progress: Progress = lambda *_: None) -> None:
        self._seed, self._done, self._total, self._progress = seed * 1_000_000, 0, total, progress

    def slopes(self, blocks: int, start: Mapping[str, float] = {}) -> Array:
        """Each block is one population at 12 corners of a Plackett-Burman design, whose columns are orthogonal."""
        row = np.array([1, 1, -1, 1, 1, 1, -1, -1, -1, 1, -1])
        corners = np.array([*(np.roll(row, shift) for shift in range(11)), -np.ones(11)])[:, : len(KNOBS)]
        total = np.zeros((len(KNOBS), len(TARGETS)))
        for block in range(blocks):
            self._seed += 1
            design = corners * (-1) ** block  # folded over, which frees the slopes from pairwise interactions
            total += (
                design.T @ np.array([self._one(_numbers(_steps(start) + corner)) for corner in design]) / len(design)
            )
        return total / blocks

    def sample(self, numbers: Mapping[str, float], replicates: int) -> Array:
        """The moments of some fresh replicates."""
        rows = []
        for _ in range(replicates):
            self._seed += 1
            rows.append(self._one(numbers))
        return np.array(rows)

    def solve(self, slopes: Array, schedule: Sequence[int], start: Mapping[str, float] = {}) -> dict[str, float]:
        """Step from the start toward the targets. A knob whose slopes are all zero stays where it starts."""
        from scipy.optimize import lsq_linear

        origin = _steps(start)
        steps, weighted, stiffness = origin, (slopes / _TOLERANCE).T, _STIFFNESS**0.5
        for replicates in schedule:
            miss = (self.sample(_numbers(steps), replicates).mean(axis=0) - _VALUE) / _TOLERANCE
            system = np.vstack([weighted, stiffness * np.eye(len(KNOBS))])
            wanted = np.concatenate([weighted @ steps - miss, stiffness * origin])
            steps = lsq_linear(system, wanted, ((_LEAST - _START) / _STEP, (_MOST - _START) / _STEP)).x
        return _numbers(steps)

    def _one(self, numbers: Mapping[str, float]) -> Array:
        self._done += 1
        self._progress(self._done, self._total, "")
        return moments_of(tiers_with(numbers), self._seed)


def _steps(numbers: Mapping[str, float]) -> Array:
    return np.asarray((np.log([numbers.get(name, knob.start) for name, knob in KNOBS.items()]) - _START) / _STEP)


def _numbers(steps: Array) -> dict[str, float]:
    values = np.exp(np.clip(_START + steps * _STEP, _LEAST, _MOST))
    return {name: round(float(value), 3) for name, value in zip(KNOBS, values, strict=True)}


def calibrate(seed: int = 1, progress: Progress = lambda *_: None) -> Calibration:
    """The whole fit: a few minutes of one core."""
    blocks, schedule, check = 4, (8, 16, 48), 24
    search = Search(seed, 12 * blocks + sum(schedule) + check, progress)
    slopes = search.slopes(blocks)
    numbers = search.solve(slopes, schedule)
    return Calibration(numbers, slopes, search.sample(numbers, check))


def fitted_tiers(numbers: Mapping[str, float]) -> dict[str, ScriptedTier]:
    """The two tiers, each with a record of what was fitted to what."""
    keys = [key.partition(".") for knob in KNOBS.values() for key in knob.keys]
    return {
        name: tier.model_copy(
            update={
                "fit": Provenance(
                    method="moments",
                    source=f"Project Deal's published figures, from secondary accounts of {published.SOURCE}",
                    mechanism="classifieds",
                    fitted=[key for owner, _, key in keys if owner == name],
                    targets=list(TARGETS),
                )
            }
        )
        for name, tier in tiers_with(numbers).items()
    }
