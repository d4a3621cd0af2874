"""The gamma, whose eta is the log mean and whose spread is 1 / sqrt(shape)."""

import numpy as np
from scipy import special

from jagsflow.core.arrays import Floats
from jagsflow.families import tails
from jagsflow.families.base import DintervalLaw, Family, Marginal, Parameter, Term, Values
from jagsflow.families.links import POSITIVE

_SHAPE = "pow({spread}, -2)"
# JAGS has lower tails only. But y / mean has the F distribution with 2 * shape and infinite degrees
# of freedom, so mean / y has that with the two swapped, and its lower tail is y's upper one.
_FREEDOM, _INFINITE = f"2 * {_SHAPE}", "1.0E999"
_NEARER_TAIL = (
    f"pf(pow(e, ifelse({{t}} > 0, -1, 1) * BOUND), ifelse({{t}} > 0, {_INFINITE}, {_FREEDOM}),"
    f" ifelse({{t}} > 0, {_FREEDOM}, {_INFINITE}))"
)
_FAR = "{spread} * (30 + 300 * {spread})"  # a change in y / mean, or in its log, to exp(-450)


class Gamma(Family):
    name, support = "gamma", POSITIVE
    parameters = (
        Parameter("eta", "rate", power=-1, on_spread=-2),
        Parameter("spread", "shape", power=-2),
    )
    location_first, scaled, widest_spread = False, False, 1.35
    alone = DintervalLaw("dgamma(shape, rate)", eta="log(shape / rate)")
    regression = DintervalLaw("dgamma({shape}, {shape} / exp({eta}))")
    marginal = Marginal(
        exact=f"{_SHAPE} * (pow(e, {{t}}) - {{t}} - 1)",
        # Not by loggam, which loses digits at a large shape and prints a warning at a huge one.
        normaliser=f"{_SHAPE} * {{gap}} - logdensity.gamma(1, {_SHAPE}, {_SHAPE})",
        left=Term(f"pgamma(pow(e, {{t}}), {_SHAPE}, {_SHAPE})"),
        right=Term(f"pf(pow(e, -{{t}}), {_INFINITE}, {_FREEDOM})"),
        interval=Term(
            f"abs({_NEARER_TAIL.replace('BOUND', '{upper}')}"
            f" - {_NEARER_TAIL.replace('BOUND', '{t}')})"
        ),
        work=5,
        pooling="sums",
        far_residuals=(f"-450 * pexp({_FAR} / 450, 1)", f"log(1 + {_FAR})"),
    )

    def logpdf(self, y: Floats, p: Values) -> Floats:
        shape, r = p["spread"] ** -2.0, y - p["eta"]
        stirling = np.log(shape / (2 * np.pi)) / 2 - 1 / (12 * shape)
        direct = shape * (np.log(shape) - 1) - special.gammaln(shape)
        return shape * (r - np.expm1(r)) + np.where(shape > 1e3, stirling, direct)

    def logcdf(self, y: Floats, p: Values) -> Floats:
        return tails.gamma_logcdf(p["spread"] ** -2.0, y - p["eta"] - 2 * np.log(p["spread"]))

    def logsf(self, y: Floats, p: Values) -> Floats:
        return tails.gamma_logsf(p["spread"] ** -2.0, y - p["eta"] - 2 * np.log(p["spread"]))

    def quantile(self, share: Floats | float, p: Values) -> Floats:
        at_rate_one = tails.gamma_log_quantile(p["spread"] ** -2.0, share)
        return p["eta"] + (at_rate_one + 2 * np.log(p["spread"]))

    def simulate(self, p: Values, rng: np.random.Generator) -> Floats:
        shape, size = p["spread"] ** -2.0, p["eta"].shape
        # By way of shape + 1, so that a small shape does not underflow.
        above = np.log(rng.gamma(shape + 1, 1 / shape, size))
        return p["eta"] + above - rng.exponential(1 / shape, size)
