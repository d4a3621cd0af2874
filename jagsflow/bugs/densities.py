"""The common distributions in closed form, with JAGS's parameters.

Importing scipy.stats takes longer than most fits, and each call to it longer than the arithmetic.
The formulas hold for valid parameters, inside the support.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from scipy.special import betainc, betaln, gammaln, xlog1py, xlogy

from jagsflow.core.arrays import Floats
from jagsflow.families.tails import extreme_value_logcdf, gamma_logcdf, gamma_logsf

type Formula = Callable[..., Any]

_LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2


class Formulas(NamedTuple):
    """The first three take x and then the parameters. `moments` gives the mean and the sd."""

    log_density: Formula
    log_cdf: Formula
    log_sf: Formula
    moments: Formula


def _symmetric(power: float, log_density: Formula, log_cdf: Formula, sd: float) -> Formulas:
    """From the standard form, with a location mu and a scale tau^-power."""
    return Formulas(
        lambda x, mu, tau, *k: log_density((x - mu) * tau**power, *k) + power * np.log(tau),
        lambda x, mu, tau, *k: log_cdf((x - mu) * tau**power, *k),
        lambda x, mu, tau, *k: log_cdf((mu - x) * tau**power, *k),
        lambda mu, tau, *k: (mu, sd * tau**-power),
    )


def _t_density(z: Floats, k: Floats) -> Floats:
    k = np.minimum(k, 1e100)  # infinitely many degrees of freedom give the normal
    return -(k + 1) / 2 * np.log1p(z * z / k) - np.log(k) / 2 - betaln(0.5, k / 2)


def _laplace_cdf(z: Floats) -> Floats:
    return np.where(z < 0, z - np.log(2), np.log1p(-np.exp(-np.abs(z)) / 2))


def _weibull_density(x: Floats, v: Floats, rate: Floats) -> Floats:
    return np.log(v * rate) + xlogy(v - 1, x) - rate * x**v


def _gamma_density(x: Floats, r: Floats, rate: Floats, b: Any = 1.0) -> Floats:
    return b * r * np.log(rate) + np.log(b) - gammaln(r) + xlogy(b * r - 1, x) - (rate * x) ** b


def _gamma_moments(r: Floats, rate: Floats, b: Any = 1.0) -> tuple[Floats, Floats]:
    mean, square = special.poch(r, 1 / b), special.poch(r, 2 / b)
    return mean / rate, np.sqrt(square - mean**2) / rate


def _lognormal_moments(mu: Floats, tau: Floats) -> tuple[Floats, Floats]:
    mean = np.exp(mu + 0.5 / tau)
    return np.where(np.isfinite(mean), mean, np.exp(mu)), mean * np.sqrt(np.expm1(1 / tau))


def _binomial_density(x: Floats, p: Floats, n: Floats) -> Floats:
    return xlogy(x, p) + xlog1py(n - x, -p) - np.log(n + 1) - betaln(x + 1, n - x + 1)


def _negative_binomial_density(x: Floats, p: Floats, r: Floats) -> Floats:
    """A size of 0 puts all the mass at 0."""
    choices = np.where(x == 0, 0, -betaln(x + 1, r) - np.log(x + r))
    return xlogy(r, p) + xlog1py(x, -p) + choices


def _log_share(chosen: Callable[[Floats, Floats], Any]) -> Formula:
    def log_share(x: Floats, p: Floats) -> Floats:
        levels = np.arange(1.0, p.shape[-1] + 1)
        return np.log((p * chosen(x[..., None], levels)).sum(axis=-1) / p.sum(axis=-1))

    return log_share


def _categorical_moments(p: Floats) -> tuple[Floats, Floats]:
    levels = np.arange(1.0, p.shape[-1] + 1)
    mean, square = (p @ levels**power / p.sum(axis=-1) for power in (1, 2))
    return mean, np.sqrt(np.abs(square - mean**2))


def _special_case(general: Formulas, parameters: Formula) -> Formulas:
    def given_x(formula: Formula) -> Formula:
        return lambda x, *own: formula(x, *parameters(*own))

    density, cdf, sf = map(given_x, general[:3])
    return Formulas(density, cdf, sf, lambda *own: general.moments(*parameters(*own)))


def _by_element(power: int) -> Formulas:
    """Independent normals stand for a vector, whose matrix is its precision to that power."""
    return _special_case(_NORMAL, lambda mu, matrix, *_: (mu, matrix.diagonal(0, 1, 2) ** power))


_NORMAL = _symmetric(0.5, lambda z: -z * z / 2 - _LOG_ROOT_TWO_PI, special.log_ndtr, 1)
_GAMMA = Formulas(
    _gamma_density,
    lambda x, r, rate, b=1.0: gamma_logcdf(r, b * np.log(rate * x)),
    lambda x, r, rate, b=1.0: gamma_logsf(r, b * np.log(rate * x)),
    _gamma_moments,
)
_BINOMIAL = Formulas(
    _binomial_density,
    lambda x, p, n: np.log(betainc(n - x, x + 1, 1 - p)),
    lambda x, p, n: np.log(betainc(x + 1, n - x, p)),
    lambda p, n: (n * p, np.sqrt(n * p * (1 - p))),
)
FORMULAS = {
    "norm": _NORMAL,
    # The scale stands in for the sd, which few degrees of freedom leave infinite.
    "t": _symmetric(0.5, _t_density, lambda z, k: np.log(special.stdtr(k, z)), 1),
    "logis": _symmetric(1, lambda z: 2 * special.log_expit(z) - z, special.log_expit, 1.8138),
    "dexp": _symmetric(1, lambda z: -np.abs(z) - np.log(2), _laplace_cdf, 2**0.5),
    "lnorm": Formulas(
        lambda x, *p: np.where(x == 0, -np.inf, _NORMAL.log_density(np.log(x), *p) - np.log(x)),
        lambda x, *p: _NORMAL.log_cdf(np.log(x), *p),
        lambda x, *p: _NORMAL.log_sf(np.log(x), *p),
        _lognormal_moments,
    ),
    "exp": Formulas(
        lambda x, rate: np.log(rate) - rate * x,
        lambda x, rate: extreme_value_logcdf(np.log(rate * x)),
        lambda x, rate: -rate * x,
        lambda rate: (1 / rate, 1 / rate),
    ),
    "weib": Formulas(
        _weibull_density,
        lambda x, v, rate: extreme_value_logcdf(np.log(rate) + v * np.log(x)),
        lambda x, v, rate: -rate * x**v,
        lambda v, rate: _gamma_moments(np.ones(1), rate ** (1 / v), v),
    ),
    "gamma": _GAMMA,
    "gen.gamma": _GAMMA,
    "chisqr": _special_case(_GAMMA, lambda k: (k / 2, 0.5)),
    "beta": Formulas(
        lambda x, a, b: xlogy(a - 1, x) + xlog1py(b - 1, -x) - betaln(a, b),
        lambda x, a, b: np.log(betainc(a, b, x)),
        lambda x, a, b: np.log(betainc(b, a, 1 - x)),
        lambda a, b: (a / (a + b), np.sqrt(a * b / (a + b + 1)) / (a + b)),
    ),
    "unif": Formulas(
        lambda x, a, b: 0 * x - np.log(b - a),
        lambda x, a, b: np.log((x - a) / (b - a)),
        lambda x, a, b: np.log((b - x) / (b - a)),
        lambda a, b: ((a + b) / 2, (b - a) / 12**0.5),
    ),
    "par": Formulas(
        lambda x, alpha, c: np.log(alpha / x) + alpha * np.log(c / x),
        lambda x, alpha, c: np.log(-np.expm1(alpha * np.log(c / x))),
        lambda x, alpha, c: alpha * np.log(c / x),
        lambda alpha, c: (c * 2 ** (1 / alpha), c / alpha),  # the median, and a scale
    ),
    "bin": _BINOMIAL,
    "bern": _special_case(_BINOMIAL, lambda p: (p, 1.0)),
    "pois": Formulas(
        lambda x, mean: xlogy(x, mean) - mean - gammaln(x + 1),
        lambda x, mean: gamma_logsf(x + 1, np.log(mean)),
        lambda x, mean: gamma_logcdf(x + 1, np.log(mean)),
        lambda mean: (mean, np.sqrt(mean)),
    ),
    "negbin": Formulas(
        _negative_binomial_density,
        lambda x, p, r: np.log(np.where(r == 0, 1, betainc(r, x + 1, p))),
        lambda x, p, r: np.log(np.where(r == 0, 0, betainc(x + 1, r, 1 - p))),
        lambda p, r: (r * (1 - p) / p, np.sqrt(r * (1 - p)) / p),
    ),
    "cat": Formulas(
        _log_share(np.equal),
        _log_share(np.greater_equal),
        _log_share(np.less),
        _categorical_moments,
    ),
    **dict.fromkeys(["mnorm", "mt"], _by_element(1)),
    "mnorm.vcov": _by_element(-1),
}
