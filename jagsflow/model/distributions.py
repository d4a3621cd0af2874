"""The BUGS distributions that a prior can have."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class PriorDistribution:
    arguments: str  # those marked + must be positive
    kernel: Callable[..., Any]  # the log density, up to a constant
    centre: Callable[..., float] = lambda first, *_: first
    support: Callable[..., tuple[float, float]] = lambda *_: (-math.inf, math.inf)


def _positive(*_: float) -> tuple[float, float]:
    return 0, math.inf


def _t(x: Any, mean: float, precision: float, df: float) -> Any:
    return -(df + 1) / 2 * np.log1p(precision * (x - mean) ** 2 / df)


def _logistic(x: Any, mean: float, rate: float) -> Any:
    return rate * (x - mean) - 2 * np.logaddexp(0, rate * (x - mean))


def _lognormal(x: Any, mean: float, precision: float) -> Any:
    return -precision / 2 * (np.log(x) - mean) ** 2 - np.log(x)


def _gamma(x: Any, shape: float, rate: float, power: float = 1) -> Any:
    return (shape * power - 1) * np.log(x) - (rate * x) ** power


def _weibull(x: Any, shape: float, rate: float) -> Any:
    return (shape - 1) * np.log(x) - rate * x**shape


def _pareto(x: Any, alpha: float, _: float) -> Any:
    return -(alpha + 1) * np.log(x)


def _beta(x: Any, a: float, b: float) -> Any:
    return (a - 1) * np.log(x) + (b - 1) * np.log1p(-x)


DISTRIBUTIONS = {
    name: PriorDistribution(*fields)  # type: ignore[arg-type]
    for name, fields in {
        "dnorm": ("mean, +precision", lambda x, m, t: -t / 2 * (x - m) ** 2),
        "dt": ("mean, +precision, +df", _t),
        "dlogis": ("mean, +rate", _logistic),
        "ddexp": ("mean, +rate", lambda x, m, t: -t * abs(x - m)),
        "dunif": ("lower, upper", lambda x, a, b: 0 * x, lambda a, b: (a + b) / 2, lambda *ab: ab),
        "dlnorm": ("meanlog, +precision", _lognormal, lambda m, t: np.exp(m), _positive),
        "dgamma": ("+shape, +rate", _gamma, lambda a, b: a / b, _positive),
        "dgen.gamma": (
            "+shape, +rate, +power",
            _gamma,
            lambda a, b, c: a ** (1 / c) / b,
            _positive,
        ),
        "dexp": ("+rate", lambda x, b: -b * x, lambda b: 1 / b, _positive),
        "dchisqr": ("+df", lambda x, k: _gamma(x, k / 2, 0.5), lambda k: k, _positive),
        "dweib": ("+shape, +lambda", _weibull, lambda v, b: b ** (-1 / v), _positive),
        "dpar": ("+alpha, +minimum", _pareto, lambda a, c: c + c / a, lambda a, c: (c, math.inf)),
        "dbeta": ("+a, +b", _beta, lambda a, b: a / (a + b), lambda *_: (0, 1)),
    }.items()
}
