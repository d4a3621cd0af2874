"""The mode of the coefficients and group effects, given the hyperparameters."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.laplace.density import LogPosterior
from jagsflow.laplace.derivatives import differentiate
from jagsflow.laplace.mode import climb, positive_inverse


@dataclass(frozen=True, eq=False)
class ConditionalMode:
    """Of the coefficients and the effects, given the rest of theta.

    `covariance` is the coefficients'. The effects move by `response` times a change in those.
    `information` gives the rows' part of the effects' precision, as a sparse matrix. `log_mass` is
    the Laplace approximation of the integral.
    """

    theta: Floats
    effects: Floats
    covariance: Floats
    response: Floats
    information: Callable[[], Any]
    log_mass: float


class EffectsSolver:
    """The effects' precision is sparse, so thousands of levels cost little."""

    def __init__(self, density: LogPosterior) -> None:
        from scipy.sparse import csr_array

        self.density, groups = density, density.groups
        self._values = np.hstack([group.values for group in groups])
        self._places = np.hstack(
            [
                start + len(group.slopes) * group.codes[:, None] + np.arange(len(group.slopes))
                for group, start in zip(groups, density.edges, strict=False)
            ]
        )
        blocks, rows = density.basis.blocks, len(density.rows)
        self._equations = np.array([block.equation for block in blocks for _ in block.names])
        # From each row's locations, equation by equation, to the effects that shift them.
        shifted = self._equations * rows + np.arange(rows)[:, None]
        cells = self._values.ravel(), (self._places.ravel(), shifted.ravel())
        shape = density.edges[-1], len(density.basis.equations) * rows
        self._gather = csr_array(cells, shape=shape)

    def recentred(self, mode: ConditionalMode) -> ConditionalMode:
        """The same mode, once any hidden values' quadrature is laid there."""
        if not self.density.has_hidden:
            return mode
        self.density = self.density.near(mode.theta, mode.effects)
        return self.mode(mode.theta, mode.effects)

    def mode(self, theta: Floats, effects: Floats, tolerance: float = 1e-3) -> ConditionalMode:
        from scipy.sparse.linalg import splu

        density, width = self.density, self.density.basis.width
        rest = theta[width:]
        roots = [density.precision_root(theta, k) for k in range(len(density.groups))]
        precisions = [root.T @ root for root in roots]

        def parts(point: Floats) -> tuple[Floats, Floats]:
            return np.concatenate([point[:width], rest]), point[width:]

        def height(point: Floats) -> float:
            theta, effects = parts(point)
            return float(density(theta, effects)) + density.barrier(theta)

        def newton(point: Floats) -> tuple[Floats, float, tuple[Any, ...]]:
            theta, effects = parts(point)
            own = differentiate(density, theta, effects)
            gradient, stiffness = density.prior_derivatives(theta)
            pulls = [
                (u @ q).ravel() for u, q in zip(density.split(effects), precisions, strict=True)
            ]
            force = self._gather @ own.row_gradient.ravel() - np.concatenate(pulls)
            coupling = self._gather @ own.row_across.mT.reshape(-1, width)
            matrix = self._matrix(own.row_bend, precisions).T  # SuperLU takes columns
            factor = splu(matrix, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0)
            solved = factor.solve(np.column_stack([force, -coupling]))
            alone, response = solved[:, 0], solved[:, 1:]
            schur = own.bend + stiffness[:width, :width] + coupling.T @ response
            covariance, gradient = positive_inverse(schur), own.gradient + gradient[:width]
            step = covariance @ (gradient - coupling.T @ alone)
            shift = alone + response @ step
            found = covariance, response, own.row_bend, factor
            return np.concatenate([step, shift]), gradient @ step + force @ shift, found

        start = np.concatenate([theta[:width], effects])
        try:
            point, top, promise, found = climb(height, newton, start, tolerance)
        except RuntimeError:  # SuperLU's, for a matrix that has overflowed
            nothing = np.full((len(start), width), np.nan)
            return ConditionalMode(theta, effects, nothing[:width], nothing, list, -np.inf)
        covariance, response, curvature, factor = found
        with np.errstate(all="ignore"):
            volume = np.linalg.slogdet(covariance)[1] - np.log(abs(factor.U.diagonal())).sum()
        log_mass = top + (min(promise, 1) + volume) / 2
        log_mass = log_mass if np.isfinite(log_mass) else -np.inf
        information = partial(self._matrix, curvature, [0 * each for each in precisions])
        return ConditionalMode(*parts(point), covariance, response, information, log_mass)

    def _matrix(self, curvature: Floats, precisions: list[Floats]) -> Any:
        from scipy.sparse import csr_array

        slots, rows, starts = self._pattern
        bends = curvature[np.ix_(self._equations, self._equations)].T
        products = bends * self._values[:, :, None] * self._values[:, None, :]
        groups = zip(self.density.groups, precisions, strict=True)
        priors = [np.tile(precision.ravel(), len(group.levels)) for group, precision in groups]
        cells = np.bincount(slots, np.concatenate([products.ravel(), *priors]))
        return csr_array((cells, rows, starts), shape=(len(starts) - 1,) * 2)

    @cached_property
    def _pattern(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where each row's and each level's products go among the matrix's cells."""
        size = self.density.edges[-1]
        blocks = [self._places, *self.density.split(np.arange(size))]
        keys = np.concatenate([(b[:, :, None] * size + b[:, None, :]).ravel() for b in blocks])
        cells, slots = np.unique(keys, return_inverse=True)
        starts = np.searchsorted(cells, np.arange(size + 1) * size)
        return slots, (cells % size).astype(np.int32), starts.astype(np.int32)
