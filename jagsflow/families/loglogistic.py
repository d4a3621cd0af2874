"""The loglogistic, whose spread is 1 / shape."""

import numpy as np
from scipy import special

from jagsflow.core.arrays import Floats
from jagsflow.families.base import SCALE, SHAPE, DintervalLaw, Family, Marginal, Term, Values
from jagsflow.families.links import POSITIVE


class Loglogistic(Family):
    name, support, parameters = "loglogistic", POSITIVE, (SCALE, SHAPE)
    location_first, widest_spread = False, 1.1
    alone = DintervalLaw("dlogis(log(scale), shape)", on_logs=True, eta="log(scale)")
    regression = DintervalLaw("dlogis({eta}, {shape})", on_logs=True)
    marginal = Marginal(
        exact="-logdensity.logis({t}, 0, 1)",
        left=Term("plogis({t}, 0, 1)"),
        right=Term("plogis(0, {t}, 1)"),
        interval=Term("plogis({upper}, 0, 1) * plogis(0, {t}, 1) * pexp({upper} - {t}, 1)"),
        far_residuals=("-450", "450"),
    )

    def logpdf(self, y: Floats, p: Values) -> Floats:
        t = self.residual(y, p)
        return 2 * special.log_expit(t) - t - np.log(p["spread"])

    def logcdf(self, y: Floats, p: Values) -> Floats:
        return special.log_expit(self.residual(y, p))

    def logsf(self, y: Floats, p: Values) -> Floats:
        return special.log_expit(-self.residual(y, p))

    def quantile(self, share: Floats | float, p: Values) -> Floats:
        return p["eta"] + p["spread"] * special.logit(share)

    def mean(self, p: Values) -> Floats:
        return np.where(p["spread"] < 1, np.exp(p["eta"]) / np.sinc(p["spread"]), np.inf)
