"""JAGS's distributions in SciPy's terms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.families.tails import log_difference

_REAL, _POSITIVE, _UNIT = (-np.inf, np.inf), (0.0, np.inf), (0.0, 1.0)


@dataclass(frozen=True)
class JagsDistribution:
    """Each parameter has a row a node. `ranks` gives the number of further axes on each.

    A `joint` distribution is stood in for by independent elements, which is good enough to start
    from but gives no CDF.
    """

    scipy_name: str
    ranks: tuple[int, ...]
    to_scipy: Callable[..., tuple[Any, ...]]
    bounds: tuple[float, float] | Callable[..., tuple[Any, Any]] = _REAL
    discrete: bool = False
    joint: bool = False
    name: str = ""  # as in pnorm and logdensity.norm

    def support(self, parameters: Sequence[Floats]) -> tuple[Any, Any]:
        return self.bounds(*parameters) if callable(self.bounds) else self.bounds

    def log_density(self, x: Floats, *parameters: Floats) -> Floats:
        return self.call("logpmf" if self.discrete else "logpdf", parameters, x)

    def log_mass(self, lower: Floats, upper: Floats, *parameters: Floats) -> Floats:
        """log P(lower < x <= upper), from whichever tail keeps precision."""
        ends = np.floor([*np.broadcast_arrays(lower, upper)]) if self.discrete else (lower, upper)
        below, up_to = (self.call("logcdf", parameters, end) for end in ends)
        above, beyond = (self.call("logsf", parameters, end) for end in ends)
        return np.where(up_to < above, log_difference(up_to, below), log_difference(above, beyond))

    def call(self, method: str, parameters: Sequence[Floats], *x: Any) -> Floats:
        """A method of the SciPy distribution. Invalid parameters give NaN."""
        from scipy import stats

        law = _Categorical if self.scipy_name == "categorical" else getattr(stats, self.scipy_name)
        return getattr(law, method)(*x, *self.to_scipy(*parameters))


class _Categorical:
    """`dcat`, with the methods of a SciPy distribution."""

    @staticmethod
    def logpmf(x: Floats, p: Floats) -> Floats:
        return _Categorical._log_share(x[:, None] == _levels(p), p)

    @staticmethod
    def logcdf(x: Floats, p: Floats) -> Floats:
        return _Categorical._log_share(x[:, None] >= _levels(p), p)

    @staticmethod
    def logsf(x: Floats, p: Floats) -> Floats:
        return _Categorical._log_share(x[:, None] < _levels(p), p)

    @staticmethod
    def mean(p: Floats) -> Floats:
        return (p * _levels(p)).sum(axis=1)

    @staticmethod
    def std(p: Floats) -> Floats:
        return np.sqrt((p * (_levels(p) - _Categorical.mean(p)[:, None]) ** 2).sum(axis=1))

    median = mean

    @staticmethod
    def _log_share(chosen: Any, p: Floats) -> Floats:
        return np.where((p < 0).any(axis=1), np.nan, np.log((p * chosen).sum(axis=1)))


def _levels(p: Floats) -> Floats:
    return np.arange(1.0, p.shape[1] + 1)


def _diagonal(matrices: Floats) -> Floats:
    return np.diagonal(matrices, axis1=1, axis2=2)


def _scalar(
    name: str, to_scipy: Any, bounds: Any = _REAL, discrete: bool = False
) -> JagsDistribution:
    return JagsDistribution(name, (0,) * to_scipy.__code__.co_argcount, to_scipy, bounds, discrete)


def _normal_vector(ranks: tuple[int, ...], power: float) -> JagsDistribution:
    return JagsDistribution(
        "norm", ranks, lambda mu, m, *_: (mu, _diagonal(m) ** power), joint=True
    )


DISTRIBUTIONS = {
    "dnorm": _scalar("norm", lambda mu, tau: (mu, tau**-0.5)),
    "dt": _scalar("t", lambda mu, tau, k: (k, mu, tau**-0.5)),
    "dnt": _scalar("nct", lambda mu, tau, k: (k, mu * tau**0.5, 0, tau**-0.5)),
    "dlogis": _scalar("logistic", lambda mu, tau: (mu, 1 / tau)),
    "ddexp": _scalar("laplace", lambda mu, tau: (mu, 1 / tau)),
    "dlnorm": _scalar("lognorm", lambda mu, tau: (tau**-0.5, 0, np.exp(mu)), _POSITIVE),
    "dexp": _scalar("expon", lambda rate: (0, 1 / rate), _POSITIVE),
    "dgamma": _scalar("gamma", lambda r, rate: (r, 0, 1 / rate), _POSITIVE),
    "dgen.gamma": _scalar("gengamma", lambda r, rate, b: (r, b, 0, 1 / rate), _POSITIVE),
    "dweib": _scalar("weibull_min", lambda v, rate: (v, 0, rate ** (-1 / v)), _POSITIVE),
    "dchisqr": _scalar("chi2", lambda k: (k,), _POSITIVE),
    "dnchisqr": _scalar("ncx2", lambda k, delta: (k, delta), _POSITIVE),
    "df": _scalar("f", lambda n, m: (n, m), _POSITIVE),
    "dbeta": _scalar("beta", lambda a, b: (a, b), _UNIT),
    "dunif": _scalar("uniform", lambda a, b: (a, b - a), lambda a, b: (a, b)),
    "dpar": _scalar("pareto", lambda alpha, c: (alpha, 0, c), lambda alpha, c: (c, np.inf)),
    "dbern": _scalar("bernoulli", lambda p: (p,), _UNIT, discrete=True),
    "dbin": _scalar("binom", lambda p, n: (n, p), lambda p, n: (0.0, n), discrete=True),
    "dpois": _scalar("poisson", lambda mean: (mean,), _POSITIVE, discrete=True),
    "dnegbin": _scalar("nbinom", lambda p, r: (r, p), _POSITIVE, discrete=True),
    "dhyper": _scalar(
        "nchypergeom_fisher",
        lambda n1, n2, m1, psi: (n1 + n2, n1, m1, psi),
        lambda n1, n2, m1, psi: (np.maximum(0, m1 - n2), np.minimum(n1, m1)),
        discrete=True,
    ),
    "dcat": JagsDistribution(
        "categorical",
        (1,),
        lambda p: (p / p.sum(axis=1, keepdims=True),),
        lambda p: (1.0, float(p.shape[1])),
        discrete=True,
    ),
    "dmnorm": _normal_vector((1, 2), -0.5),
    "dmnorm.vcov": _normal_vector((1, 2), 0.5),
    "dmt": _normal_vector((1, 2, 0), -0.5),
}
DISTRIBUTIONS = {name: replace(law, name=name[1:]) for name, law in DISTRIBUTIONS.items()}
_ALIASES = {
    "dbinom": "dbin",
    "dchisq": "dchisqr",
    "dggamma": "dgen.gamma",
    "dnbinom": "dnegbin",
    "dnchisq": "dnchisqr",
    "dweibull": "dweib",
}
DISTRIBUTIONS |= {alias: DISTRIBUTIONS[name] for alias, name in _ALIASES.items()}

# Observed functions of their arguments: they have no density, only a condition to meet.
SUMS = {"dsum", "sum"}
CONSTRAINTS = {"dinterval", "dround", *SUMS}
DIRICHLET = {"ddirch", "ddirich"}
SHAPED_LIKE_FIRST_ARGUMENT = {
    *("dmnorm", "dmnorm.vcov", "dmt", "dwish", "dmulti", "dsample", "dsum", "dscaled.wishart"),
    *DIRICHLET,
}
