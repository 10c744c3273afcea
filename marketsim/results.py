"""A run, opened from Python."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import polars as pl

from marketsim.analysis import about
from marketsim.analysis.run import RunAnalysis
from marketsim.core.errors import InputError, suggest
from marketsim.present.notebook import Effects, results_html
from marketsim.present.plots import Plots
from marketsim.present.report import write_report
from marketsim.store.export import write_csv

# The methods whose frames can be exported by name, as tables can.
_EXPORTED = (
    *("welfare", "surplus", "pairings", "tiers", "spending", "effects"),
    *("measures", "summary", "differences", "upgrades", "primary", "benchmark"),
    *("drift", "incident_rates", "concessions", "competitive_prices"),
    *("timeline", "time_to_sale", "lost_to_rivals", "around_shocks"),
)


class Results(RunAnalysis):
    """The tables of a run, as Polars frames; the measures computed from them; and its plots and report.

    docs/tables.md lists the tables' columns, and docs/measures.md and docs/drift.md give each measure's formula.
    Where a method takes `by`, it names columns of `markets`, such as "arm", "replicate" or a swept key. In
    `effects`, `surplus`, `incident_rates` and `concessions`, it may also name people's traits, such as "group".
    """

    def effects(self, by: Sequence[str] = (), *, tiers: Sequence[str] | None = None) -> pl.DataFrame:
        return Effects(super().effects(by, tiers=tiers))

    @cached_property
    def plot(self) -> Plots:
        """Matplotlib figures. Each method accepts and returns axes."""
        return Plots(self)

    def report(self) -> Path:
        """Write report.html into the run's folder, and return its path."""
        return write_report(self)

    def export(self, tables: Sequence[str] = (), out: str | os.PathLike[str] | None = None) -> list[Path]:
        """Write CSV files in which no text can run as a formula, and return their paths.

        Args:
            tables: The name of a table or of a method such as "effects", or several names. By default, all.
            out: A folder, by default `csv` in the run's; or a .csv file for one table.
        """
        known = [*self._tables, *_EXPORTED]
        names = [tables] if isinstance(tables, str) else list(dict.fromkeys(tables or known))
        for name in names:
            if name not in known:
                raise InputError(f"there is no table '{name}'. {suggest(name, known)}")
        if out is None:
            self._folder.refuse_links()
        target = self.path / "csv" if out is None else Path(out).expanduser()
        one_file = target.suffix.lower() == ".csv"
        if one_file and len(names) > 1:
            raise InputError(f"{target} can hold only one table. Name one, or give a folder.")
        paths = [target if one_file else target / f"{name}.csv" for name in names]
        for name, path in zip(names, paths, strict=True):
            with self._reading():
                write_csv(self.scan(name) if name in self._tables else getattr(self, name)().lazy(), path)
        return paths

    def __repr__(self) -> str:
        return f"<Results of {about.title(self)}, in {self.path}>"

    def _repr_html_(self) -> str:
        return results_html(self)
