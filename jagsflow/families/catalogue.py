"""The families. Each is one record; censoring is written once around them.

On a family's working scale (the log, for all but the normal) a value is `eta + r`: the linear
predictor plus a residual whose law has one positive `spread`. That is sigma for the normal and
lognormal, 1 / shape for the Weibull and loglogistic, and 1 / sqrt(shape) for the gamma.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy import special

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import ModelError, suggest
from jagsflow.families import tails

type Curve = Callable[[Any, Any], Floats]


@dataclass(frozen=True)
class Parameter:
    """A named parameter: `on_eta * eta + on_spread * log(spread)`, or if positive its exp."""

    name: str
    on_eta: float = 0
    on_spread: float = 0
    positive: bool = True


@dataclass(frozen=True)
class Costs:
    """Minus the log-likelihood of each kind of row, in BUGS, never negative.

    `{t}` is the residual, over the spread if `scaled`; an interval runs from `{t}` to `{upper}`.
    JAGS's `exp` takes no vectors, so they use `pow(e, ...)`. One that begins with `-log(` must be
    that logarithm alone.
    `normaliser` is what each measured row adds besides. `pooling` names the sufficient statistics.
    """

    exact: str
    left: str
    right: str
    interval: str
    normaliser: str = "log(spread)"
    scaled: bool = True
    pooling: Literal["squares", "sums", None] = None
    # JAGS loses a row whose log-probability of lying above its lower bound is under this.
    upper_tail_floor: float = -np.inf


@dataclass(frozen=True)
class Residual:
    """The residual's law. Curves take (residual or probability, spread)."""

    logpdf: Curve
    logcdf: Curve
    logsf: Curve
    quantile: Curve
    log_mean_exp: Callable[[Any], Floats]  # log E[exp(r)], the log mean of a positive family
    costs: Costs


@dataclass(frozen=True)
class Family:
    """`alone` and `regression` are the BUGS distribution without and with predictors."""

    name: str
    residual: Residual
    location: Parameter
    spread: Parameter | None
    alone: str
    regression: str
    positive: bool = True
    location_first: bool = True

    @property
    def parameters(self) -> list[Parameter]:
        """Those of a model without predictors, in the order they are reported."""
        both = [self.location, *filter(None, [self.spread])]
        return both if self.location_first else both[::-1]

    def to_working(self, values: Any) -> Floats:
        """The working scale, on which a positive family's 0 and open lower side are -inf."""
        if not self.positive:
            return np.asarray(values, dtype=float)
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(values, 0))

    def from_working(self, values: Any) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(values) if self.positive else np.asarray(values, dtype=float)

    def __reduce__(self) -> tuple[Any, ...]:
        return get_family, (self.name,)


_NORMAL = Residual(
    logpdf=lambda r, s: -0.5 * (r / s) ** 2 - np.log(s * np.sqrt(2 * np.pi)),
    logcdf=lambda r, s: special.log_ndtr(r / s),
    logsf=lambda r, s: special.log_ndtr(-r / s),
    quantile=lambda p, s: s * special.ndtri(p),
    log_mean_exp=lambda s: s**2 / 2,
    costs=Costs(
        exact="{t} * {t} / 2",
        left="-log(pnorm({t}, 0, 1))",
        right="-log(pnorm(0, {t}, 1))",
        # Mirrored into the lower tail, the only one that JAGS computes with precision.
        interval="-log(abs(pnorm({upper} - {t}, abs({t} + {upper}), 0.25)"
        " - pnorm({t} - {upper}, abs({t} + {upper}), 0.25)))",
        pooling="squares",
    ),
)

_LOGISTIC = Residual(
    logpdf=lambda r, s: special.log_expit(r / s) + special.log_expit(-r / s) - np.log(s),
    logcdf=lambda r, s: special.log_expit(r / s),
    logsf=lambda r, s: special.log_expit(-r / s),
    quantile=lambda p, s: s * special.logit(p),
    log_mean_exp=lambda s: np.where(s < 1, -np.log(np.sinc(np.minimum(s, 1))), np.inf),
    costs=Costs(
        exact="-logdensity.logis({t}, 0, 1)",
        left="-log(plogis({t}, 0, 1))",
        right="-log(plogis(0, {t}, 1))",
        interval="-log(plogis({upper}, 0, 1) * plogis(0, {t}, 1) * pexp({upper} - {t}, 1))",
    ),
)

