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
    def height(theta: Floats) -> float:
        return float(density(theta, NO_EFFECTS)) + density.barrier(theta) + gain @ theta

    def newton(theta: Floats) -> tuple[Floats, float, tuple[Floats, Floats]]:
        found = differentiate(density, theta, NO_EFFECTS)
        gradient, prior_bend = density.prior_derivatives(theta)
        gradient += found.gradient + gain
        covariance = positive_inverse(found.bend + prior_bend)
        step = covariance @ gradient
        rash = max([1, *abs(step[density.basis.width :])])  # those are on log scales
        return step / rash, gradient @ step, (covariance, prior_bend)

    theta, top, promise, found = climb(height, newton, theta, tolerance)
    return Mode(density, theta, *found, top - density.barrier(theta) - gain @ theta, promise)


def climb[T](
    height: Callable[[Floats], float],
    newton: Callable[[Floats], tuple[Floats, float, T]],
    point: Floats,
    tolerance: float,
) -> tuple[Floats, float, float, T]:
    """Step uphill until `newton` promises under `tolerance`. Its last findings are returned too."""
    with np.errstate(all="ignore"):
        top = height(point)
        for steps_left in reversed(range(_MAX_STEPS)):
            step, promise, found = newton(point)
            if not (promise > tolerance and steps_left):
                break
            for _ in range(_HALVINGS):
                if (higher := height(point + step)) > top:
                    break
                step = step / 2
            else:
                break
            point, top = point + step, higher
    return point, top, promise, found


def positive_inverse(bend: Floats) -> Floats:
    """The inverse, made positive definite where the surface is not concave."""
    if not np.isfinite(bend).all():
        return np.full_like(bend, np.nan)
    scale = np.sqrt(abs(bend.diagonal())) + 1e-150
    values, vectors = np.linalg.eigh(bend / scale / scale[:, None])
    vectors = vectors / scale[:, None]
    return vectors / np.maximum(abs(values), 1e-12) @ vectors.T
