"""95% intervals from Student's t. Replicates are the independent observations of an experiment; markets are not."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from polars import col

INTERVAL = ("estimate", "low", "high", "se", "p_value")


def across_replicates(frame: pl.DataFrame, column: str, by: Sequence[str] = ()) -> pl.DataFrame:
    """For each group, the mean of a column across replicates, its interval, and the number of `replicates`.

    The rows of one replicate are averaged first, and nulls are left out. One replicate gives no interval.
    """
    keys = [by] if isinstance(by, str) else list(by)
    value = col(column).cast(pl.Float64).fill_nan(None)
    means = frame.group_by(*keys, "replicate", maintain_order=True).agg(_mean=value.mean())
    count = col("_mean").count().cast(pl.Int64)
    figures = {"estimate": col("_mean").mean(), "se": col("_mean").std() / count.sqrt(), "replicates": count}
    groups = means.group_by(keys, maintain_order=True).agg(**figures) if keys else means.select(**figures)
    return with_bounds(groups, col("replicates") - 1).select(*keys, *INTERVAL, "replicates")


def with_bounds(frame: pl.DataFrame, freedom: pl.Expr) -> pl.DataFrame:
    """Add `low`, `high` and the two-sided `p_value` against zero to a frame that has `estimate` and `se`."""
    from scipy.special import stdtr, stdtrit

    estimate, se, df = frame.select("estimate", "se", freedom.alias("df")).cast(pl.Float64).to_numpy().T
    with np.errstate(divide="ignore", invalid="ignore"):
        t = np.where((estimate == 0) & (se == 0), 0.0, np.abs(estimate) / se)
    margin = stdtrit(df, 0.975) * se
    bounds = {"low": estimate - margin, "high": estimate + margin, "p_value": 2 * stdtr(df, -t)}
    return frame.with_columns(pl.Series(name, values, pl.Float64).fill_nan(None) for name, values in bounds.items())
