"""Proportional hazards about a baseline that follows the data.

    log H(t) = s(log t) - eta

as in Royston and Parmar (2002, Statistics in Medicine 21:2175), where s is a natural cubic spline.
Its coefficients, `baseline`, are its slopes. Each is the shape of the Weibull that the curve
resembles in its own stretch of time, and the last holds for ever after. They are positive, so the
hazard is, and the likelihood is concave in them and eta. At the middle knot, s(y) = y.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy import special

from jagsflow.core.arrays import Floats, stand_in
from jagsflow.core.errors import DataError
from jagsflow.core.weights import Weights
from jagsflow.families import tails
from jagsflow.families.base import Parameter, Values
from jagsflow.families.links import IDENTITY
from jagsflow.families.spline import Spline
from jagsflow.families.weibull import Weibull

BASELINE = "baseline"
# Six coefficients follow a plateau, a hump or a bathtub to well within the noise of 20,000 rows.
ROLES = [f"{BASELINE}{k}" for k in range(1, 7)]
# Of log H between two knots, which hold equal shares of the events: about 4 in the first gap and
# about 1 in the rest, whatever the distribution. Each has a gamma prior, given as its shape and its
# mean, which weighs as much as that shape's number of events, and keeps a slope off 0.
_FIRST_RISE, _USUAL_RISE = (3, 4), (2, 1)
# A flat tail and a share who are cured give the same curve. So under cure the last gap must rise as
# if nearly all the others had had their event by its end (Taylor 1995, Biometrics 51:899).
_LAST_RISE = 16, 1.2
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)  # in each gap, for the mean to 0.1%


class Flexible(Weibull):
    """It has the Weibull's terms in BUGS, with the spline in the residual."""

    name, scaled, location_first, has_law = "flexible", False, True, False
    marginal = replace(Weibull.marginal, normaliser="")
    alone = Weibull.alone._replace(eta="mu")
    baseline: Spline

    def __init__(self, baseline: Spline, under_cure: bool = False) -> None:
        self.baseline, self.parameters = baseline, (Parameter("eta", "mu", IDENTITY),)
        for k, gap in enumerate(np.diff(baseline.knots)):
            is_end = under_cure and k == len(baseline.knots) - 2
            shape, mean = _LAST_RISE if is_end else _USUAL_RISE if k else _FIRST_RISE
            prior, name = f"dgamma({shape}, {shape * gap / mean:.3g})", f"{BASELINE}[{k + 1}]"
            self.parameters += (Parameter(ROLES[k], name, prior=prior, start=-np.log(gap)),)

    def residual(self, y: Floats, p: Values) -> Floats:
        return _combined(self.baseline.heights(y), p) + (self.baseline.middle - p["eta"])

    def logpdf(self, y: Floats, p: Values) -> Floats:
        return super().logpdf(y, p) + np.log(_combined(self.baseline.slopes(y), p))

    def quantile(self, share: Floats | float, p: Values) -> Floats:
        target = np.log(-np.log1p(-np.asarray(share)))
        return self.solved(self.residual, target, np.array(self.baseline.middle), p)

    @np.errstate(all="ignore")
    def mean(self, p: Values) -> Floats:
        """The area under the curve. Outside the knots it is a Weibull's, an incomplete gamma."""
        knots, total = self.baseline.knots, np.zeros(())
        ends = [0, -1], [tails.gamma_logcdf, tails.gamma_logsf]
        for end, tail in zip(*ends, strict=True):
            spread, t = 1 / p[self.parameters[1:][end].role], self.residual(knots[end], p)
            log_mean = knots[end] - spread * t + special.gammaln(1 + spread)
            total = total + np.exp(log_mean + tail(spread, t))
        for start, stop in pairwise(knots):
            half = (stop - start) / 2
            for y, weight in zip(start + half * (_NODES + 1), half * _WEIGHTS, strict=True):
                total = total + weight * np.exp(y + self.logsf(y, p))
        return total


def event_times(lower: Floats, upper: Floats, weights: Weights) -> tuple[Floats, int]:
    """The distinct log times of the events, taken at the middle of an interval, and their count."""
    happened = np.isfinite(upper)
    return np.unique(stand_in(lower, upper)[happened]), int(weights @ happened)


def baseline_for(lower: Floats, upper: Floats, weights: Weights, curves: int) -> Spline:
    """For rows with these bounds on their logs: 2 coefficients for 20 events, and 6 from 275.

    Where the baseline has predictors, its `curves` share the events, so there are somewhat fewer.
    """
    times, events = event_times(lower, upper, weights)
    if len(times) < 3:
        raise DataError(
            "The flexible family needs events at three or more different times, to place its "
            "knots. Use the weibull."
        )
    return Spline.among(times, int(np.clip(np.cbrt(events / np.sqrt(curves)) - 0.5, 2, len(ROLES))))


def _combined(columns: Floats, p: Values) -> Floats:
    terms = (p[role] * column for role, column in zip(ROLES, columns, strict=False))
    return sum(terms, np.zeros(()))
