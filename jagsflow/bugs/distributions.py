"""JAGS's distributions: their parameters, support, densities and tails."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from jagsflow.bugs.densities import FORMULAS, Formulas
from jagsflow.core.arrays import Floats
from jagsflow.families.tails import log_difference

type Range = tuple[float, float]

# The least and the greatest value, of a node or of a parameter.
REAL, UNIT, NONNEGATIVE = (-np.inf, np.inf), (0.0, 1.0), (0.0, np.inf)
POSITIVE = (float(np.finfo(float).smallest_subnormal), np.inf)


@dataclass(frozen=True)
class JagsDistribution:
    """Each parameter has a row a node, and its range in `domains`. Invalid ones give NaN.

    `name` is as in `pnorm` and `logdensity.norm`. `to_scipy` gives the arguments of the SciPy
    distribution, and `ranks` the number of further axes on each parameter. A `joint` distribution
    is stood in for by independent normal elements, which is good enough to start from.
    `margin` is a function of all the parameters that must not be negative.
    """

    name: str
    domains: tuple[Range, ...]
    scipy_name: str = ""
    to_scipy: Callable[..., tuple[Any, ...]] = tuple
    bounds: Range | Callable[..., tuple[Any, Any]] = REAL
    discrete: bool = False
    axes: tuple[int, ...] = ()
    margin: Callable[..., Floats] | None = None

    @property
    def ranks(self) -> tuple[int, ...]:
        """For each parameter, 0 for a number, 1 for a vector and 2 for a matrix."""
        return self.axes or (0,) * len(self.domains)

    @property
    def joint(self) -> bool:
        """Whether its nodes are vectors."""
        return 2 in self.axes

    def support(self, parameters: Sequence[Floats]) -> tuple[Any, Any]:
        """The least and the greatest value."""
        return self.bounds(*parameters) if callable(self.bounds) else self.bounds

    def log_density(self, x: Floats, *parameters: Floats) -> Floats:
        """Normalised, and -inf outside the support."""
        least, most = self.support(parameters)
        impossible = (x < least) | (x > most) | np.isinf(x)
        if self.discrete:
            impossible = impossible | (np.abs(x - np.round(x)) > 1e-7)
        density = self._formulas.log_density(x, *parameters)
        return self._if_valid(_replaced(density, impossible, -np.inf), parameters)

    def log_cdf(self, x: Floats, *parameters: Floats) -> Floats:
        """log P(X <= x)."""
        return self._tail(self._formulas.log_cdf, x, parameters, -np.inf, 0)

    def log_sf(self, x: Floats, *parameters: Floats) -> Floats:
        """log P(X > x), accurate in the upper tail."""
        return self._tail(self._formulas.log_sf, x, parameters, 0, -np.inf)

    def log_mass(self, lower: Floats, upper: Floats, *parameters: Floats) -> Floats:
        """log P(lower < x <= upper), from whichever tail keeps precision."""
        if (lower == -np.inf).all():
            return self.log_cdf(upper, *parameters) + np.zeros_like(lower)
        if (upper == np.inf).all():
            return self.log_sf(lower, *parameters) + np.zeros_like(upper)
        below, up_to = self.log_cdf(lower, *parameters), self.log_cdf(upper, *parameters)
        mass = log_difference(up_to, below)
        if (high := below > -0.01).any():
            above, beyond = self.log_sf(lower, *parameters), self.log_sf(upper, *parameters)
            mass = np.where(high, log_difference(above, beyond), mass)
        return mass

    def quantile(self, p: Floats, *parameters: Floats) -> Floats:
        """SciPy's starts a count at -1, and has none for a single point."""
        x = self._scipy("ppf", p, *parameters)
        if self.discrete:
            least = self.support(parameters)[0]
            at_least = (p >= 0) & (p <= 1) & (np.exp(self.log_cdf(least + 0 * p, *parameters)) >= p)
            x = np.where(at_least, least, x)
        return self._if_valid(x, parameters)

    def moments(self, *parameters: Floats) -> tuple[Floats, Floats]:
        """The mean and the standard deviation, or stand-ins where it may have none."""
        return self._formulas.moments(*parameters)

    @cached_property
    def _formulas(self) -> Formulas:
        return FORMULAS.get(self.name) or Formulas(
            partial(self._scipy, "logpmf" if self.discrete else "logpdf"),
            partial(self._scipy, "logcdf"),
            partial(self._scipy, "logsf"),
            self._median_and_spread,
        )

    def _median_and_spread(self, *parameters: Floats) -> tuple[Floats, Floats]:
        low, median, high = (self._scipy("ppf", p, *parameters) for p in (0.16, 0.5, 0.84))
        return median, (high - low) / 2

    def _scipy(self, method: str, x: Any, *parameters: Floats) -> Floats:
        from scipy import stats

        return getattr(getattr(stats, self.scipy_name), method)(x, *self.to_scipy(*parameters))

    def _tail(
        self, formula: Callable, x: Floats, parameters: Sequence[Floats], first: float, last: float
    ) -> Floats:
        least, most = self.support(parameters)
        x = np.floor(x) if self.discrete else x
        below, above = x < least if self.discrete else x <= least, x >= most
        tail = formula(_replaced(x, below | above, np.nan), *parameters)
        return self._if_valid(_replaced(_replaced(tail, below, first), above, last), parameters)

    def _if_valid(self, values: Floats, parameters: Sequence[Floats]) -> Floats:
        for given, domain, rank in zip(parameters, self.domains, self.ranks, strict=True):
            if domain != REAL:
                invalid = (given < domain[0]) | (given > domain[1])
                invalid = invalid.any(axis=-1) if rank else invalid
                values = _replaced(values, invalid[:, None] if self.joint else invalid, np.nan)
        return _replaced(values, self.margin(*parameters) < 0, np.nan) if self.margin else values


