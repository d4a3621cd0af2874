"""A share of true zeros, beside the values of any family that has no negative ones."""

from dataclasses import replace

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.families.base import Family, Parameter, Term, Values
from jagsflow.families.links import LOGIT

ZERO_SHARE = Parameter("zero", "zero_share", LOGIT, prior="dbeta(1, 1)")
_PRESENT = "log(1 - {zero})"


class WithZeros(Family):
    """A measured 0 is a true zero (or, of counts, may be one), and a non-detect may be."""

    log_concave = False

    def __init__(self, base: Family) -> None:
        self._base, self.parameters = base, (*base.parameters, ZERO_SHARE)
        self.name, self.support, self.scaled = base.name, base.support, base.scaled
        self.alone, self.regression = base.alone, base.regression
        self.location_first, self.widest_spread = base.location_first, base.widest_spread
        self.components, self._zero = base.components, base.support.to_working(0)
        normaliser = f"{base.marginal.normaliser} - {_PRESENT}".strip()
        self.marginal = replace(base.marginal, normaliser=normaliser)

    def term(self, kind: str, upper: Floats) -> Term:
        inner = self._base.term(kind, upper)
        if kind == "exact":
            return inner
        if kind == "left":
            return Term(f"{{zero}} + (1 - {{zero}}) * ({inner.probability})")
        if inner.is_probability:
            return Term(f"(1 - {{zero}}) * ({inner.text})")
        return Term(f"{inner.text} - {_PRESENT}", is_probability=False)

    @property
    def base(self) -> Family:
        return self._base

    def logpdf(self, y: Floats, p: Values) -> Floats:
        present = np.log1p(-p["zero"]) + self._base.logpdf(y, p)
        at_zero = np.log(p["zero"])
        if self.support.discrete:
            at_zero = np.logaddexp(at_zero, present)
        return np.where(y == self._zero, at_zero, present)

    def logcdf(self, y: Floats, p: Values) -> Floats:
        return np.logaddexp(np.log(p["zero"]), np.log1p(-p["zero"]) + self._base.logcdf(y, p))

    def logsf(self, y: Floats, p: Values) -> Floats:
        return np.log1p(-p["zero"]) + self._base.logsf(y, p)

    def quantile(self, share: Floats | float, p: Values) -> Floats:
        rest = (share - p["zero"]) / (1 - p["zero"])
        return np.where(rest > 0, self._base.quantile(np.where(rest > 0, rest, 0.5), p), self._zero)

    def mean(self, p: Values) -> Floats:
        return (1 - p["zero"]) * self._base.mean(p)

    def simulate(self, p: Values, rng: np.random.Generator) -> Floats:
        is_zero = rng.random(p["eta"].shape) < p["zero"]
        return np.where(is_zero, self._zero, self._base.simulate(p, rng))

    def populations(self, p: Values) -> list[tuple[Floats, Values]]:
        return self._base.populations(p)

    def unit(self, p: Values) -> Floats:
        return self._base.unit(p)
