"""The one log-likelihood of censored rows, behind the MLE, initial values and LOO."""

from typing import Any

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.data.censored import Censored
from jagsflow.families.catalogue import Family, Residual
from jagsflow.families.tails import log_difference

# In spreads. A difference of two probabilities loses the digits of an interval narrower than this.
NARROW_INTERVAL = 1e-4


def log_likelihood(family: Family, response: Censored, eta: Any, spread: Any) -> Floats:
    """Each row's term on the original scale. Rows are the last axis of `eta` and `spread`."""
    lower, upper = family.to_working(response.lower), family.to_working(response.upper)
    terms = working_log_likelihood(family.residual, lower, upper, eta, spread)
    return terms - np.where(response.exact, upper, 0) if family.positive else terms


def working_log_likelihood(
    residual: Residual, lower: Floats, upper: Floats, eta: Any, spread: Any
) -> Floats:
    """Each row's term on the working scale. `spread` is the same for all rows."""
    low, high = lower - eta, upper - eta
    exact, left, right = lower == upper, lower == -np.inf, upper == np.inf
    terms = np.zeros(np.broadcast_shapes(low.shape, np.shape(spread)))
    with np.errstate(all="ignore"):
        for rows, curve, bound in [
            (exact, residual.logpdf, high),
            (left, residual.logcdf, high),
            (right, residual.logsf, low),
        ]:
            if rows.any():
                terms[..., rows] = curve(bound[..., rows], spread)
        if (rows := ~(exact | left | right)).any():
            low, high, width = low[..., rows], high[..., rows], (upper - lower)[rows]
            terms[..., rows] = _between(residual, low, high, spread)
            if (narrow := width < NARROW_INTERVAL * spread).any():
                by_density = residual.logpdf((low + high) / 2, spread) + np.log(width)
                terms[..., rows] = np.where(narrow, by_density, terms[..., rows])
    return terms


def _between(residual: Residual, low: Floats, high: Floats, spread: Any) -> Floats:
    below, above = residual.logcdf(high, spread), residual.logsf(low, spread)
    # The difference keeps its precision in whichever tail is the smaller.
    return np.where(
        below < above,
        log_difference(below, residual.logcdf(low, spread)),
        log_difference(above, residual.logsf(high, spread)),
    )
