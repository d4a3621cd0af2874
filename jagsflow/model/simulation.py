"""Random values of a family between bounds, however far out in a tail those lie."""

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.families.base import Curve, Values
from jagsflow.model.likelihood import Observations

_NEAR_ZERO, _NEAR_ONE = 1e-300, 1 - 1e-9


def draw_between(bounds: Observations, p: Values, rng: np.random.Generator) -> Floats:
    """By inversion, in logs where a tail is too thin for that: (draw, row)."""
    family, low, high = bounds.family, bounds.lower, bounds.upper
    shape = np.broadcast(low, *p.values()).shape
    share = rng.uniform(np.finfo(float).tiny, 1, shape)

    def target(curve: Curve, at_minus_infinity: float, at_infinity: float) -> Floats:
        start = np.where(np.isinf(low), at_minus_infinity, curve(low, p))
        end = np.where(np.isinf(high), at_infinity, curve(high, p))
        return np.logaddexp(start + np.log1p(-share), end + np.log(share))

    with np.errstate(all="ignore"):
        below, above = target(family.logcdf, -np.inf, 0), target(family.logsf, 0, -np.inf)
        probability = np.exp(below)
        values = family.quantile(np.clip(probability, _NEAR_ZERO, _NEAR_ONE), p)
        values = np.clip(values, low + family.support.discrete, high)
        for far, curve, logs in [
            (probability < _NEAR_ZERO, family.logcdf, below),
            (probability > _NEAR_ONE, lambda y, own: -family.logsf(y, own), -above),
        ]:
            if far.any() and not family.support.discrete:
                own = {role: np.broadcast_to(value, shape)[far] for role, value in p.items()}
                values[far] = family.solved(curve, logs[far], values[far], own)
    return values