def _replaced(values: Floats, where: Any, by: float) -> Floats:
    return np.where(where, by, values) if where.any() else values


_LOCATED, _ONE, _TWO, _THREE = (REAL, POSITIVE), (POSITIVE,), (POSITIVE,) * 2, (POSITIVE,) * 3
_real = JagsDistribution
_positive = partial(JagsDistribution, bounds=NONNEGATIVE)
_count = partial(JagsDistribution, bounds=NONNEGATIVE, discrete=True)
_TABLE = [
    _real("norm", _LOCATED, "norm", lambda mu, tau: (mu, tau**-0.5)),
    _real("t", _LOCATED + _ONE, "t", lambda mu, tau, k: (k, mu, tau**-0.5)),
    _real(
        "nt",
        _LOCATED + _ONE,
        "nct",
        lambda mu, tau, k: (k, mu * tau**0.5, 0, tau**-0.5),
        margin=lambda mu, tau, k: 37.62 - np.abs(mu) * tau**0.5,
    ),
    _real("logis", _LOCATED, "logistic", lambda mu, tau: (mu, 1 / tau)),
    _real("dexp", _LOCATED, "laplace", lambda mu, tau: (mu, 1 / tau)),
    _real(
        "unif",
        (REAL, REAL),
        "uniform",
        lambda a, b: (a, b - a),
        bounds=lambda a, b: (a, b),
        margin=lambda a, b: b - a - POSITIVE[0],
    ),
    _real("par", _TWO, "pareto", lambda alpha, c: (alpha, 0, c), lambda alpha, c: (c, np.inf)),
    _real("beta", _TWO, "beta", lambda a, b: (a, b), UNIT),
    _positive("lnorm", _LOCATED, "lognorm", lambda mu, tau: (tau**-0.5, 0, np.exp(mu))),
    _positive("exp", _ONE, "expon", lambda rate: (0, 1 / rate)),
    _positive("gamma", _TWO, "gamma", lambda r, rate: (r, 0, 1 / rate)),
    _positive("gen.gamma", _THREE, "gengamma", lambda r, rate, b: (r, b, 0, 1 / rate)),
    _positive("weib", _TWO, "weibull_min", lambda v, rate: (v, 0, rate ** (-1 / v))),
    _positive("chisqr", _ONE, "chi2", lambda k: (k,)),
    _positive("nchisqr", (POSITIVE, NONNEGATIVE), "ncx2", lambda k, delta: (k, delta)),
    _positive("f", _TWO, "f", lambda n, m: (n, m)),
    _count("bern", (UNIT,), "bernoulli", lambda p: (p,), bounds=UNIT),
    _count("bin", (UNIT, NONNEGATIVE), "binom", lambda p, n: (n, p), bounds=lambda p, n: (0.0, n)),
    _count("pois", (NONNEGATIVE,), "poisson", lambda mean: (mean,)),
    _count("negbin", ((POSITIVE[0], 1.0), NONNEGATIVE), "nbinom", lambda p, r: (r, p)),
    _count(
        "cat",
        (NONNEGATIVE,),
        bounds=lambda p: (1, p.shape[-1]),
        axes=(1,),
        margin=lambda p: p.sum(axis=-1) - POSITIVE[0],
    ),
    _count(
        "hyper",
        (NONNEGATIVE,) * 3 + _ONE,
        "nchypergeom_fisher",
        lambda n1, n2, m1, psi: (n1 + n2, n1, m1, psi),
        bounds=lambda n1, n2, m1, psi: (np.maximum(0, m1 - n2), np.minimum(n1, m1)),
        margin=lambda n1, n2, m1, psi: n1 + n2 - m1,
    ),
    _real("mnorm", (REAL, REAL), axes=(1, 2)),
    _real("mnorm.vcov", (REAL, REAL), axes=(1, 2)),
    _real("mt", (REAL, REAL, (2.0, np.inf)), axes=(1, 2, 0)),  # it refuses fewer degrees of freedom
]
DISTRIBUTIONS = {f"d{law.name}": law for law in _TABLE}

# Observed functions of their arguments: they have no density, only a condition to meet.
SUMS, COARSENING = {"dsum", "sum"}, {"dinterval", "dround"}
CONSTRAINTS = SUMS | COARSENING
SHAPED_LIKE_FIRST_ARGUMENT = {
    *("dmnorm", "dmnorm.vcov", "dmt", "dwish", "dscaled.wishart"),
    *("ddirch", "dmulti", "dsample", "dsum"),
}
