"""An effect's size and noise in one replicate, and the power that they give to the test that `results` applies."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from polars import col
from scipy.special import ndtr, stdtridf, stdtrit
from scipy.stats import nct

from marketsim.analysis.effects import effects
from marketsim.analysis.measures import measures
from marketsim.analysis.welfare import welfare
from marketsim.core.outcomes import EFFECTS
from marketsim.store.tables import Tables

_OWN_ERRORS = 20  # the replicates' own standard errors count as this many degrees of freedom
_LEAST_RATIOS = 8


class Signal(NamedTuple):
    """What one replicate of a design shows."""

    size: float
    size_error: float  # the standard error of `size`
    noise: float  # the standard deviation of one replicate's estimate
    freedom: float | None  # of the test within one replicate, if there is such a test
    usable: float = 1.0  # the share of replicates that give an estimate
    ratios: tuple[float, float] | None = None  # the mean and spread of an estimate over its own margin of error

    def resized(self, size: float, size_error: float, noise: float | None = None) -> "Signal":
        """With another effect, for which the simulated ratios no longer hold."""
        return self._replace(size=size, size_error=size_error, noise=noise or self.noise, ratios=None)

    def power(self, replicates: int) -> float:
        """The chance that the 95% interval excludes zero. From two replicates up, it is Student's t across them."""
        if replicates == 1 and self.ratios:  # high prices raise the effect and its error together
            mean, spread = self.ratios
            return float(ndtr((mean - 1) / spread) + ndtr((-mean - 1) / spread)) * self.usable
        count = replicates * self.usable
        freedom = self.freedom if replicates == 1 else count - 1
        if freedom is None or freedom < 0.5:
            return 0.0
        shift = min(abs(self.size) / max(self.noise, 1e-12) * math.sqrt(max(count, 1)), 100)
        critical = stdtrit(freedom, 0.975)
        chance = nct.sf(critical, freedom, shift) + nct.sf(critical, freedom, -min(shift, 5))
        return min(float(chance), 1.0) * (self.usable if replicates == 1 else 1)


def replicate_estimates(tables: Tables, effect: str, tiers: Sequence[str]) -> pl.DataFrame:
    """estimate, se and high for each replicate: of an effect, or of a measure's change across a sweep's first arm."""
    if effect in EFFECTS:
        rows = effects(tables, tiers, ["replicate"]).filter(effect=effect)
        return rows.unique("replicate", keep="first", maintain_order=True).select("estimate", "se", "high")
    rows = measures(tables, welfare(tables), tiers).filter(col("arm") == col("arm").first(), measure=effect)
    change = pl.when(pl.len() > 1).then(col("value").last() - col("value").first())
    changes = rows.sort("point").group_by("replicate").agg(estimate=change).sort("replicate")
    return changes.select("estimate", se=pl.lit(None, pl.Float64), high=pl.lit(None, pl.Float64))


def signal_of(estimates: pl.DataFrame) -> Signal | None:
    """None if most replicates give no estimate, or nothing shows the noise.

    A few replicates say little about their own spread, so it is pooled with their clustered standard errors.
    """
    values, tested = estimates["estimate"].drop_nulls().to_numpy(), estimates.filter(col("se") > 0)
    between, within = len(values) - 1, _OWN_ERRORS if tested.height else 0
    if 2 * len(values) < estimates.height or between + within < 1:
        return None
    variance, freedom = float(((values - values.mean()) ** 2).sum()), None
    if within:
        variance += within * float((tested["se"].to_numpy() ** 2).mean())
        critical = np.median(tested.select((col("high") - col("estimate")) / col("se")).to_numpy())
        freedom = float(stdtridf(0.975, critical))
    noise = math.sqrt(variance / (between + within))
    size, size_error = float(values.mean()), noise / math.sqrt(len(values))
    signal = Signal(size, size_error, noise, freedom, usable=len(values) / estimates.height)
    ratios = tested.select(col("estimate") / (col("high") - col("estimate"))).to_numpy()
    enough = len(ratios) >= _LEAST_RATIOS and ratios.std() > 0
    return signal._replace(ratios=(float(ratios.mean()), float(ratios.std(ddof=1)))) if enough else signal
