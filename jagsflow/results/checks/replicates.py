"""Data sets that the model could have given, censored and truncated as the real one was."""

import numpy as np

from jagsflow.core.arrays import Floats, stand_in
from jagsflow.core.weights import Weights
from jagsflow.data.censored import Censored
from jagsflow.model.draws import Draws, blocks
from jagsflow.results.checks.nonparametric import Curve


def as_reported(values: Censored) -> Floats:
    """A measured value, a limit, or the middle of an interval."""
    return stand_in(values.lower, values.upper)


def replicates(draws: Draws, seed: int, censored: bool = True) -> Floats:
    """`as_reported` for each draw: (draw, row). Unless `censored`, no upper limit hides any."""
    spec, response, rng = draws.spec, draws.spec.response, np.random.default_rng(seed)
    window = spec.observations.window
    floor = -_limits(-as_reported(response), response.left, spec.weights, rng)
    ceiling = _limits(as_reported(response), response.right & censored, spec.weights, rng)
    found = np.empty((len(draws), len(response)))
    for rows in blocks(np.arange(len(response)), len(draws)):
        p = draws.values(spec.layout.rows[rows])
        drawn = window[rows].simulate(p, rng) if window else spec.family.simulate(p, rng)
        found[:, rows] = spec.family.support.from_working(drawn).clip(floor[rows], ceiling[rows])
    if response.interval.any():
        # A value inside one of the data's intervals is reported as that. Its own comes first.
        (rows,), middle = np.nonzero(response.interval), as_reported(response)
        order = rows[np.argsort(response.upper[rows])]
        near = order[np.searchsorted(response.upper[order], found[:, rows]).clip(0, len(rows) - 1)]
        for each in (near, rows):
            own = found[:, rows]
            inside = (response.lower[each] <= own) & (own <= response.upper[each])
            found[:, rows] = np.where(inside, middle[each], own)
    return found


def _limits(
    values: Floats, censored: np.ndarray, weights: Weights, rng: np.random.Generator
) -> Floats:
    """Each row's upper limit. The data show only that a measured row's lay above its value.

    So that is drawn from the Kaplan-Meier estimate of the limits, given as much.
    """
    if not censored.any():
        return np.full(len(values), np.inf)
    least = np.where(censored, values, np.nextafter(values, -np.inf))
    curve = Curve.of(Censored(least, np.where(censored, values, np.inf)), weights=weights)
    shares = curve.before + rng.random(len(values)) * (curve.through - curve.before)
    places = np.searchsorted(curve.mass.cumsum(), shares).clip(0, len(curve.mass) - 1)
    return np.where(censored, values, curve.upper[places])
