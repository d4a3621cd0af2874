"""JAGS's functions in NumPy. For `ARRAY_FUNCTIONS`, the first axis is the row of a loop."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import special

from jagsflow.bugs.distributions import DISTRIBUTIONS, JagsDistribution
from jagsflow.bugs.multivariate import inverse, log_determinant
from jagsflow.core.arrays import Floats

type Function = Callable[..., Floats]

_EPSILON = float(np.finfo(float).eps)
_NORMAL_UNDERFLOW = -37.5193


def _combine(*arguments: Floats) -> Floats:
    """`c()`: one vector a row, with matrices read down their columns."""
    rows = max(len(argument) for argument in arguments)
    flat = [argument.reshape(len(argument), -1, order="F") for argument in arguments]
    return np.concatenate([np.broadcast_to(each, (rows, each.shape[1])) for each in flat], axis=1)


def _along_rows(function: Callable[..., Any], **options: Any) -> Function:
    return lambda *arguments: function(_combine(*arguments), axis=1, **options)


def _matrix(a: Floats) -> Floats:
    return a.reshape(a.shape + (1,) * (3 - a.ndim))


def _matrix_product(a: Floats, b: Floats) -> Floats:
    a, b = _matrix(a), _matrix(b)
    if a.shape[2] == 1 and a.shape[1] == b.shape[1]:
        a = a.mT
    return a @ (b if a.shape[2] == b.shape[1] else b.mT)


def _order(x: Floats) -> Floats:
    return np.argsort(_combine(x), axis=1, kind="stable") + 1.0


def _rank(x: Floats) -> Floats:
    return _order(_order(x))


def _inner_product(a: Floats, b: Floats) -> Floats:
    return (_combine(a) * _combine(b)).sum(axis=1)


def _transpose(a: Floats) -> Floats:
    return _matrix(a).mT


def _interval(x: Floats, cuts: Floats) -> Floats:
    """The cuts passed before the first that is not: as a function, they need not increase."""
    passed = np.logical_and.accumulate(x[:, None] > _combine(cuts), axis=1)
    return np.where(np.isnan(x), np.nan, passed.sum(axis=1))


def _product(a: Floats, b: Floats) -> Floats:
    """0 times anything is 0, as in y * log(y)."""
    product = a * b
    return np.where((a == 0) | (b == 0), 0, product) if np.isnan(product).any() else product


def _phi(z: Floats) -> Floats:
    """Where a finite z would round it to 0 or 1, JAGS keeps it one epsilon away."""
    p = special.ndtr(z)
    inside = np.where(z <= _NORMAL_UNDERFLOW, _EPSILON, np.where(p == 1, 1 - _EPSILON, p))
    return np.where(np.isinf(z), p, inside)


def _rounded(x: Floats, digits: Floats) -> Floats:
    """Only the fraction is scaled, which settles values such as 1.15 as JAGS does."""
    digits = np.floor(digits + 0.5)
    whole, scale = np.trunc(x), 10 ** np.abs(digits)
    fine, coarse = whole + np.rint((x - whole) * scale) / scale, np.rint(x / scale) * scale
    return np.select([np.isinf(x), digits > 0], [x, fine], coarse)


def _interpolate(x: Floats, knots: Floats, heights: Floats) -> Floats:
    return np.vectorize(np.interp, signature="(),(k),(k)->()")(x, knots, heights)


def _of_distribution(name: str, law: JagsDistribution) -> dict[str, Function]:
    """`dnorm`, `pnorm`, `qnorm` and `logdensity.norm`. JAGS has only the last for two of them."""
    if name in ("dbern", "dunif"):
        return {f"logdensity.{name[1:]}": law.log_density}
    return {
        name: lambda x, *parameters: np.exp(law.log_density(x, *parameters)),
        f"logdensity.{name[1:]}": law.log_density,
        f"p{name[1:]}": lambda x, *parameters: np.exp(law.log_cdf(x, *parameters)),
        f"q{name[1:]}": law.quantile,
    }


_TRIGONOMETRY = ("cos", "cosh", "sin", "sinh", "tan", "tanh")
ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": lambda *terms: reduce(np.subtract, terms) if len(terms) > 1 else -terms[0],
    "*": _product,
    "/": np.divide,
    **dict.fromkeys(("^", "**", "pow"), np.power),
    "==": np.equal,
    "equals": lambda a, b: np.abs(a - b) < 16 * _EPSILON,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "&&": np.logical_and,
    "||": np.logical_or,
    "ifelse": np.where,
    "step": lambda x: x >= 0,
    "round": lambda x: np.floor(x + 0.5),
    "dround": _rounded,
    "dsum": lambda *terms: reduce(np.add, terms),
    "logit": special.logit,
    "ilogit": special.expit,
    "probit": special.ndtri,
    "phi": _phi,
    "cloglog": lambda p: np.log(-np.log(1 - p)),
    "icloglog": lambda x: 1 - np.exp(-np.exp(x)),  # rounds to 0 where JAGS's does
    "loggam": special.gammaln,
    "logfact": lambda x: special.gammaln(x + 1),
    **{name: getattr(np, name) for name in ("abs", "exp", "log", "sqrt", "trunc")},
    **{name: getattr(np, name) for name in _TRIGONOMETRY},
    **{a + name: getattr(np, "arc" + name) for name in _TRIGONOMETRY for a in ("a", "arc")},
    **{
        alias: function
        for name, law in DISTRIBUTIONS.items()
        if not any(law.ranks)
        for alias, function in _of_distribution(name, law).items()
    },
}

ARRAY_FUNCTIONS: dict[str, Function] = {
    **{name: _along_rows(getattr(np, name)) for name in ("sum", "prod", "mean", "max", "min")},
    "sd": _along_rows(np.std, ddof=1),
    "sort": _along_rows(np.sort),
    "order": _order,
    "rank": _rank,
    "c": _combine,
    "inprod": _inner_product,
    "%*%": _matrix_product,
    "t": _transpose,
    "inverse": lambda a: inverse(_matrix(a)),
    "logdet": lambda a: log_determinant(_matrix(a)),
    "dinterval": _interval,
    "interp.lin": _interpolate,
}
FUNCTIONS = ELEMENTWISE | ARRAY_FUNCTIONS


def repeater(times: Floats) -> Function:
    """`rep(x, times)`: one count repeats the whole of x, and several repeat its elements."""
    counts = times.astype(int).ravel()
    tile = partial(np.tile, reps=(1, counts[0]))
    repeat = partial(np.repeat, repeats=counts, axis=1)
    return lambda x: (tile if len(counts) == 1 else repeat)(_combine(x))
