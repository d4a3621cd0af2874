"""The normal and the lognormal."""

import numpy as np
from scipy import special

from jagsflow.core.arrays import Floats
from jagsflow.families.base import MU, SIGMA, DintervalLaw, Family, Marginal, Term, Values
from jagsflow.families.links import POSITIVE, REAL


class Normal(Family):
    name, support, parameters, normal = "normal", REAL, (MU, SIGMA), True
    alone = DintervalLaw("dnorm(mu, pow(sigma, -2))")
    regression = DintervalLaw("dnorm({eta}, pow({sigma}, -2))", modules=("glm",))
    marginal = Marginal(
        exact="{t} * {t} / 2",
        left=Term("pnorm({t}, 0, 1)"),
        right=Term("pnorm(0, {t}, 1)"),
        # Mirrored into the lower tail, the only one that JAGS computes with precision.
        interval=Term(
            "abs(pnorm({upper} - {t}, abs({t} + {upper}), 0.25)"
            " - pnorm({t} - {upper}, abs({t} + {upper}), 0.25))"
        ),
        pooling="squares",
        far_residuals=("-30", "30"),
    )

    def logpdf(self, y: Floats, p: Values) -> Floats:
        return -0.5 * self.residual(y, p) ** 2 - np.log(p["spread"] * np.sqrt(2 * np.pi))

    def logcdf(self, y: Floats, p: Values) -> Floats:
        return special.log_ndtr(self.residual(y, p))

    def logsf(self, y: Floats, p: Values) -> Floats:
        return special.log_ndtr(-self.residual(y, p))

    def quantile(self, share: Floats | float, p: Values) -> Floats:
        return p["eta"] + p["spread"] * special.ndtri(share)


class Lognormal(Normal):
    name, support = "lognormal", POSITIVE
    alone = DintervalLaw("dlnorm(mu, pow(sigma, -2))")
    regression = Normal.regression._replace(on_logs=True)  # which JAGS samples faster

    def mean(self, p: Values) -> Floats:
        return np.exp(p["eta"] + p["spread"] ** 2 / 2)
