"""Priors, read from BUGS text and written back to it as numbers only."""

import ast
import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError, suggest


@dataclass(frozen=True)
class _Distribution:
    arguments: str  # those marked + must be positive
    kernel: Callable[..., Any]  # roughly the log density: see Prior.log_kernel
    support: Callable[..., tuple[float, float]] = lambda *_: (-math.inf, math.inf)


def _positive(*_: float) -> tuple[float, float]:
    return 0, math.inf


_DISTRIBUTIONS = {
    "dnorm": _Distribution("mean, +precision", lambda x, m, t: -t / 2 * (x - m) ** 2),
    "dt": _Distribution(
        "mean, +precision, +df", lambda x, m, t, k: -(k + 1) / 2 * np.log1p(t * (x - m) ** 2 / k)
    ),
    "dlogis": _Distribution(
        "mean, +rate", lambda x, m, t: t * (x - m) - 2 * np.logaddexp(0, t * (x - m))
    ),
    "ddexp": _Distribution("mean, +rate", lambda x, m, t: -np.hypot(1, t * (x - m))),
    "dunif": _Distribution("lower, upper", lambda x, a, b: 0 * x, lambda a, b: (a, b)),
    "dlnorm": _Distribution(
        "meanlog, +precision", lambda x, m, t: -t / 2 * (np.log(x) - m) ** 2 - np.log(x), _positive
    ),
    "dgamma": _Distribution(
        "+shape, +rate", lambda x, a, b: (a - 1) * np.log(x) - b * x, _positive
    ),
    "dexp": _Distribution("+rate", lambda x, b: -b * x, _positive),
    "dchisqr": _Distribution("+df", lambda x, k: (k / 2 - 1) * np.log(x) - x / 2, _positive),
    "dweib": _Distribution(
        "+shape, +lambda", lambda x, v, b: (v - 1) * np.log(x) - b * x**v, _positive
    ),
    "dpar": _Distribution(
        "+alpha, +minimum", lambda x, a, c: -(a + 1) * np.log(x), lambda a, c: (c, math.inf)
    ),
    "dbeta": _Distribution(
        "+a, +b", lambda x, a, b: (a - 1) * np.log(x) + (b - 1) * np.log1p(-x), lambda *_: (0, 1)
    ),
}
_FORM = re.compile(r"\s*(\w+)\s*\((.*?)\)\s*(?:[TI]\s*\((.*)\))?\s*", re.DOTALL)
_OPERATORS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[..., float]] = {
    "pow": math.pow,
    "log": math.log,
    "exp": math.exp,
    "sqrt": math.sqrt,
}


@dataclass(frozen=True)
class Prior:
    """A BUGS distribution with constant arguments, truncated to `lower` and `upper`."""

    distribution: str
    arguments: tuple[float, ...]
    lower: float = -math.inf
    upper: float = math.inf
    default: bool = False

    @property
    def support(self) -> tuple[float, float]:
        lower, upper = _DISTRIBUTIONS[self.distribution].support(*self.arguments)
        return max(lower, self.lower), min(upper, self.upper)

    def log_kernel(self, values: Any) -> Floats:
        """The log density up to a constant, for finding the peak. ddexp's corner is rounded."""
        return _DISTRIBUTIONS[self.distribution].kernel(values, *self.arguments)

    def __str__(self) -> str:
        text = f"{self.distribution}({', '.join(map(number, self.arguments))})"
        cuts = ["" if math.isinf(cut) else number(cut) for cut in (self.lower, self.upper)]
        return f"{text} T({cuts[0]}, {cuts[1]})" if any(cuts) else text


def number(value: float) -> str:
    """A float as BUGS reads it, to the last bit."""
    return repr(float(value) + 0.0).removesuffix(".0")


def read_prior(name: str, text: str, positive: bool) -> Prior:
    """Read a user's prior. That of a positive parameter is cut at 0."""
    context = f"The prior for {name}, {text!r},"
    unreadable = ModelError(
        f"{context} must be one BUGS distribution with numbers as its arguments, "
        "such as 'dgamma(0.001, 0.001)' or 'dnorm(0, pow(100, -2)) T(0, )'."
    )
    if not isinstance(text, str) or not (match := _FORM.fullmatch(text)):
        raise unreadable
    kind, inside, truncation = match.groups()
    if kind not in _DISTRIBUTIONS:
        raise ModelError(f"{context} has an unknown distribution. {suggest(kind, _DISTRIBUTIONS)}")
    try:
        arguments = _constants(inside)
        cuts = re.sub(r",\s*$", ", 1e999", re.sub(r"^\s*,", "-1e999,", truncation or ","))
        lower, upper = _constants(cuts)
    except (SyntaxError, ValueError, TypeError, ArithmeticError, RecursionError, MemoryError):
        raise unreadable from None

    wanted = _DISTRIBUTIONS[kind].arguments.split(", ")
    if len(arguments) != len(wanted) or not all(
        math.isfinite(value) and (value > 0 or role[0] != "+")
        for role, value in zip(wanted, arguments, strict=True)
    ):
        raise ModelError(
            f"{context} must be {kind}({', '.join(wanted).replace('+', 'positive ')})."
        )
    prior = Prior(kind, arguments, lower, upper)
    if positive and prior.support[0] < 0:
        prior = Prior(kind, arguments, 0, upper)
    if not prior.support[0] < prior.support[1]:
        raise ModelError(f"{context} leaves {name} no possible value. Widen or reorder its bounds.")
    # JAGS cannot truncate a uniform, and has no need to.
    return Prior(kind, prior.support) if kind == "dunif" else prior


def _constants(text: str) -> tuple[float, ...]:
    listed = ast.parse(f"[{text.replace('^', '**')}]", mode="eval").body
    if not isinstance(listed, ast.List):
        raise ValueError(text)
    return tuple(map(_constant, listed.elts))


def _constant(node: ast.expr) -> float:
    match node:
        case ast.Constant(int() | float() as value):
            return float(value)
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_constant(operand))
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_constant(left), _constant(right))
        case ast.Call(ast.Name(function), arguments, []) if function in _FUNCTIONS:
            return _FUNCTIONS[function](*map(_constant, arguments))
    raise ValueError(node)


def webexpo(oel: float, worker: str | None = None) -> dict[str, str]:
    """WebExpo's "informedvar" prior for lognormal exposures, to pass as `priors=`.

    `oel` is the exposure limit. Name the `worker` column for the between-worker model,
    `x ~ 1 + (1 | worker)`. The values are from Lavoué et al. 2020, IRSST report R-1065.
    """
    if not 0 < oel < math.inf:
        raise ModelError(f"The exposure limit must be a positive number, not {oel!r}.")
    location = str(Prior("dunif", (math.log(oel) - 20, math.log(oel) + 20)))
    if worker is None:
        return {"mu": location, "sigma": "dlnorm(-0.1744, 2.5523)"}
    return {
        "beta[Intercept]": location,
        "sigma": "dlnorm(-0.4106, 1.9002)",
        f"sd_{worker}": "dlnorm(-0.8786, 1.634)",
    }
