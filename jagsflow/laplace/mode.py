"""The mode of a model without groups, by Newton's method."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.laplace.density import LogPosterior
from jagsflow.laplace.derivatives import differentiate
from jagsflow.model.terms.base import RESPONSE

NO_EFFECTS = np.zeros(0)
_MAX_STEPS = 200
_HALVINGS = 40
_MOST_QUADRATURES = 30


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


@np.errstate(all="ignore")
def climb[T](
    height: Callable[[Floats], Floats],
    newton: Callable[[Floats], tuple[Floats, Floats, list[T]]],
    starts: Floats,
    tolerance: float,
) -> list[tuple[Floats, float, float, T]]:
    """Step uphill from each row of `starts`, until `newton` promises under `tolerance`.

    That gives each point's step, its promise and any findings. The results are each climb's end,
    its height, and the last promise and findings.
    """
    points, tops, active = starts.copy(), height(starts), np.arange(len(starts))
    last: dict[int, tuple[float, T]] = {}
    for steps_left in reversed(range(_MAX_STEPS)):
        steps, promises, found = newton(points[active])
        last |= zip(active, zip(promises, found, strict=True), strict=True)
        going = (promises > tolerance) & bool(steps_left)
        active = low = active[going]
        steps = steps[going]
        for _ in range(_HALVINGS):
            if not len(low):
                break
            rose = (heights := height(trials := points[low] + steps)) > tops[low]
            points[low[rose]], tops[low[rose]] = trials[rose], heights[rose]
            low, steps = low[~rose], steps[~rose] / 2
        if not len(active := np.setdiff1d(active, low) if len(low) else active):
            break
    return [(points[k], tops[k], *last[k]) for k in range(len(starts))]


def positive_inverse(bends: Floats) -> Floats:
    """Each one's inverse, made positive definite where the surface is not concave, or NaN."""
    usable = np.isfinite(bends).all(axis=(-2, -1), keepdims=True)
    bends = np.where(usable, bends, 0)
    scale = np.sqrt(abs(bends.diagonal(0, -2, -1)))[..., None] + 1e-150
    values, vectors = np.linalg.eigh(bends / scale / scale.mT)
    vectors = vectors / scale
    inverses = vectors / np.maximum(abs(values), 1e-12)[..., None, :] @ vectors.mT
    return np.where(usable, inverses, np.nan)
