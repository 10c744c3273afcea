"""The measures that a mechanism's spec adds."""

from polars import col

from marketsim.analysis import about
from marketsim.analysis.frames import mechanisms_in, point_name
from marketsim.analysis.run import RunAnalysis
from marketsim.present.figures import cell
from marketsim.present.table import Table


def headlines(results: RunAnalysis) -> list[Table]:
    """Each one's mean in each arm and sweep point."""
    own = {name: measure for spec in mechanisms_in(results) for name, measure in spec.measures.items()}
    if not own:
        return []
    keys, rows = about.varied(results), []
    for group in results.summary().filter(col("measure").is_in(list(own))).partition_by("arm", "point"):
        found = {row["measure"]: row for row in group.iter_rows(named=True)}
        name = point_name(group.row(0, named=True), keys) or "All markets"
        rows.append([name, *(cell(found.get(key), measure.unit) for key, measure in own.items())])
    note = "Means per market, with 95% intervals across replicates."
    return [Table(["", *(measure.label for measure in own.values())], rows, note=note)]
