"""The Weibull, whose spread is 1 / shape, and the exponential, whose shape is 1."""

from dataclasses import replace

import numpy as np
from scipy import special

from jagsflow.core.arrays import Floats
from jagsflow.families.base import (
    SCALE,
    SHAPE,
    DintervalLaw,
    Family,
    Marginal,
    Parameter,
    Term,
    Values,
)
from jagsflow.families.links import POSITIVE
from jagsflow.families.tails import extreme_value_logcdf


class Weibull(Family):
    """A row's residual is the log of its cumulative hazard."""

    name, support = "weibull", POSITIVE
    parameters: tuple[Parameter, ...] = SCALE, SHAPE
    location_first, widest_spread = False, 1.56
    alone = DintervalLaw("dweib(shape, pow(scale, -shape))", most_eta=300, eta="log(scale)")
    regression = DintervalLaw("dweib({shape}, exp(-{shape} * {eta}))", most_eta=300)
    marginal = Marginal(
        exact="pow(e, {t})",
        less_t=True,
        left=Term("pexp(pow(e, {t}), 1)"),
        right=Term("pow(e, {t})", is_probability=False),
        interval=Term(
            "pow(e, {t}) - log(pexp(pow(e, {upper}) * pexp({upper} - {t}, 1), 1))",
            is_probability=False,
        ),
        far_residuals=("-450", "6.1"),
    )

    def logpdf(self, y: Floats, p: Values) -> Floats:
        t = self.residual(y, p)
        return t - np.exp(t) - np.log(_spread(p))

    def logcdf(self, y: Floats, p: Values) -> Floats:
        return extreme_value_logcdf(self.residual(y, p))

    def logsf(self, y: Floats, p: Values) -> Floats:
        return -np.exp(self.residual(y, p))

    def quantile(self, share: Floats | float, p: Values) -> Floats:
        return p["eta"] + _spread(p) * np.log(-np.log1p(-share))

    def mean(self, p: Values) -> Floats:
        return np.exp(p["eta"] + special.gammaln(1 + _spread(p)))

    def log_hazard_ratio(self, change: Floats, p: Values) -> Floats:
        return -change / _spread(p)


class Exponential(Weibull):
    name, parameters, scaled = "exponential", (Parameter("eta", "lambda", power=-1),), False
    alone = DintervalLaw("dexp(lambda)", eta="-log(lambda)")
    regression = DintervalLaw("dexp(exp(-{eta}))")
    marginal = replace(Weibull.marginal, normaliser="", pooling="sums")


def _spread(p: Values) -> Floats:
    return p.get("spread", np.ones(()))