_EXTREME_VALUE = Residual(
    logpdf=lambda r, s: r / s - np.exp(r / s) - np.log(s),
    logcdf=lambda r, s: tails.extreme_value_logcdf(r / s),
    logsf=lambda r, s: -np.exp(r / s),
    quantile=lambda p, s: s * np.log(-np.log1p(-p)),
    log_mean_exp=lambda s: special.gammaln(1 + s),
    costs=Costs(
        exact="pow(e, {t}) - {t}",
        left="-log(pexp(pow(e, {t}), 1))",
        right="pow(e, {t})",
        interval="pow(e, {t}) - log(pexp(pow(e, {upper}) * pexp({upper} - {t}, 1), 1))",
    ),
)

_EXPONENTIAL = replace(
    _EXTREME_VALUE, costs=replace(_EXTREME_VALUE.costs, normaliser="", scaled=False, pooling="sums")
)

_LOG_GAMMA = Residual(
    logpdf=lambda r, s: (r - np.exp(r) - 2 * np.log(s)) / s**2 - special.gammaln(s**-2.0),
    logcdf=lambda r, s: tails.gamma_logcdf(s**-2.0, r - 2 * np.log(s)),
    logsf=lambda r, s: tails.gamma_logsf(s**-2.0, r - 2 * np.log(s)),
    quantile=lambda p, s: tails.gamma_log_quantile(s**-2.0, p) + 2 * np.log(s),
    log_mean_exp=lambda s: np.zeros(np.shape(s)),
    costs=Costs(
        exact="shape * (pow(e, {t}) - {t} - 1)",
        left="-log(pgamma(pow(e, {t}), shape, shape))",
        right="-log(1 - pgamma(pow(e, {t}), shape, shape))",
        interval="-log(abs(pgamma(pow(e, {upper}), shape, shape)"
        " - pgamma(pow(e, {t}), shape, shape)))",
        normaliser="(loggam(shape) + shape * (1 + gap - log(shape)))",
        scaled=False,
        pooling="sums",
        upper_tail_floor=np.log(1e-3),
    ),
)

_MU = Parameter("mu", on_eta=1, positive=False)
_SIGMA = Parameter("sigma", on_spread=1)
_SCALE = Parameter("scale", on_eta=1)
_SHAPE = Parameter("shape", on_spread=-1)

FAMILIES = {
    family.name: family
    for family in [
        Family(
            "lognormal",
            _NORMAL,
            _MU,
            _SIGMA,
            alone="dlnorm(mu, pow(sigma, -2))",
            regression="dnorm(eta[i], pow(sigma, -2))",
        ),
        Family(
            "normal",
            _NORMAL,
            _MU,
            _SIGMA,
            alone="dnorm(mu, pow(sigma, -2))",
            regression="dnorm(eta[i], pow(sigma, -2))",
            positive=False,
        ),
        Family(
            "exponential",
            _EXPONENTIAL,
            Parameter("lambda", on_eta=-1),
            None,
            alone="dexp(lambda)",
            regression="dexp(exp(-eta[i]))",
        ),
        Family(
            "weibull",
            _EXTREME_VALUE,
            _SCALE,
            _SHAPE,
            alone="dweib(shape, pow(scale, -shape))",
            regression="dweib(shape, exp(-shape * eta[i]))",
            location_first=False,
        ),
        Family(
            "loglogistic",
            _LOGISTIC,
            _SCALE,
            _SHAPE,
            alone="dlogis(log(scale), shape)",
            regression="dlogis(eta[i], shape)",
            location_first=False,
        ),
        Family(
            "gamma",
            _LOG_GAMMA,
            Parameter("rate", on_eta=-1, on_spread=-2),
            Parameter("shape", on_spread=-2),
            alone="dgamma(shape, rate)",
            regression="dgamma(shape, shape / exp(eta[i]))",
            location_first=False,
        ),
    ]
}


def get_family(name: str) -> Family:
    if name == "auto":
        raise ModelError(
            "Only the command line takes --family auto, and not with --by. "
            "Fit each family by name, and pass the fits to compare."
        )
    if name not in FAMILIES:
        raise ModelError(f"There is no family {name!r}. {suggest(str(name), FAMILIES)}")
    return FAMILIES[name]
