"""Plausible values for the censored rows."""

from typing import Any

import numpy as np
import pandas as pd

from jagsflow.core import limits
from jagsflow.core.arrays import Floats
from jagsflow.families.catalogue import Residual
from jagsflow.results.draws import Draws
from jagsflow.results.subsets import take_rows

_NEAR_ZERO, _NEAR_ONE = 1e-300, 1 - 1e-9


def impute(draws: Draws, copies: int, seed: int) -> pd.DataFrame:
    """Each copy uses a posterior draw of its own, so that copies differ as much as they should."""
    spec, family = draws.spec, draws.spec.family
    limits.check_stored(len(spec.index) * copies, "Ask for fewer copies at a time.")
    rng = np.random.default_rng(seed)
    hidden = np.flatnonzero(~spec.response.exact)
    bounds, rows = spec.response[hidden], take_rows(spec.design.matrices, hidden)
    lower, upper = family.to_working(bounds.lower), family.to_working(bounds.upper)
    # Rounding, or an underflow to 0, must not put a value on or outside its bounds.
    least = np.nextafter(np.maximum(bounds.lower, 0 if family.positive else -np.inf), np.inf)

    values = np.full((copies, len(spec.index)), np.nan)
    values[:, spec.kept] = spec.response.lower
    for copy, k in enumerate(rng.choice(len(draws), copies, replace=copies > len(draws))):
        draw = draws[k : k + 1]
        eta, spread = draw.eta(rows, rng)[0], draw.spread.item()
        residuals = _between(family.residual, lower - eta, upper - eta, spread, rng)
        filled = np.clip(family.from_working(eta + residuals), least, bounds.upper)
        values[copy, spec.kept[hidden]] = filled
    return pd.DataFrame(values.T, spec.index, pd.RangeIndex(1, copies + 1, name="copy"))


def _between(
    residual: Residual, low: Floats, high: Floats, spread: float, rng: np.random.Generator
) -> Floats:
    """Draw residuals between bounds by inversion, in logs where a tail is too thin for that."""
    share = rng.uniform(np.finfo(float).tiny, 1, len(low))

    def target(curve: Any, at_minus_infinity: float, at_infinity: float) -> Floats:
        start = np.where(np.isinf(low), at_minus_infinity, curve(low, spread))
        end = np.where(np.isinf(high), at_infinity, curve(high, spread))
        return np.logaddexp(start + np.log1p(-share), end + np.log(share))

    with np.errstate(all="ignore"):
        below, above = target(residual.logcdf, -np.inf, 0), target(residual.logsf, 0, -np.inf)
        probability = np.exp(below)
        values = residual.quantile(np.clip(probability, _NEAR_ZERO, _NEAR_ONE), spread)
        for far, curve, logs in [
            (probability < _NEAR_ZERO, residual.logcdf, below),
            (probability > _NEAR_ONE, residual.logsf, above),
        ]:
            if far.any():
                start = np.clip(values, low, high)[far]
                values[far] = _invert(curve, logs[far], start, spread)
    return values


def _invert(curve: Any, logs: Floats, start: Floats, spread: float) -> Floats:
    from scipy.optimize.elementwise import bracket_root, find_root

    def gap(value: Floats, wanted: Floats) -> Floats:
        return curve(value, spread) - wanted

    bracket = bracket_root(gap, start - spread, start + spread, args=(logs,)).bracket
    return find_root(gap, bracket, args=(logs,)).x
