"""Log tail probabilities that SciPy's special functions let underflow."""

from typing import Any

import numpy as np
from scipy import special

from jagsflow.core.arrays import Floats

_TINY = 1e-290
_SMALL = 1.1
_ROUNDED = 1e-3  # under which 1 less the other tail would lose over three digits


def log_difference(larger: Floats, smaller: Floats) -> Floats:
    """log(exp(larger) - exp(smaller))."""
    return larger + np.log(-np.expm1(smaller - larger))


def extreme_value_logcdf(t: Floats) -> Floats:
    return np.where(t < -40, t, np.log(-np.expm1(-np.exp(np.maximum(t, -40)))))


def gamma_logcdf(shape: Any, log_x: Any) -> Floats:
    shape, log_x = np.broadcast_arrays(shape, log_x)
    tail = special.gammainc(shape, np.exp(log_x))
    result = _bounded_log(tail)
    if (far := tail < _TINY).any():
        a, x = shape[far], np.exp(log_x[far])
        series = np.log(special.hyp1f1(1, a + 1, x))
        result[far] = a * log_x[far] - x - special.gammaln(a + 1) + series
    return result


def gamma_logsf(shape: Any, log_x: Any) -> Floats:
    shape, log_x = np.broadcast_arrays(shape, log_x)
    x = np.exp(log_x)
    tail = np.zeros(x.shape)
    # SciPy's series for a small x is twenty times slower than that of the other tail.
    tail[x < _SMALL] = 1 - special.gammainc(shape[x < _SMALL], x[x < _SMALL])
    rest = tail < _ROUNDED
    tail[rest] = special.gammaincc(shape[rest], x[rest])
    result = _bounded_log(tail)
    if (far := tail < _TINY).any():
        a, x = shape[far], np.exp(np.minimum(log_x[far], 700))
        fraction = np.zeros_like(x)  # Legendre's, which needs few terms this far out
        for k in range(8, 0, -1):
            fraction = k * (a - k) / (x - a + 2 * k + 1 + fraction)
        result[far] = a * np.log(x) - x - special.gammaln(a) - np.log(x - a + 1 + fraction)
    return result


def gamma_log_quantile(shape: Any, p: Any) -> Floats:
    x = special.gammaincinv(shape, p)
    near_zero = (np.log(p) + special.gammaln(shape + 1)) / shape
    return np.where(x < _TINY, near_zero, _bounded_log(x))


def _bounded_log(x: Floats) -> Floats:
    bounded = np.array(x.clip(min=_TINY))
    return np.log(bounded, out=bounded)
