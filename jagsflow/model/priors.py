"""Priors, read from BUGS text and written back to it as numbers only."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jagsflow.bugs.densities import FORMULAS
from jagsflow.bugs.distributions import DISTRIBUTIONS, POSITIVE
from jagsflow.bugs.functions import ELEMENTWISE
from jagsflow.bugs.syntax import Call, Expression, parse
from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError, suggest
from jagsflow.families.links import Link

# The distributions that a prior can have, and what their arguments are.
CHOICES = {
    "dnorm": "mean, precision",
    "dt": "mean, precision, df",
    "dlogis": "mean, rate",
    "ddexp": "mean, rate",
    "dunif": "lower, upper",
    "dlnorm": "meanlog, precision",
    "dgamma": "shape, rate",
    "dgen.gamma": "shape, rate, power",
    "dexp": "rate",
    "dchisqr": "df",
    "dweib": "shape, lambda",
    "dpar": "alpha, minimum",
    "dbeta": "a, b",
}
_FARTHEST, _CELLS = 20, 2000  # of the midpoint rule over a prior
_NORMAL_ON_LINK = ("dnorm", "identity"), ("dlnorm", "log")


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
        arguments: Any = self.arguments  # floats serve as arrays
        lower, upper = DISTRIBUTIONS[self.distribution].support(arguments)
        return max(lower, self.lower), min(upper, self.upper)

    def log_kernel(self, values: Any) -> Floats:
        """The log density within the support, but for the constant of a truncation."""
        return FORMULAS[self.distribution[1:]].log_density(values, *self.arguments)

    @property
    def centre(self) -> float:
        """A value where it has much of its mass."""
        if self.distribution == "dlnorm":  # whose mean can lie far out in its tail
            return float(np.exp(self.arguments[0]))
        return float(np.squeeze(FORMULAS[self.distribution[1:]].moments(*self.arguments)[0]))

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

    @property
    def log_mass(self) -> float:
        """What `log_density` exceeds a normalised density by, for a logit or a log."""
        low, high = np.clip(self.walls, -_FARTHEST, _FARTHEST)
        edges, step = np.linspace(low, high, _CELLS, retstep=True)
        with np.errstate(all="ignore"):
            heights = np.fmax(self.log_density(edges[1:] - step / 2), -np.inf)
        return float(np.logaddexp.reduce(heights) + np.log(step))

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


def spread_prior(ceiling: float, is_shown: bool, pull: float = 0) -> Prior:
    """The default, which keeps off 0 more firmly unless the data show a spread.

    It is nearly flat in the log, so that a few tight values give the classical limits, and falls
    fast past the ceiling, so that a few scattered ones give a usable mean. Its density is
    multiplied by spread^`pull`.
    """
    shape = _rounded((1 / 32 if is_shown else 1 / 4) + round(pull, 1) / 4)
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
    try:
        kind, arguments, lower, upper = _parsed(text)
    except (ValueError, TypeError, RecursionError):
        raise unreadable from None
    if kind not in CHOICES:
        raise ModelError(f"{context} has an unknown distribution. {suggest(kind, CHOICES)}")
    domains = DISTRIBUTIONS[kind].domains
    if len(arguments) != len(domains) or not all(
        math.isfinite(value) and value >= low
        for (low, _), value in zip(domains, arguments, strict=True)
    ):
        roles = zip(domains, CHOICES[kind].split(", "), strict=True)
        wanted = ["positive " * (domain == POSITIVE) + role for domain, role in roles]
        raise ModelError(f"{context} must be {kind}({', '.join(wanted)}).")
    prior = Prior(kind, arguments, lower, upper)
    (least, most), (low, high) = link.range, prior.support
    prior = Prior(kind, arguments, least if low < least else lower, most if high > most else upper)
    if not prior.support[0] < prior.support[1]:
        raise ModelError(f"{context} leaves {name} no possible value. Widen or reorder its bounds.")
    # JAGS cannot truncate a uniform, and has no need to.
    return Prior(kind, prior.support) if kind == "dunif" else prior


def _parsed(text: str) -> tuple[str, tuple[float, ...], float, float]:
    """The distribution, its arguments and its truncation."""
    syntax = parse("model { x ~ " + text + "\n}")
    (relation,) = syntax.relations if syntax else ()
    ends = zip(relation.truncation, (-math.inf, math.inf), strict=True)
    lower, upper = (default if end is None else _constant(end) for end, default in ends)
    return str(relation.distribution), tuple(map(_constant, relation.arguments)), lower, upper


def _constant(expression: Expression) -> float:
    if isinstance(expression, Call) and expression.function in ELEMENTWISE:
        with np.errstate(all="ignore"):
            arguments = (np.float64(_constant(each)) for each in expression.arguments)
            expression = float(ELEMENTWISE[expression.function](*arguments))
    if not isinstance(expression, float) or math.isnan(expression):
        raise ValueError(expression)
    return expression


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
