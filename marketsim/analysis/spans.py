"""Spans of simulated time, by which measures are split. A span holds its start, and only the last holds its end."""

from typing import NamedTuple

import polars as pl
from polars import col

from marketsim.analysis.frames import market_labels
from marketsim.core.durations import MAX_SECONDS, duration_text, parse_duration
from marketsim.core.errors import InputError
from marketsim.store.tables import Tables

Duration = float | str

MOST_SPANS = 10_000  # of one market
_USUAL_SPANS = 20
_USUAL_LENGTHS = (1, 5, 15, 30, *(60 * m for m in (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880, 10_080)))


class InSpans(NamedTuple):
    """A continuous run's tables, in which `round` is the number of a span of `every` seconds."""

    tables: Tables
    every: float

    def scan(self, table: str, /) -> pl.LazyFrame:
        rows = self.tables.scan(table)
        return self.renumbered(rows, "acted" if table == "turns" else "time") if table in _BY_ROUND else rows

    def renumbered(self, rows: pl.LazyFrame, time: str = "time") -> pl.LazyFrame:
        """Rows that have a `round`, and either a time or the `seq` of an event."""
        columns = rows.collect_schema().names()
        rows = rows if time in columns else with_times(rows, self.tables)
        rows = rows.join(market_labels(self.tables, "duration_seconds"), on="market", maintain_order="left")
        span = pl.min_horizontal((col(time) / self.every).floor() + 1, (col("duration_seconds") / self.every).ceil())
        return rows.with_columns(round=span.cast(pl.Int64)).select(columns)

    def labelled(self, rows: pl.DataFrame) -> pl.DataFrame:
        """A measure of these tables, with the span's `start` in place of `round`."""
        return rows.with_columns((col("round") - 1) * self.every).rename({"round": "start"})


_BY_ROUND = ("turns", "events", "deals")


def in_spans(tables: Tables, every: Duration) -> InSpans:
    """The tables by spans of time. Raises InputError under a round schedule, where a turn has no time."""
    if tables.scan("markets").select(col("duration_seconds").is_null().any()).collect().item():
        raise InputError('every: it needs schedule = "continuous" in all markets. Leave it out to measure by round.')
    return InSpans(tables, span_length(tables, every))


def seconds(name: str, value: Duration) -> float:
    """An argument that must be a positive length of time."""
    try:
        length = parse_duration(value)
    except ValueError as error:
        raise InputError(f"{name}: {error}.") from None
    if not length:
        raise InputError(f"{name}: a length of time must be above 0, unlike {value!r}.")
    return length


def span_length(tables: Tables, every: Duration | None) -> float:
    """`every` in seconds. By default, a round figure that cuts the longest market into at most 20 spans."""
    longest: float = closes(tables).select(col("close").max().fill_null(0)).collect().item()
    if every is None:
        fitting = (length for length in _USUAL_LENGTHS if longest <= _USUAL_SPANS * length)
        return float(next(fitting, min(longest / _USUAL_SPANS, MAX_SECONDS)))
    length = seconds("every", every)
    if longest > MOST_SPANS * length:
        raise InputError(f"every: {every!r} would cut {duration_text(longest)} into more than {MOST_SPANS:,} spans.")
    return length


def closes(tables: Tables) -> pl.LazyFrame:
    """The time of each market's `close`. Under a round schedule, it is that of the last event."""
    last = tables.scan("events").group_by("market").agg(col("time").max())
    markets = market_labels(tables, "duration_seconds").join(last, on="market", how="left", maintain_order="left")
    return markets.select("market", close=pl.coalesce("duration_seconds", "time", 0.0))


def with_times(rows: pl.LazyFrame, tables: Tables) -> pl.LazyFrame:
    """The rows, each with the `time` of the event that its `seq` names."""
    return rows.join(tables.scan("events").select("market", "seq", "time"), on=["market", "seq"], maintain_order="left")
