"""Maximum a posteriori estimates of one role's bargaining parameters, given its decisions and a prior mean."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear, minimize

from marketsim.spec.scripted_tier import ScriptedTier, Tactics
from marketsim.twins.likelihood import Array, Decisions


class Range(NamedTuple):
    """A parameter's bounds, and the standard deviation with which models are assumed to differ in it."""

    least: float
    most: float
    prior_sd: float


RANGES = {
    "opening": Range(-1, 20, 0.3),
    "opening_spread": Range(0, 5, 0.1),
    "concession": Range(0, 1, 0.15),
    "pull": Range(0, 1, 0.2),
    "concession_spread": Range(0, 5, 0.15),
    "slack": Range(-5, 5, 0.15),
    "contentment": Range(-5, 5, 0.5),
    "haste": Range(-5, 5, 0.1),
    "acceptance_spread": Range(0.003, 5, 0.1),
    "overshoot": Range(0, 1, 0.25),
    "overshoot_later": Range(0, 1, 0.25),
    "overshoot_depth": Range(-5, 5, 0.3),
    "overshoot_spread": Range(0, 5, 0.05),
    "walk": Range(0, 1, 0.15),
    "quit": Range(0, 1, 0.05),
    "lapse": Range(0, 1, 0.3),
    "lapse_depth": Range(0.02, 5, 0.2),
    "credulity": Range(0, 1, 0.3),
    "exploit": Range(0, 1, 0.3),
    "deference": Range(0, 1, 0.3),
}
DEFAULTS = {name: getattr(ScriptedTier() if name == "deference" else Tactics(), name) for name in RANGES}

_LEAST, _MOST, _PRIOR_SD = np.array(list(RANGES.values()), float).T
_EPSILON = 1e-5  # the step of a finite difference
_MANY = 1000  # distinct decisions, beyond which the search begins with Fisher scoring
_BLOCK = 15_000  # decisions times parameter vectors, evaluated at once
_DEEP = {"lapse": 0.5, "lapse_depth": 0.9}  # a start at which the limit often hardly binds
_LEAST_TESTS = 5  # decisions made after an agent's highest count of offers, needed to consider a patience limit
_LEAST_BAD_OFFERS = 20  # negotiations with an offer beyond the limit, needed to identify a lapse rate of 0
_LEAST_GAIN = 3.0  # the gain in log likelihood needed to accept a patience limit


class Estimate(NamedTuple):
    """A number is identified if the data at least halved the variance that was assumed for it."""

    numbers: dict[str, float]
    errors: dict[str, float]  # standard errors, of the identified numbers alone
    patience: int | None = None


def estimate(
    data: Decisions,
    centre: Mapping[str, float],
    prior_scale: float = 1,
    start: Mapping[str, float] | None = None,
    robust: bool = True,
) -> Estimate:
    """Maximise the likelihood times a normal prior, with mean `centre` and `prior_scale` times each `prior_sd`."""
    if not data.weights.size:
        return Estimate(dict(centre), {})
    posterior = _Posterior(data, _vector(centre), _PRIOR_SD * prior_scale)
    guesses, c = [_vector(start)] if start else _first_guesses(data, centre), data.rows
    best = min(map(posterior.solve, guesses), key=posterior.cost)
    most = int((c.made + 1)[c.offers].max(initial=0))
    limited = posterior._replace(patience=most)
    if most > 1 and (c.answers & (c.made >= most) & (c.last_chance == 0)).sum() >= _LEAST_TESTS:
        rival = min(map(limited.solve, guesses), key=limited.cost)
        if posterior.cost(best) - limited.cost(rival) > _LEAST_GAIN:
            posterior, best = limited, rival
    numbers = dict(zip(RANGES, best.tolist(), strict=True))
    known = {
        name: error for name, error in zip(RANGES, posterior.errors(best, robust).tolist(), strict=True) if error > 0
    }
    if not (_breaches(data) > 0).any():  # large concessions alone are not evidence of lapses
        known.pop("lapse_depth", None)
        numbers |= {"lapse": 0.0, "lapse_depth": centre["lapse_depth"]} if "lapse" in known else {}
        if data.count(c.answers & (c.offer < c.limit)) < _LEAST_BAD_OFFERS:
            known.pop("lapse", None)
    return Estimate(numbers, known, most if posterior is limited else None)


def _breaches(data: Decisions) -> Array:
    """How far beyond its limit each price that it named or accepted was, as a share of the limit."""
    c = data.rows
    return np.asarray(((c.limit - np.where(c.offers, c.price, c.offer)) / c.scale)[c.offers | c.accepts])


def _vector(numbers: Mapping[str, float]) -> Array:
    return np.array([numbers[name] for name in RANGES])


def _column(values: Array) -> Array:
    """One parameter as a column. A constant one is a single row, so that what depends on it is computed once."""
    return values[: 1 if values.min() == values.max() else None, None]


def _first_guesses(data: Decisions, centre: Mapping[str, float]) -> list[Array]:
    """Wide spreads and a deep enough lapse, so that no decision starts out where the likelihood is flat.

    The likelihood has a local maximum at the deepest observed breach, so a second guess starts from a far deeper lapse.
    """
    c, guess = data.rows, dict(centre)
    for name in ("opening_spread", "concession_spread", "acceptance_spread", "overshoot_spread"):
        guess[name] = max(guess[name], 0.15)
    if (first := c.opens & c.offers & (c.limit != 0)).any():
        base = c.limit if data.side > 0 else np.minimum(c.base, -1)
        guess["opening"] = float(np.median(((c.price - base) / np.maximum(np.abs(base), 1))[first]))
    guess |= {
        name: min(max(guess[name], 0.03), 0.9) for name in ("lapse", "overshoot", "overshoot_later", "walk", "quit")
    }
    breaches, guesses = _breaches(data), [guess]
    if (breaches > 0).any():
        guess["lapse_depth"] = float(np.quantile(breaches[breaches > 0], 0.97)) + 0.02
        if guess["lapse_depth"] < _DEEP["lapse_depth"]:
            guesses.append(guess | _DEEP)
    return [np.clip(_vector(own), _LEAST, _MOST) for own in guesses]


