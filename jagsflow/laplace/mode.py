"""Newton's method, uphill to one mode.

Without groups it is that of all of theta. With them it is that of the coefficients and the effects,
given the hyperparameters.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.laplace.density import BLOCK_VALUES, LogPosterior
from jagsflow.laplace.derivatives import differentiate
from jagsflow.model.terms.base import RESPONSE
from jagsflow.tuning.newton import climb, positive_inverse

NO_EFFECTS = np.zeros(0)
_MOST_QUADRATURES = 30
_TOLERANCE = 1e-3  # in log density: a stencil takes differences of these heights


@dataclass(frozen=True, eq=False)
class Mode:
    """`promise` is twice the gain that one more step would bring."""

    density: LogPosterior  # with its quadrature laid here
    theta: Floats
    covariance: Floats
    prior_bend: Floats  # the priors' part of the precision
    log_density: float
    promise: float


def find_mode(density: LogPosterior, theta: Floats, tolerance: float, marginal: bool) -> Mode:
    """A spread's `marginal` mode counts the degrees of freedom that the coefficients take from it.

    With hidden values, the quadrature is laid again until the mode no longer moves.
    """
    gain, discrete = np.zeros(len(theta)), density.spec and density.spec.family.support.discrete
    for k, (span, spread, _) in density.basis.equations.items():
        if marginal and spread is not None and not (discrete and k == RESPONSE):
            gain[spread] = span.stop - span.start
    for _ in range(_MOST_QUADRATURES):
        mode = _climbed(density.near(theta, NO_EFFECTS), theta, tolerance, gain)
        if not density.has_hidden or (mode.theta == theta).all():
            break
        theta = mode.theta
    return mode


def _climbed(density: LogPosterior, theta: Floats, tolerance: float, gain: Floats) -> Mode:
    def height(theta: Floats) -> Floats:
        return density(theta, theta[:, :0]) + density.barrier(theta) + theta @ gain

    def newton(theta: Floats) -> tuple[Floats, Floats, list[tuple[Floats, Floats]]]:
        found = differentiate(density, theta, theta[:, :0])
        gradient, prior_bend = density.prior_derivatives(theta)
        gradient += found.gradient + gain
        covariance = positive_inverse(found.bend + prior_bend)
        step = np.matvec(covariance, gradient)
        rash = abs(step[:, density.basis.width :]).max(initial=1)  # those are on log scales
        return step / rash, np.vecdot(gradient, step), [(covariance[0], prior_bend[0])]

    ((theta, top, promise, found),) = climb(height, newton, theta[None], tolerance)
    return Mode(density, theta, *found, top - density.barrier(theta) - gain @ theta, promise)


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
    """Newton's method, with the effects eliminated first.

    Their precision is sparse, so thousands of levels cost little. Many modes are found at once, as
    one block-diagonal system, since a small model's time goes to calls and not to arithmetic.
    If the coefficients are `held`, only the effects move.
    """

    def __init__(self, density: LogPosterior, held: bool = False) -> None:
        from scipy.sparse import csr_array

        self.density, self._held, groups = density, held, density.groups
        self._values = np.hstack([group.values for group in groups])
        each = zip(groups, density.edges, strict=False)
        self._places = np.hstack([start + group.places for group, start in each])
        blocks, rows = density.basis.blocks, len(density.rows)
        self._equations = np.array([b.equation for b in blocks for _ in b.group.values.T])
        # From each row's locations, equation by equation, to the effects that shift them.
        shifted = self._equations * rows + np.arange(rows)[:, None]
        cells = self._values.ravel(), (self._places.ravel(), shifted.ravel())
        shape = density.edges[-1], len(density.basis.equations) * rows
        self._gather = csr_array(cells, shape=shape)
        if density.series:  # a row's second equation is the row before it
            self._values, self._places = (
                np.hstack([each, np.roll(each, 1, axis=0)]) for each in (self._values, self._places)
            )
            self._equations = np.append(self._equations, self._equations + 1)

    def mode(self, theta: Floats, effects: Floats) -> ConditionalMode:
        return self.modes(theta[None], effects[None])[0]

    @np.errstate(all="ignore")
    def modes(self, theta: Floats, effects: Floats) -> list[ConditionalMode]:
        """Uphill from each row of these."""
        density, size = self.density, theta.shape[1]

        def height(points: Floats) -> Floats:
            return density(points[:, :size], points[:, size:]) + density.barrier(points[:, :size])

        found, starts = [], np.hstack([theta, effects])
        step = max(1, BLOCK_VALUES // (len(density.complete_rows) * density.basis.width))
        for some in np.split(starts, range(step, len(starts), step)):
            for point, top, promise, last in climb(height, self._newton, some, _TOLERANCE):
                covariance, response, bends, volume = last
                log_mass = top + (min(promise, 1) + volume) / 2
                log_mass = log_mass if np.isfinite(log_mass) else -np.inf
                described = covariance, response, partial(self._matrix, bends), log_mass
                found.append(ConditionalMode(point[:size], point[size:], *described))
        return found

    def _newton(self, points: Floats) -> tuple[Floats, Floats, list[Any]]:
        """With the effects' precision A, their coupling C and the coefficients' own precision B,
        the coefficients' step has the Schur complement B - C' A^-1 C, and the effects follow it.
        """
        density, width, count = self.density, self.density.basis.width, len(points)
        theta, effects = np.hsplit(points, [density.basis.size])
        roots = [density.precision_root(theta, k) for k in range(len(density.groups))]
        precisions = [root.mT @ root for root in roots]
        pulls = [u @ q for u, q in zip(density.split(effects), precisions, strict=True)]
        rows = differentiate(density, theta, effects)
        gradient, stiffness = density.prior_derivatives(theta)
        # For each effect, the slope and then its couplings with the coefficients.
        right = np.concatenate([rows.row_gradient[:, :, None], -rows.row_across], axis=2)
        right = self._gather @ right.transpose(0, 3, 1, 2).reshape(-1, count * (1 + width))
        right = right.reshape(-1, count, 1 + width).swapaxes(0, 1)
        right[..., 0] -= np.hstack([pull.reshape(count, -1) for pull in pulls])
        # One point's NaN would spread to the others. Its own `bend` is still NaN.
        right, finite = (np.where(np.isfinite(each), each, 0) for each in (right, rows.row_bend))
        solved, log_determinants = _solve(self._matrix(finite, precisions), right)
        alone, response, taken = solved[..., 0], solved[..., 1:], right.mT @ solved
        covariance = positive_inverse(rows.bend + stiffness[:, :width, :width] - taken[:, 1:, 1:])
        gradient = rows.gradient + gradient[:, :width] + taken[:, 1:, 0]
        step = np.matvec(covariance, gradient) * (not self._held)
        steps = np.hstack([step, 0 * theta[:, width:], alone + np.matvec(response, step)])
        volumes = np.linalg.slogdet(covariance).logabsdet - log_determinants
        bends = np.split(rows.row_bend, count, axis=2)
        found = [*zip(covariance, response, bends, volumes, strict=True)]
        return steps, taken[:, 0, 0] + np.vecdot(gradient, step), found

    def _matrix(self, bends: Floats, precisions: list[Floats] | None = None) -> Any:
        """The effects' precision at each point, down the diagonal: the rows', with any priors'."""
        from scipy.sparse import csr_array

        (slots, columns, starts), count = self._pattern, bends.shape[2]
        own = bends[np.ix_(self._equations, self._equations)].transpose(2, 3, 0, 1)
        cells = [(own * self._values[:, :, None] * self._values[:, None, :]).reshape(count, -1)]
        for group, precision in zip(self.density.groups, precisions or [], strict=False):
            cells.append(np.tile(precision.reshape(count, -1), len(group.levels)))
        terms, point, size = np.hstack(cells), np.arange(count)[:, None], len(starts) - 1
        sums = np.bincount((slots[: terms.shape[1]] + point * len(columns)).ravel(), terms.ravel())
        places = (columns + point * size).ravel(), np.append(0, starts[1:] + point * len(columns))
        return csr_array((sums, *(p.astype(np.int32) for p in places)), shape=(count * size,) * 2)

    @cached_property
    def _pattern(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where each row's and each level's products go among the matrix's cells."""
        size = self.density.edges[-1]
        blocks = [self._places, *self.density.split(np.arange(size))]
        keys = np.concatenate([(b[:, :, None] * size + b[:, None, :]).ravel() for b in blocks])
        cells, slots = np.unique(keys, return_inverse=True)
        starts = np.searchsorted(cells, np.arange(size + 1) * size)
        return slots, cells % size, starts


def _solve(matrix: Any, right: Floats) -> tuple[Floats, Floats]:
    """For each point down a symmetric matrix's diagonal: the solution, and the log determinant."""
    from scipy.sparse.linalg import splu

    try:
        factor = splu(matrix.T, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0)
    except RuntimeError:  # SuperLU's, for a matrix that has overflowed
        if len(right) == 1:
            return right * np.nan, np.full(1, np.nan)
        spans = (slice(k, k + right.shape[1]) for k in range(0, matrix.shape[0], right.shape[1]))
        each = [_solve(matrix[s, s], own[None]) for s, own in zip(spans, right, strict=True)]
        return np.vstack([solved for solved, _ in each]), np.hstack([logs for _, logs in each])
    logs = np.log(abs(factor.U.diagonal()))[factor.perm_c].reshape(len(right), -1)
    return factor.solve(right.reshape(-1, right.shape[2])).reshape(right.shape), logs.sum(axis=1)
