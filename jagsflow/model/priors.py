"""Priors, read from BUGS text and written back to it as numbers only."""

import ast
import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError, suggest
from jagsflow.families.links import Link
from jagsflow.model.distributions import DISTRIBUTIONS

_NORMAL_ON_LINK = ("dnorm", "identity"), ("dlnorm", "log")
_FORM = re.compile(r"\s*([\w.]+)\s*\((.*?)\)\s*(?:[TI]\s*\((.*)\))?\s*", re.DOTALL)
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
        lower, upper = DISTRIBUTIONS[self.distribution].support(*self.arguments)
        return max(lower, self.lower), min(upper, self.upper)

    def log_kernel(self, values: Any) -> Floats:
        """The log density up to a constant, within the support."""
        return DISTRIBUTIONS[self.distribution].kernel(values, *self.arguments)

    @property
    def centre(self) -> float:
        """A value where it has much of its mass."""
        return DISTRIBUTIONS[self.distribution].centre(*self.arguments)

    def __str__(self) -> str:
        text = f"{self.distribution}({', '.join(map(number, self.arguments))})"
        cuts = ["" if math.isinf(cut) else number(cut) for cut in (self.lower, self.upper)]
        return f"{text} T({cuts[0]}, {cuts[1]})" if any(cuts) else text


@dataclass(frozen=True, eq=False)
class StatedPrior:
    """A prior on the quantity `name`, whose `link` is `weights @ theta`."""

    name: str
    prior: Prior
    link: Link
    weights: Floats

    @cached_property
    def walls(self) -> tuple[float, float]:
        """The ends of the support, on the scale of the link."""
        with np.errstate(divide="ignore"):
            low, high = self.link.apply(np.array(self.prior.support, dtype=float))
        return float(low), float(high)

    @cached_property
    def as_normal(self) -> tuple[float, ...] | None:
        """The mean and precision, if it is a whole normal on the scale of the link."""
        kinds = self.prior.distribution, self.link.name
        whole = self.walls == (-math.inf, math.inf)
        return self.prior.arguments if whole and kinds in _NORMAL_ON_LINK else None

    def cut(self, span: slice) -> Self:
        """As a prior on this part of theta."""
        return replace(self, weights=self.weights[span])

    def log_density(self, linked: Floats) -> Floats:
        """Up to a constant, on the scale of the link."""
        if self.as_normal:
            return -self.as_normal[1] / 2 * (linked - self.as_normal[0]) ** 2
        density = self.prior.log_kernel(self.link.inverse(linked)) + self.link.log_slope(linked)
        low, high = self.walls
        if (low, high) == (-math.inf, math.inf):
            return density
        return np.where((low < linked) & (linked < high), density, -np.inf)


class LognormalPrior(str):
    """BUGS text that is meant for the logs of lognormal values, and for no other family."""


def number(value: float) -> str:
    """A float as BUGS reads it, to the last bit."""
    return repr(float(value) + 0.0).removesuffix(".0")


def normal_prior(mean: float, sd: float, on_logs: bool = False) -> Prior:
    """A default, rounded for reading by far less than its own width."""
    mean = round(float(mean), 3 - int(np.floor(np.log10(sd))))
    return Prior("dlnorm" if on_logs else "dnorm", (mean, _rounded(sd**-2.0)), default=True)


def spread_prior(shape: float, ceiling: float) -> Prior:
    return Prior("dgen.gamma", (shape, _rounded(1 / ceiling), 4), default=True)


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")


def read_prior(name: str, text: str, link: Link) -> Prior:
    """Read a user's prior, and cut it to the values that the parameter can take."""
    context = f"The prior for {name}, {text!r},"
    unreadable = ModelError(
        f"{context} must be one BUGS distribution with numbers as its arguments, "
        "such as 'dgamma(0.001, 0.001)' or 'dnorm(0, pow(100, -2)) T(0, )'."
    )
    if not isinstance(text, str) or not (match := _FORM.fullmatch(text)):
        raise unreadable
    kind, inside, truncation = match.groups()
    if kind not in DISTRIBUTIONS:
        raise ModelError(f"{context} has an unknown distribution. {suggest(kind, DISTRIBUTIONS)}")
    try:
        arguments = _constants(inside)
        cuts = re.sub(r",\s*$", ", 1e999", re.sub(r"^\s*,", "-1e999,", truncation or ","))
        lower, upper = _constants(cuts)
    except (SyntaxError, ValueError, TypeError, ArithmeticError, RecursionError, MemoryError):
        raise unreadable from None

    wanted = DISTRIBUTIONS[kind].arguments.split(", ")
    if len(arguments) != len(wanted) or not all(
        math.isfinite(value) and (value > 0 or role[0] != "+")
        for role, value in zip(wanted, arguments, strict=True)
    ):
        raise ModelError(
            f"{context} must be {kind}({', '.join(wanted).replace('+', 'positive ')})."
        )
    prior = Prior(kind, arguments, lower, upper)
    (least, most), (low, high) = link.range, prior.support
    prior = Prior(kind, arguments, least if low < least else lower, most if high > most else upper)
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
    priors = {"mu": location, "sigma": "dlnorm(-0.1744, 2.5523)"}
    if worker is not None:
        priors = {"beta[Intercept]": location, "sigma": "dlnorm(-0.4106, 1.9002)"}
        priors[f"sd_{worker}"] = "dlnorm(-0.8786, 1.634)"
    return {name: LognormalPrior(text) for name, text in priors.items()}
