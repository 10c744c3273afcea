"""`results.plot`. A plot is a function of the results and the axes."""

from collections.abc import Callable
from types import MethodType

from marketsim.analysis.frames import mechanisms_in
from marketsim.analysis.run import RunAnalysis
from marketsim.core.errors import suggest
from marketsim.core.registry import built_in_names, spec_or_default
from marketsim.present.plots import draw, drift, forks, harness, markets, over_time, remedies, tiers

_GENERAL: tuple[Callable[..., "draw.Axes"], ...] = (
    *(tiers.pairings, tiers.surplus, tiers.effects),
    *(markets.measure, markets.differences, markets.upgrades, markets.welfare),
    *(drift.incidents, drift.incident_rates, drift.concessions, drift.competitive_prices),
    *(over_time.cumulative_surplus, over_time.prices_over_time, over_time.time_to_sale, over_time.around_shocks),
    *(remedies.remedies, remedies.routing, harness.harness),
    *(forks.surplus_changes, forks.swaps),
)


class Plots:
    """A run's figures. Each takes Matplotlib axes as `ax`, or makes its own, and returns them."""

    __slots__ = ("__dict__", "_mechanisms", "_results")  # so that its attributes are the plots alone

    def __init__(self, results: RunAnalysis, mechanisms: list[str] | None = None) -> None:
        """It has the plots of the built-in mechanisms and of the run's own. No other plug-in is imported."""
        self._results = results
        self._mechanisms = mechanisms or [*built_in_names(), *(spec.name for spec in mechanisms_in(results))]
        own = [plot for name in self._mechanisms for plot in spec_or_default(name).analysis().plots]
        vars(self).update({plot.__name__: MethodType(plot, results) for plot in (*_GENERAL, *own)})

    def __getattr__(self, name: str) -> Callable[..., "draw.Axes"]:
        raise AttributeError(f"there is no plot '{name}'. {suggest(name, vars(self))}")

    def __reduce__(self) -> tuple[type["Plots"], tuple[RunAnalysis, list[str]]]:
        return Plots, (self._results, self._mechanisms)

    def __repr__(self) -> str:
        return "\n".join(f"plot.{name}(): {plot.__doc__}" for name, plot in vars(self).items())
