"""The one log-likelihood, behind the MLE, the approximation and LOO.

Censoring and truncation wrap any family here. Terms are for one copy of a weighted row.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit

from jagsflow.core.arrays import Floats
from jagsflow.data.censored import Censored
from jagsflow.families.base import Curve, Family, Values
from jagsflow.families.tails import log_difference

# In spreads. A difference of two probabilities loses the digits of an interval narrower than this.
NARROW_INTERVAL = 1e-4
_ROUNDING = 1e-14  # the relative error of a log probability
_HIGH = np.log(0.9)  # of a CDF. Under it, a difference of two loses at most one more digit
_NEAR_ZERO, _NEAR_ONE = 1e-300, 1 - 1e-9


@dataclass(frozen=True, eq=False)
class Observations:
    """Each row's bounds on the working scale, and the `window` outside which none was seen."""

    family: Family
    lower: Floats
    upper: Floats
    window: "Observations | None" = None

    @classmethod
    def of(cls, family: Family, response: Censored, window: Censored | None = None) -> Self:
        bounds = family.support.bounds(response.lower, response.upper)
        return cls(family, *bounds, None if window is None else cls.of(family, window))

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        window = self.window and self.window[rows]
        return replace(self, lower=self.lower[rows], upper=self.upper[rows], window=window)

    @cached_property
    def kinds(self) -> dict[str, np.ndarray]:
        """The rows of each kind that occurs: exact, left, right or interval."""
        exact, no_floor = self.lower == self.upper, self.lower == -np.inf
        no_ceiling = self.upper == np.inf
        kinds = {
            "exact": exact,
            "left": no_floor & ~no_ceiling & ~exact,
            "right": no_ceiling & ~no_floor,
            "interval": ~(exact | no_floor | no_ceiling),
        }
        return {kind: np.flatnonzero(rows) for kind, rows in kinds.items() if rows.any()}

    @cached_property
    def flush(self) -> np.ndarray:
        """-1 for a censored row that reaches its window's lower end alone, and 1 for the upper.

        Eta can run far past such an end, and the row stays as likely.
        """
        if not self.window:
            return np.zeros(len(self.lower), dtype=int)
        lower = (self.lower == self.window.lower) & np.isfinite(self.lower)
        upper = (self.upper == self.window.upper) & np.isfinite(self.upper)
        return (self.lower < self.upper) * (1 * upper - lower)

    def log_likelihood(self, p: Values) -> Floats:
        """Each row's term, with densities on the working scale. Rows are the last axis of `p`."""
        terms = self.log_probability(p)
        if not (window := self.window):
            return terms
        # Far outside the window both logs are so large that they round to the same number, or
        # overflow. Only a row that reaches the nearer end is really that likely.
        with np.errstate(invalid="ignore"):
            terms = terms - window.log_probability(p) * (1 - _ROUNDING * (self.flush == 0))
        is_past = np.where(self.flush < 0, p["eta"] < self.lower, p["eta"] > self.upper)
        return np.where(np.isnan(terms) & is_past & (self.flush != 0), 0, terms)

    def log_probability(self, p: Values) -> Floats:
        """The same without truncation."""
        shape = np.broadcast(self.lower, *p.values()).shape
        terms = np.zeros(shape)
        with np.errstate(all="ignore"):
            for kind, positions in self.kinds.items():
                rows = _as_slice(positions)
                own = {k: v if v.shape[-1:] in [(), (1,)] else v[..., rows] for k, v in p.items()}
                terms[..., rows] = self._term(kind, self.lower[rows], self.upper[rows], own)
        return terms

    def chance_of_high(self, p: Values) -> Floats:
        """That each row is of the second population, by Bayes's rule."""
        one = replace(self, family=self.family.main)
        with np.errstate(all="ignore"):
            main, high = (np.log(w) + one.log_probability(q) for w, q in self.family.populations(p))
            return expit(high - main)

    def shares_below(self, p: Values) -> Floats:
        """The probability under each row's lower and upper bound, within any window.

        A count spans a step, and a true zero all the true zeros.
        """
        family, discrete = self.family, self.family.support.discrete
        lower = self.lower - (discrete & (self.lower == self.upper))

        def below(bounds: Floats) -> Floats:
            with np.errstate(all="ignore"):
                shares = np.nan_to_num(np.exp(family.logcdf(bounds, p)))
            return np.where(bounds == np.inf, 1, shares)

        least, most = map(below, (self.window.lower, self.window.upper)) if self.window else (0, 1)
        ends = [np.where(lower < (0 if discrete else -1e300), 0, below(lower)), below(self.upper)]
        width: Floats = np.maximum(most - least, 1e-300)
        shares: Floats = (np.array(ends) - least) / width
        return shares.clip(0, 1)

    def simulate(self, p: Values, rng: np.random.Generator) -> Floats:
        """Random values between the bounds, however far out in a tail: (draw, row).

        They are found by inversion, in logs where a tail is too thin for that.
        """
        family, low, high = self.family, self.lower, self.upper
        shape = np.broadcast(low, *p.values()).shape
        share = rng.uniform(np.finfo(float).tiny, 1, shape)

        def target(curve: Curve, at_minus_infinity: float, at_infinity: float) -> Floats:
            start = np.where(np.isinf(low), at_minus_infinity, curve(low, p))
            end = np.where(np.isinf(high), at_infinity, curve(high, p))
            return np.logaddexp(start + np.log1p(-share), end + np.log(share))

        with np.errstate(all="ignore"):
            below, above = target(family.logcdf, -np.inf, 0), target(family.logsf, 0, -np.inf)
            probability = np.exp(below)
            values = family.quantile(np.clip(probability, _NEAR_ZERO, _NEAR_ONE), p)
            values = np.clip(values, low + family.support.discrete, high)
            for far, curve, logs in [
                (probability < _NEAR_ZERO, family.logcdf, below),
                (probability > _NEAR_ONE, lambda y, own: -family.logsf(y, own), -above),
            ]:
                if far.any() and not family.support.discrete:
                    own = {role: np.broadcast_to(value, shape)[far] for role, value in p.items()}
                    values[far] = family.solved(curve, logs[far], values[far], own)
        return values

    @property
    def log_jacobian(self) -> Floats:
        """Added to the terms, it puts the densities on the original scale."""
        measured = (self.lower == self.upper) & np.isfinite(self.upper)
        return np.where(measured & self.family.support.on_logs, -self.upper, 0)

    def _term(self, kind: str, lower: Floats, upper: Floats, p: Values) -> Floats:
        family = self.family
        if kind != "interval":
            curve = {"exact": family.logpdf, "left": family.logcdf, "right": family.logsf}[kind]
            return curve(lower if kind == "right" else upper, p)
        terms = log_difference(family.logcdf(upper, p), below := family.logcdf(lower, p))
        if (is_high := below > _HIGH).any():  # where only the other tail keeps its precision
            low, high, *own = (e[is_high] for e in np.broadcast_arrays(lower, upper, *p.values()))
            q = dict(zip(p, own, strict=True))
            terms[is_high] = log_difference(family.logsf(low, q), family.logsf(high, q))
        if (narrow := upper - lower < NARROW_INTERVAL * family.unit(p)).any():
            by_density = family.logpdf((lower + upper) / 2, p) + np.log(upper - lower)
            return np.where(narrow, by_density, terms)
        return terms


def _as_slice(positions: np.ndarray) -> np.ndarray | slice:
    """Rows in one run need no copy."""
    first, last = positions[0], positions[-1]
    return slice(first, last + 1) if last - first + 1 == len(positions) else positions
