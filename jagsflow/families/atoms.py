"""A share of the values at one end of a family's range: true zeros, or those who are cured.

    F(y) = w + (1 - w) G(y)   with zeros        S(y) = w + (1 - w) (1 - G(y))   with cure

The second is the mixture cure model of Berkson and Gage (1952, JASA 47:501).
"""

from dataclasses import replace

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.families.base import Family, Parameter, Term, Values, Wrapper
from jagsflow.families.links import LOGIT

ZERO_SHARE = Parameter("zero", "zero_share", LOGIT, prior="dbeta(1, 1)")
CURE_SHARE = Parameter("cure", "cure_share", LOGIT, prior="dbeta(1, 1)")


class _WithAtom(Wrapper):
    """A row that is censored on the atom's `side` may be in it."""

    share: Parameter
    side: str

    def __init__(self, inner: Family) -> None:
        super().__init__(inner, self.share)
        self._text = f"{{{self.share.role}}}"
        self._end = self.support.to_working(0 if self.side == "left" else np.inf)
        normaliser = f"{inner.marginal.normaliser} - log(1 - {self._text})".strip()
        self.marginal = replace(inner.marginal, normaliser=normaliser)

    def term(self, kind: str, upper: Floats) -> Term:
        inner, rest = self.inner.term(kind, upper), f"(1 - {self._text})"
        if kind == "exact":
            return inner
        if kind == self.side:
            return Term(f"{self._text} + {rest} * ({inner.probability})")
        if inner.is_probability:
            return Term(f"{rest} * ({inner.text})")
        return Term(f"{inner.text} - log{rest}", is_probability=False)

    @property
    def base(self) -> Family:
        return self.inner

    @property
    def main(self) -> Family:
        return self.around(self.inner.main)

    def around(self, base: Family) -> Family:
        return type(self)(base)

    def logpdf(self, y: Floats, p: Values) -> Floats:
        present = np.log1p(-p[self.share.role]) + self.inner.logpdf(y, p)
        at_end = np.log(p[self.share.role])
        if self.support.discrete:
            at_end = np.logaddexp(at_end, present)
        return np.where(y == self._end, at_end, present)

    def logcdf(self, y: Floats, p: Values) -> Floats:
        return self._tail("left", self.inner.logcdf(y, p), p[self.share.role])

    def logsf(self, y: Floats, p: Values) -> Floats:
        return self._tail("right", self.inner.logsf(y, p), p[self.share.role])

    def quantile(self, share: Floats | float, p: Values) -> Floats:
        rest = (share - p.get(ZERO_SHARE.role, 0)) / (1 - p[self.share.role])
        inside = rest > 0 if self.side == "left" else rest < 1
        return np.where(inside, self.inner.quantile(np.where(inside, rest, 0.5), p), self._end)

    def mean(self, p: Values) -> Floats:
        return (1 - p[self.share.role]) * self.inner.mean(p) + self.support.from_working(self._end)

    def simulate(self, p: Values, rng: np.random.Generator) -> Floats:
        is_at_end = rng.random(p["eta"].shape) < p[self.share.role]
        return np.where(is_at_end, self._end, self.inner.simulate(p, rng))

    def populations(self, p: Values) -> list[tuple[Floats, Values]]:
        return self.inner.populations(p)

    def _tail(self, side: str, inner: Floats, share: Floats) -> Floats:
        if side == self.side:  # the share keeps this from underflow, and logaddexp is slow
            return np.log(share + (1 - share) * np.exp(inner))
        return np.log1p(-share) + inner


class WithZeros(_WithAtom):
    """A measured 0 is a true zero (or, of counts, may be one), and a non-detect may be."""

    share, side = ZERO_SHARE, "left"


class WithCure(_WithAtom):
    """A row that was still free of the event may never have it."""

    share, side, has_cure, has_law = CURE_SHARE, "right", True, False

    def log_hazard_ratio(self, change: Floats, p: Values) -> Floats | None:
        """Among those who are not cured."""
        return self.inner.log_hazard_ratio(change, p)
