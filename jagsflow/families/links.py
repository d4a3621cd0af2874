"""Links, between a parameter and the real line, and supports, of the response's values."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import special

from jagsflow.core.arrays import Floats


@dataclass(frozen=True)
class Link:
    """`log_slope` is the inverse's log derivative. The BUGS texts take `{0}` on the real line."""

    name: str
    apply: Callable[[Any], Floats] = field(compare=False)
    inverse: Callable[[Any], Floats] = field(compare=False)
    log_slope: Callable[[Any], Floats] = field(compare=False)
    range: tuple[float, float]
    bugs_inverse: str
    bugs_log_slope: str

    @property
    def bugs_each(self) -> str:
        """The inverse of each element of a vector, which JAGS's exp cannot take."""
        return "pow(e, {0})" if self.name == "log" else self.bugs_inverse


def _logistic_slope(x: Floats) -> Floats:
    return special.log_expit(x) + special.log_expit(-x)


def _tanh_slope(x: Floats) -> Floats:
    return _logistic_slope(2 * x) + np.log(4)


def _log_log(ratio: Floats) -> Floats:
    return np.log(np.log(ratio))


def _exp_exp(x: Floats) -> Floats:
    return np.exp(np.exp(x))


def _exp_exp_slope(x: Floats) -> Floats:
    return x + np.exp(x)


IDENTITY = Link("identity", np.asarray, np.asarray, np.zeros_like, (-np.inf, np.inf), "{0}", "")
LOG = Link("log", np.log, np.exp, np.asarray, (0, np.inf), "exp({0})", "{0}")
LOGIT = Link(
    "logit",
    special.logit,
    special.expit,
    _logistic_slope,
    (0, 1),
    "plogis({0}, 0, 1)",
    "logdensity.logis({0}, 0, 1)",
)
ATANH = Link("atanh", np.arctanh, np.tanh, _tanh_slope, (-1, 1), "tanh({0})", "-2 * log(cosh({0}))")
LOG_LOG = Link(
    "log log", _log_log, _exp_exp, _exp_exp_slope, (1, np.inf), "exp(exp({0}))", "{0} + exp({0})"
)
LINKS = {link.name: link for link in (IDENTITY, LOG, LOGIT, ATANH, LOG_LOG)}


@dataclass(frozen=True)
class Support:
    """The values that a family can give. Its functions take them on the working scale.

    That is the log if `on_logs`. The linear predictor acts on the values through `link`.
    """

    floor: float
    link: Link
    on_logs: bool = False
    discrete: bool = False

    def to_working(self, values: Any) -> Floats:
        """On logs, 0 and an open lower side are -inf."""
        if not self.on_logs:
            return np.asarray(values, dtype=float)
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(values, 0))

    def from_working(self, values: Any) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(values) if self.on_logs else np.asarray(values, dtype=float)

    def bounds(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """On the working scale, and open below unless equal, as a difference of CDFs needs."""
        if self.discrete:
            lower = np.where(lower == upper, lower, np.where(lower > 0, lower - 1, -np.inf))
        return self.to_working(lower), self.to_working(upper)

    def to_predictor(self, working: Floats) -> Floats:
        """Roughly the linear predictor that would give these values."""
        return np.log(np.maximum(working, 0) + 0.5) if self.discrete else working


REAL = Support(-np.inf, IDENTITY)
POSITIVE = Support(0, LOG, on_logs=True)
COUNTS = Support(0, LOG, discrete=True)
