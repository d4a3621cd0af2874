"""The mode of a model without groups, by Newton's method."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.laplace.density import LogPosterior

NO_EFFECTS = np.zeros(0)
_MAX_STEPS = 200
_HALVINGS = 40


@dataclass(frozen=True, eq=False)
class Mode:
    """`promise` is twice the gain that one more step would bring."""

    theta: Floats
    covariance: Floats
    prior_bend: Floats  # the priors' part of the precision
    log_density: float
    promise: float


def find_mode(density: LogPosterior, theta: Floats, tolerance: float, freedom: int = 0) -> Mode:
    """The spread loses `freedom` degrees of freedom: counting them gives its marginal mode."""
    layout, designs = density.layout, density.designs
    gain = np.zeros(len(theta))
    gain[layout.scales] = freedom

    def height(theta: Floats) -> float:
        return float(density(theta, NO_EFFECTS)) + density.barrier(theta) + gain @ theta

    def newton(theta: Floats) -> tuple[Floats, float, tuple[Floats, Floats]]:
        first, second = density.rows.differentiate(
            density.predictors(theta, NO_EFFECTS), [*designs]
        )
        gradient, prior_bend = density.prior_derivatives(theta)
        bend = prior_bend.copy()
        for a, (span, x) in enumerate(zip(spans, designs.values(), strict=True)):
            gradient[span] += first[a] @ x + gain[span]
            for b, (other, y) in enumerate(zip(spans, designs.values(), strict=True)):
                bend[span, other] -= x.T * second[a, b] @ y
        covariance = positive_inverse(bend)
        step = covariance @ gradient
        return (
            step / max([1, *abs(step[layout.width :])]),
            gradient @ step,
            (covariance, prior_bend),
        )

    spans = list(layout.coefficients.values())
    theta, top, promise, found = climb(height, newton, theta, tolerance)
    return Mode(theta, *found, top - density.barrier(theta) - gain @ theta, promise)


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
