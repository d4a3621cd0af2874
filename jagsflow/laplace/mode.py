"""The peak of the likelihood or posterior and its curvature, by Newton's method.

`theta` is the coefficients of `Rows.x`, then the log spread if the family has one.
`effects` is every group term's effects, end to end.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.laplace.rows import Rows
from jagsflow.model.parameters import Unknown, typical_values
from jagsflow.model.specification import Specification

_MAX_STEPS = 200


@dataclass(frozen=True, eq=False)
class Peak:
    """Near it, the effects move by `response @ (change in theta)`, with precision `stiffness`."""

    theta: Floats
    covariance: Floats
    effects: Floats
    response: Floats
    stiffness: Any  # a sparse matrix, or None without groups
    height: float
    found: bool


class Surface:
    """The log-likelihood, with the priors added if `posterior`."""

    def __init__(self, spec: Specification, posterior: bool) -> None:
        self.rows = rows = Rows.of(spec)
        self.width, self.has_spread = rows.x.shape[1], bool(spec.family.spread)
        self.unknowns = spec.unknowns if posterior else []
        self.weights = np.array([unknown.weights for unknown in spec.unknowns])
        self.weights[:, : self.width] = self.weights[:, : self.width] @ rows.basis
        self.walls = np.array([walls(unknown) for unknown in self.unknowns]).reshape(-1, 2).T
        self.edges = np.cumsum([0, *(len(g.levels) for g in spec.design.matrices.groups)])
        self.precision = np.zeros(self.edges[-1])  # of each effect's prior
        # Degrees of freedom that the spread loses. Counting them gives its marginal peak.
        self.fitted = float(self.width * posterior)
        self.z = self._group_matrix() if self.edges[-1] else None

    def spread(self, theta: Floats) -> float:
        return float(np.exp(theta[-1])) if self.has_spread else 1.0

    def eta(self, theta: Floats, effects: Floats) -> Floats:
        fixed = self.rows.x @ theta[: self.width]
        return fixed if self.z is None else fixed + self.z @ effects

    def height(self, theta: Floats, effects: Floats) -> float:
        """-inf outside the priors' support."""
        with np.errstate(all="ignore"):
            spread = np.exp(theta[-1]) if self.has_spread else 1.0
            total = self.rows.count @ self.rows.log_likelihood(self.eta(theta, effects), spread)
            total += self.fitted * np.log(spread) - self.precision @ effects**2 / 2
            total += self._log_priors((self.weights @ theta)[:, None]).sum()
        return float(total) if np.isfinite(total) else -np.inf

    def rough_theta(self) -> Floats:
        """Least squares on typical values, moved inside the priors' support."""
        rows = self.rows
        typical, shares = typical_values(rows.lower, rows.upper), rows.count / rows.count.sum()
        theta = rows.x.T @ (shares * typical)
        if self.has_spread:
            scatter = np.sqrt(shares @ (typical - rows.x @ theta) ** 2)
            theta = np.append(theta, np.log(scatter if scatter > 1e-9 * abs(theta[0]) else 1.0))
        if not np.isfinite(self.walls).any():
            return theta
        low, high = self.walls
        margin = np.minimum((high - low) / 4, self._natural_sizes(theta) / 10)
        return np.linalg.solve(
            self.weights, np.clip(self.weights @ theta, low + margin, high - margin)
        )

    def climb(self, theta: Floats, effects: Floats, tolerance: float) -> Peak:
        """Climb until a step promises less than `tolerance` in log density."""
        height = self.height(theta, effects)
        for _ in range(_MAX_STEPS):
            step, shift, promise, curvature = self._newton(theta, effects)
            if not promise > tolerance:
                break
            size = 1 / max(1.0, abs(step[-1])) if self.has_spread else 1.0
            while size > 1e-12:
                higher = self.height(theta + size * step, effects + size * shift)
                if higher > height:
                    break
                size /= 2
            else:
                break
            theta, effects, height = theta + size * step, effects + size * shift, higher
        covariance, response, stiffness = curvature
        return Peak(
            theta, covariance, effects, response, stiffness, height, found=bool(promise < 1e-2)
        )

    def _newton(self, theta: Floats, effects: Floats) -> tuple[Floats, Floats, float, tuple]:
        x, size = self.rows.x, len(theta)
        with np.errstate(all="ignore"):
            d = self.rows.differentiate(self.eta(theta, effects), self.spread(theta))
            prior_slope, prior_bend = self._prior_derivatives(theta)
        gradient = np.append(d.e @ x, d.s.sum() + self.fitted)[:size] + prior_slope
        pull = -np.column_stack([d.ee[:, None] * x, d.es])
        bend = np.vstack([x.T @ pull, np.append(-d.es @ x, -d.ss.sum())])[:size, :size] + prior_bend
        if self.z is None:
            covariance = _safe_inverse(bend)
            step = covariance @ gradient
            return step, effects, gradient @ step, (covariance, np.zeros((0, size)), None)

        from scipy.sparse import diags_array

        stiffness = self.z.T @ diags_array(-d.ee) @ self.z + diags_array(self.precision)
        coupling = self.z.T @ pull[:, :size]
        force = self.z.T @ d.e - self.precision * effects
        solved = solve_sparse(stiffness, np.column_stack([force, -coupling]))
        alone, response = solved[:, 0], solved[:, 1:]
        covariance = _safe_inverse(bend + coupling.T @ response)
        step = covariance @ (gradient - coupling.T @ alone)
        shift = alone + response @ step
        return step, shift, gradient @ step + force @ shift, (covariance, response, stiffness)

    def _log_priors(self, values: Floats) -> Floats:
        """For a row of values for each unknown. A barrier keeps the peak off a prior's walls."""
        terms = np.zeros_like(values)
        for k, (unknown, low, high) in enumerate(zip(self.unknowns, *self.walls, strict=True)):
            v = values[k]
            terms[k] = unknown.prior.log_kernel(np.exp(v) if unknown.positive else v)
            terms[k] += v * unknown.positive
            terms[k] += np.log(v - low) if low > -np.inf else 0
            terms[k] += np.log(high - v) if high < np.inf else 0
        return terms

    def _prior_derivatives(self, theta: Floats) -> tuple[Any, Any]:
        if not self.unknowns:
            return 0, 0
        values, (low, high) = self.weights @ theta, self.walls
        steps = np.min([self._natural_sizes(theta), values - low, high - values], axis=0) / 1000
        left, at, right = self._log_priors(values[:, None] + steps[:, None] * [-1, 0, 1]).T
        bend = np.maximum(2 * at - left - right, 0) / steps**2
        return (right - left) / (2 * steps) @ self.weights, self.weights.T * bend @ self.weights

    def _natural_sizes(self, theta: Floats) -> Floats:
        sizes = np.append(np.full(self.width, self.spread(theta)), 1)[: len(theta)]
        return abs(self.weights) @ sizes

    def _group_matrix(self) -> Any:
        from scipy.sparse import csr_array

        count, terms = self.rows.codes.shape
        columns = (self.rows.codes + self.edges[:-1]).ravel()
        cells = self.rows.slopes.ravel(), (np.repeat(np.arange(count), terms), columns)
        return csr_array(cells, shape=(count, self.edges[-1]))


def walls(unknown: Unknown) -> Floats:
    """The prior's support, on the scale that is linear in theta."""
    support = np.array(unknown.prior.support, dtype=float)
    with np.errstate(divide="ignore"):
        return np.log(support) if unknown.positive else support


def solve_sparse(symmetric: Any, right: Floats) -> Floats:
    from scipy.sparse.linalg import splu

    return splu(symmetric.tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0).solve(right)


def _safe_inverse(bend: Floats) -> Floats:
    """The inverse, made positive definite where the surface is not concave."""
    if not np.isfinite(bend).all():
        return np.full_like(bend, np.nan)
    scale = np.sqrt(abs(np.diag(bend))) + 1e-150
    values, vectors = np.linalg.eigh(bend / scale / scale[:, None])
    vectors = vectors / scale[:, None]
    return vectors / np.maximum(abs(values), 1e-12) @ vectors.T
