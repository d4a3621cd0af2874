"""The simulation error of the upper limits, and the two ways to bring it under 2%.

With up to three parameters, the posterior that JAGS sampled is integrated on a lattice, which takes
milliseconds and stores nothing. With more, the chains run on (see `more_draws`).
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from jagsflow.codegen.source import FormulaSource
from jagsflow.core.arrays import Floats, quantiles
from jagsflow.core.quadrature import GOLDEN, PLASTIC
from jagsflow.laplace.modes import Modes
from jagsflow.model.draws import Draws
from jagsflow.model.specification import Specification
from jagsflow.results.subsets import subsets
from jagsflow.results.summary import LEVEL
from jagsflow.sampling.run import Run
from jagsflow.tuning.proposals import Proposals

TARGET = 0.016  # under 2% by enough to allow for the error of this error
MOST_WORK = 20_000_000  # draws times the terms of the likelihood
JUDGING_DRAWS = 8000  # enough to know the error to a tenth of itself
_LEAST_EFFICIENCY = 0.05  # of the points' weights, under which the approximation is a poor one
_MOST_PARAMETERS = 3  # in more, a lattice gains little on random draws
_FEWEST_POINTS, _MOST_POINTS = 1597, 46_368  # Fibonacci numbers, which spread best
_WIDENING = 1.3  # so that the lattice is fine in the tails too
_COMPARED = np.array([0.001, 0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99, 0.999])  # quantiles
_MOST_ERRORS = 4.5  # standard errors, which chance exceeds in under 1 fit in 5,000
_IRRATIONALS = {1: [], 2: [GOLDEN], 3: PLASTIC}


def simulation_error(parts: list[Draws], effective_draws: float) -> float:
    """The largest relative sd, from seed to seed, of a mean's or a 95th percentile's limit."""
    support = parts[0].spec.family.support
    chosen = [each for each in subsets(parts[0].spec).each if not (each.below or each.above)]

    def figures(draws: Draws) -> Iterator[Floats]:
        for values in (subset.distribution(draws) for subset in chosen):
            yield values.mean()
            if not support.discrete:  # near enough to the percentile for this purpose
                yield support.from_working(values.moments[0] + 1.645 * values.moments[1])

    if not (chosen and parts[0].spec.family.has_law):  # those limits are infinite, or extrapolated
        return 0
    found = np.hstack([[*figures(draws)] for draws in parts])
    low, middle, high = quantiles(found, [LEVEL - 0.025, 0.5, LEVEL + 0.025]).T
    with np.errstate(all="ignore"):
        size = np.maximum(abs(high), 2 * (high - middle))  # a limit near 0 is no less precise
        step = np.log(high / low) if support.floor == 0 else (high - low) / size
    error = step[np.isfinite(step)].max(initial=0) / 0.05
    return float(error * np.sqrt(LEVEL * (1 - LEVEL) / effective_draws))


def effective_draws(spec: Specification, run: Run) -> float:
    """Of the parameters but the groups' effects, which come last."""
    return float(np.nan_to_num(run.diagnostics.ess[: spec.parameters.size].min(), nan=1))


def has_lattice(source: FormulaSource) -> bool:
    """Whether there are few parameters, and the one mode's proposals cover their posterior."""
    layout = source.spec.layout
    is_plain = not (layout.is_regression or layout.series)
    return is_plain and layout.parameters.size <= _MOST_PARAMETERS and source.modes.is_simple


def on_lattice(draws: Draws, modes: Modes, error: float, run: Run) -> Draws | None:
    """Weighted points in place of `draws`, the more the larger their `error`, if they fit.

    The lattice is laid by the approximation, so the draws have the last word on whether it does.
    """
    size = draws.spec.parameters.size
    count = int(np.clip(error / TARGET * 1000 * 3 ** (size - 2), _FEWEST_POINTS, _MOST_POINTS))
    mode, seed = modes.each[0], run.settings.seed
    if count * len(mode.density.rows) > MOST_WORK:
        return None
    # A random shift keeps the integral unbiased, and lets another seed show its error.
    steps = np.arange(count) + np.random.default_rng(seed).uniform(0.01, 0.99)
    lattice = np.column_stack([np.outer(steps, _IRRATIONALS[size]) % 1, steps / count])
    scores = _WIDENING * ndtri(lattice)
    z, proposed = Proposals.fitted(mode.log_density, size).from_scores(scores)
    with np.errstate(all="ignore"):
        theta, effects, jacobian = mode.parameters(z)
        logs = mode.density(theta, effects) + jacobian - proposed.sum(axis=1)
    logs = np.fmax(logs - (scores**2).sum(axis=1) * (1 - _WIDENING**-2) / 2, -np.inf)
    weights = np.exp(logs - logs.max())
    kept = weights > 1e-10
    points = Draws(draws.spec, theta[kept], [], weights[kept] / weights[kept].sum())
    is_fine = weights.sum() ** 2 / (weights @ weights) > count * _LEAST_EFFICIENCY
    return points if is_fine and _agree(points, draws, effective_draws(draws.spec, run)) else None


def _agree(points: Draws, draws: Draws, effective: float) -> bool:
    """Whether the draws have the points' quantiles, within their Monte Carlo error."""
    marks = quantiles(points.theta.T, _COMPARED, points.weights)
    shares = (draws.theta.T[:, None] <= marks[..., None]).mean(axis=-1)
    # On the scale of the arcsine of the root, a share's error is the same in the tails.
    gaps = np.arcsin(np.sqrt(shares)) - np.arcsin(np.sqrt(_COMPARED))
    return bool(2 * abs(gaps).max() * np.sqrt(effective) < _MOST_ERRORS)
