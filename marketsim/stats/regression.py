"""One coefficient of a fixed-effects regression, with a clustered error that is sound in small samples."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

Vector = NDArray[np.float64]

_NOTHING = 1e-5  # a column this short, once the fixed effects are out of it, is rounding error


class Fit(NamedTuple):
    """An estimate from one replicate. It has no `se` or `freedom` if too few clusters bear on it."""

    estimate: float
    n: int
    se: float | None = None
    freedom: float | None = None


def regress(
    data: pl.DataFrame, outcome: str, treatment: str, controls: Sequence[str], absorb: Sequence[str], cluster: str
) -> Fit | None:
    """The coefficient of `treatment`, or None if the controls and the fixed effects leave it no variation."""
    if data.is_empty():
        return None
    groups = data.select((pl.col(name).rank("dense") - 1).alias(str(i)) for i, name in enumerate([cluster, *absorb]))
    clusters, effects = groups.to_numpy()[:, 0].astype(np.intp), groups.to_numpy()[:, 1:]
    columns = data.select(outcome, treatment, *controls).cast(pl.Float64).to_numpy()
    within = _absorbed(columns, effects)
    basis = _basis(within[:, 2:])
    y, x = (within[:, :2] - basis @ (basis.T @ within[:, :2])).T
    if np.linalg.norm(x) < _NOTHING:
        return None
    estimate = float(x @ y / (x @ x))
    nested, crossed = _levels(effects, clusters)
    rows, others = data.height - nested, basis.shape[1] + crossed - (1 if nested and crossed else 0)
    return Fit(estimate, data.height, *_clustered(x, y - estimate * x, clusters, rows, others))


def _absorbed(columns: Vector, effects: NDArray[np.uint32]) -> Vector:
    """What is left of each column after least squares on a dummy for each level of each fixed effect."""
    from scipy.sparse import csr_array
    from scipy.sparse.linalg import lsmr

    sizes = effects.max(axis=0).astype(np.intp) + 1
    levels = effects + sizes.cumsum() - sizes
    # All the columns go end to end, each with dummies of its own: one solve is quicker than several.
    levels = np.vstack([levels + column * sizes.sum() for column in range(columns.shape[1])]).ravel()
    weights = np.bincount(levels)[levels] ** -0.5  # dummies of unit length take far fewer iterations
    dummies = csr_array((weights, levels, np.arange(0, len(levels) + 1, len(sizes))))
    fitted = dummies @ lsmr(dummies, columns.T.ravel(), atol=1e-14, btol=1e-14, maxiter=100_000)[0]
    return np.asarray(columns - fitted.reshape(columns.T.shape).T)


def _basis(columns: Vector) -> Vector:
    """Orthonormal columns that span the same space as these, whichever of them are empty or repeat others."""
    lengths = np.linalg.norm(columns, axis=0)
    useful = columns[:, lengths > _NOTHING] / lengths[lengths > _NOTHING]
    vectors, sizes, _ = np.linalg.svd(useful, full_matrices=False)
    return np.asarray(vectors[:, sizes > _NOTHING])


def _levels(effects: NDArray[np.uint32], clusters: NDArray[np.intp]) -> tuple[int, int]:
    """The number of fixed effects that lie within single clusters, and the number of the rest."""
    nested = crossed = 0
    for codes in effects.T:
        cluster_of = np.zeros(codes.max() + 1, np.intp)
        cluster_of[codes] = clusters
        if not nested and (cluster_of[codes] == clusters).all():
            nested = len(cluster_of)
        else:
            crossed += len(cluster_of)
    return nested, crossed


def _clustered(
    x: Vector, residuals: Vector, clusters: NDArray[np.intp], rows: int, others: int
) -> tuple[float, float] | tuple[None, None]:
    """The bias-reduced (CR2) standard error, and Satterthwaite's degrees of freedom. docs/measures.md has the formulas.

    `x` is the treatment with all else partialled out. `rows` counts the observations less the nested fixed effects, and
    `others` the remaining parameters but the treatment's.
    """
    leverage = np.bincount(clusters, x * x) / (x @ x)
    if leverage.max() > 1 - _NOTHING or rows - others < 2:
        return None, None
    scores = np.bincount(clusters, x * residuals) / (x @ x)
    variance = (scores**2 / (1 - leverage)).sum() * (rows - 1) / (rows - 1 - others)
    b = leverage**2 / (1 - leverage)
    freedom = 1 / ((leverage**2).sum() + b.sum() ** 2 - (b**2).sum())
    return float(np.sqrt(variance)), float(min(freedom, rows - 1 - others))
