"""A comparison of two runs, as plain text."""

from collections.abc import Iterator

import polars as pl
from polars import col

from marketsim.analysis.about import scripted
from marketsim.analysis.compare import Comparison
from marketsim.analysis.compare.observations import observed_in
from marketsim.core.text import count
from marketsim.present.figures import amount, bounds
from marketsim.present.table import Table, wrapped_lines
from marketsim.results import Results

_MOST_ROWS = 60
_WIDTH = 60  # of a setting's value
_METHODS = {
    "paired": "Paired by {noun}",
    "Welch": "Unpaired (Welch), since the seeds or people differ",
    "one against many": "One run's only {noun}, against the spread of the other's",
}


def comparison_lines(found: Comparison, a: Results, b: Results) -> Iterator[str]:
    """What differs, each measure over all arms and sweep points, those of one that shifted, and the verdict."""
    yield ""
    if found.provenance.is_empty():
        yield "Models, prompts, settings, people and package versions are the same."
    else:
        rows = [[kind, key, *_short(ours, theirs)] for kind, key, ours, theirs in found.provenance.rows()]
        yield from Table(["", "", "A", "B"], rows, 4, "What differs").lines(_MOST_ROWS)
    overall = found.shifts.filter(col("cell").is_null())
    if found.verdict != "identical" and overall.height:
        several = ", averaged over arms, sweep points or wordings" if overall.height < found.shifts.height else ""
        yield from ["", f"B against A{several}", *_table(overall)]
    if (single := found.shifts.filter(col("cell").is_not_null(), "shifted")).height:
        yield from ["", "Shifts within one of them", *_table(single.sort("p_value", maintain_order=True).head(12))]
        yield from [f"  ... and {single.height - 12:,} more rows"] if single.height > 12 else []
    notes = [*_method(found.shifts, observed_in(a).noun), *found.notes]
    if names := list(dict.fromkeys([*scripted(a), *scripted(b)])):
        notes.append(f"Scripted tiers ({', '.join(names)}) restate their own numbers, and measure no model.")
    for paragraph in (" ".join(notes), _verdict(found)):
        yield from ["", *wrapped_lines(paragraph)] if paragraph else []


def _short(a: str, b: str) -> list[str]:
    """Long values are cut to the stretch in which they first differ."""
    alike = next((at for at, pair in enumerate(zip(a, b, strict=False)) if pair[0] != pair[1]), min(len(a), len(b)))
    start = max(alike - 20, 0) if max(len(a), len(b)) > _WIDTH else 0
    return ["…" * (start > 0) + value[start : start + _WIDTH] + "…" * (len(value) > start + _WIDTH) for value in (a, b)]


def _table(shifts: pl.DataFrame) -> list[str]:
    if shifts.height > _MOST_ROWS:  # what is cut off must not be what shifted
        shifts = shifts.sort("shifted", descending=True, maintain_order=True)
    rows = [
        [
            "*" if row["shifted"] else "",
            "; ".join(filter(None, [row["cell"], row["label"] + (f" ({row['tier']})" if row["tier"] else "")])),
            *(amount(row[run], row["unit"]) for run in "ab"),
            amount(row["estimate"], row["unit"], signed=True).replace(" points", " pt"),
            bounds(row, row["unit"], signed=True).replace(" points", ""),
        ]
        for row in shifts.iter_rows(named=True)
    ]
    return Table(["", "", "A", "B", "shift", "interval"], rows, 2).lines(_MOST_ROWS)


def _method(shifts: pl.DataFrame, noun: str) -> list[str]:
    tested = shifts.drop_nulls("low")
    if tested.is_empty():
        return []
    # A measure with too few pairs falls back on another method, which does not describe the comparison.
    row = tested.sort(col("method") == "paired", col("n_a") + col("n_b"), maintain_order=True).row(-1, named=True)
    tests = shifts["p_value"].count()
    return [
        f"{_METHODS[row['method']].format(noun=noun)}: {count(row['n_a'], noun)} in A and {row['n_b']:,} in B.",
        f"The intervals allow for {count(tests, 'test')}: all hold together about 95% of the time.",
    ]


def _verdict(found: Comparison) -> str:
    shifted, tests = found.shifts["shifted"].sum(), found.shifts["p_value"].count()
    return {
        "shift": f"Shift: {shifted:,} of {count(tests, 'test')} (marked *) show a change beyond chance.",
        "no shift": "No shift found. One that lies within its interval could have been missed.",
        "identical": "No shift: every measure is identical.",
        "inconclusive": "Inconclusive: a shift cannot be told from chance.",
    }[found.verdict]