class _Posterior(NamedTuple):
    data: Decisions
    centre: Array
    widths: Array
    patience: float = np.inf

    def solve(self, start: Array) -> Array:
        """Each number is scaled by its precision. That changes as the spreads narrow, so the search runs again."""
        best = start
        if self.data.rows.move.size > _MANY:
            best, converged = self._scoring(start)
            if converged:
                return best
        for _ in range(4):
            before, unit = self.cost(best), np.diag(self._information(best)) ** -0.5

            def scaled(point: Array, unit: Array = unit) -> tuple[float, Array]:
                cost, gradient = self._cost_and_gradient(point * unit)
                return cost, gradient * unit

            bounds = list(zip(_LEAST / unit, _MOST / unit, strict=True))
            options = {"maxiter": 30, "gtol": 0.03, "maxcor": 30}
            found = minimize(scaled, best / unit, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
            best = np.clip(found.x * unit, _LEAST, _MOST)
            if found.success or before - found.fun < 0.05:
                break
        return best

    def _scoring(self, point: Array) -> tuple[Array, bool]:
        """Newton's method with the scores' outer product as the curvature, which on many decisions needs few steps."""
        weights, lengths = self.data.weights, np.array([[2], [1], [0.5], [0.15]])
        for _ in range(25):
            logs, scores = self._scores(point)
            gradient = (point - self.centre) / self.widths**2 - scores @ weights
            root = np.linalg.cholesky((scores * weights) @ scores.T + np.diag(self.widths**-2))
            step = lsq_linear(root.T, -np.linalg.solve(root, gradient), (_LEAST - point, _MOST - point), "bvls").x
            tried = np.clip(point + lengths * step, _LEAST, _MOST)
            costs = [self._penalty(own) for own in tried] - self._log_likelihoods(tried) @ weights
            gain = self._penalty(point) - logs @ weights - costs.min()
            point = tried[costs.argmin()] if gain > 0 else point
            if gain < 0.05:
                return point, bool(-gradient @ step < 2)
        return point, False

    def cost(self, point: Array) -> float:
        return float(self._penalty(point) - self._log_likelihoods(point[None])[0] @ self.data.weights)

    def errors(self, point: Array, robust: bool) -> Array:
        """Standard errors, clustered by negotiation, and 0 for a number that is not identified.

        If `robust`, each is the larger of two: from the scores' outer product, and from the sandwich, which allows for
        a policy that does not describe the model exactly.
        """
        information = self._information(point)
        variances = np.diag(np.linalg.inv(information)).copy()
        steps = 0.5 * np.diag(information) ** -0.5
        inner = np.flatnonzero((point - steps > _LEAST) & (point + steps < _MOST) & robust)
        shifts = np.diag(steps)[inner]
        slopes = [self._cost_and_gradient(point + s)[1] - self._cost_and_gradient(point - s)[1] for s in shifts]
        curvature = np.reshape(slopes, (len(inner), len(point)))[:, inner] / (2 * steps[inner, None])
        curvature = (curvature + curvature.T) / 2
        if inner.size and np.linalg.eigvalsh(curvature).min() > 0:
            bread = np.linalg.inv(curvature)
            sandwich = np.diag(bread @ information[np.ix_(inner, inner)] @ bread)
            variances[inner] = np.maximum(variances[inner], sandwich)
        return np.where(variances < self.widths**2 / 2, np.sqrt(variances), 0)

    def _log_likelihoods(self, points: Array) -> Array:
        """Log likelihoods by point and negotiation. A few points go at a time, to fit the processor's cache."""
        blocks = np.array_split(points, min(len(points), 1 + len(points) * self.data.rows.move.size // _BLOCK))
        numbers = (dict(zip(RANGES, map(_column, block.T), strict=True)) for block in blocks)
        logs = (self.data.log_likelihoods(own, self.patience) for own in numbers)
        return np.vstack([np.broadcast_to(own, (len(b), own.shape[-1])) for own, b in zip(logs, blocks, strict=True)])

    def _scores(self, point: Array) -> tuple[Array, Array]:
        """Each negotiation's log likelihood, and its gradient."""
        steps = np.where(point + _EPSILON > _MOST, -_EPSILON, _EPSILON)
        logs = self._log_likelihoods(np.vstack([point, point + np.diag(steps)]))
        return logs[0], (logs[1:] - logs[0]) / steps[:, None]

    def _penalty(self, point: Array) -> float:
        return float((((point - self.centre) / self.widths) ** 2).sum() / 2)

    def _cost_and_gradient(self, point: Array) -> tuple[float, Array]:
        logs, scores = self._scores(point)
        weights = self.data.weights
        return self._penalty(point) - float(logs @ weights), (point - self.centre) / self.widths**2 - scores @ weights

    def _information(self, point: Array) -> Array:
        scores = self._scores(point)[1]
        return np.asarray((scores * self.data.weights) @ scores.T + np.diag(self.widths**-2))
