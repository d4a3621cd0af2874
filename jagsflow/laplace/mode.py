"""The mode of a model without groups, by Newton's method."""

from dataclasses import dataclass

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.laplace.density import LogPosterior
from jagsflow.laplace.derivatives import differentiate
from jagsflow.model.terms.base import RESPONSE
from jagsflow.tuning.newton import climb, positive_inverse

NO_EFFECTS = np.zeros(0)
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
