"""Student's t, for values with outliers."""

import numpy as np
from scipy import special

from jagsflow.core.arrays import Floats
from jagsflow.families.base import (
    MU,
    SIGMA,
    DintervalLaw,
    Family,
    Marginal,
    Parameter,
    Term,
    Values,
)
from jagsflow.families.links import REAL


class Student(Family):
    name, support, log_concave = "student", REAL, False
    # Juárez and Steel's (2010) prior, cut where the mean ceases to exist.
    parameters = MU, SIGMA, Parameter("nu", "nu", prior="dgamma(2, 0.1) T(1, )", start=np.log(10))
    alone = DintervalLaw("dt(mu, pow(sigma, -2), nu)")
    regression = DintervalLaw("dt({eta}, pow({sigma}, -2), {nu})")
    marginal = Marginal(
        work=5,
        exact="log(1 + {t} * {t} / {nu}) * (({nu} + 1) / 2)",
        normaliser="log({spread}) - logdensity.t(0, 0, 1, {nu})",
        left=Term("pt({t}, 0, 1, {nu})"),
        right=Term("pt(0, {t}, 1, {nu})"),
        interval=Term(
            "abs(pt({upper} - {t}, abs({t} + {upper}), 0.25, {nu})"
            " - pt({t} - {upper}, abs({t} + {upper}), 0.25, {nu}))"
        ),
    )

    def logpdf(self, y: Floats, p: Values) -> Floats:
        return _log_density(self.residual(y, p), p["nu"]) - np.log(p["spread"])

    def logcdf(self, y: Floats, p: Values) -> Floats:
        return _log_below(self.residual(y, p), p["nu"])

    def logsf(self, y: Floats, p: Values) -> Floats:
        return _log_below(-self.residual(y, p), p["nu"])

    def quantile(self, share: Floats | float, p: Values) -> Floats:
        return p["eta"] + p["spread"] * special.stdtrit(p["nu"], share)

    def simulate(self, p: Values, rng: np.random.Generator) -> Floats:
        return p["eta"] + p["spread"] * rng.standard_t(p["nu"], p["eta"].shape)


def _log_density(t: Floats, nu: Floats) -> Floats:
    constant = special.betaln(0.5, nu / 2) + np.log(nu) / 2
    return -(nu + 1) / 2 * np.log1p(t**2 / nu) - constant


@np.errstate(all="ignore")
def _log_below(t: Floats, nu: Floats) -> Floats:
    """Where the probability underflows, it is the density times Mills's ratio, to 1 in t^2."""
    logs = np.log(special.stdtr(nu, t))
    if (is_lost := (logs < -700) & (t > -1e150)).any():
        logs = np.where(is_lost, _log_density(t, nu) + np.log(-t / nu - 1 / t), logs)
    return logs
