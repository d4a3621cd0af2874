"""Answers worked out without jagsflow: SciPy's distributions, quadrature and frozen R output."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy import interpolate, stats

ROOT = Path(__file__).parent.parent
# Standard errors allowed. A right sampler fails one comparison in 150,000.
Z = 4.5


def _loglogistic(shape, scale):
    """SciPy's fisk loses the digits of the upper tail, and burr12 those of the lower."""
    law = stats.burr12(shape, 1, scale=scale)
    law.logcdf = stats.fisk(shape, scale=scale).logcdf
    return law


LAWS = {
    "normal": lambda mu, sigma: stats.norm(mu, sigma),
    "lognormal": lambda mu, sigma: stats.lognorm(sigma, scale=np.exp(mu)),
    "exponential": lambda rate: stats.expon(scale=1 / rate),
    "weibull": lambda shape, scale: stats.weibull_min(shape, scale=scale),
    "loglogistic": _loglogistic,
    "gamma": lambda shape, rate: stats.gamma(shape, scale=1 / rate),
}
FURTHER_LAWS = {
    "student": lambda mu, sigma, nu: stats.t(nu, mu, sigma),
    "poisson": lambda mean: stats.poisson(mean),
    "negbinomial": lambda mu, size: stats.nbinom(size, size / (size + mu)),
}


class FlexibleLaw:
    """Royston and Parmar's model, from SciPy's B-splines. `baseline` has the slopes in turn."""

    def __init__(self, knots, baseline, eta):
        padded = np.pad(knots, 2, mode="edge")
        joined = np.eye(len(baseline))[[0, *range(len(baseline)), -1]]
        self.basis = interpolate.BSpline(padded, joined, 2)
        self.knots, self.baseline, self.eta = knots, baseline, eta

    def _sum(self, columns):
        return sum(slope * columns[..., k] for k, slope in enumerate(self.baseline))

    def _log_cumulative_hazard(self, t):
        y = np.log(np.clip(t, 1e-300, 1e300))
        inside, middle = np.clip(y, *self.knots[[0, -1]]), np.median(self.knots)
        area = self.basis.antiderivative()
        rise = area(inside) - area(middle) + (y - inside)[..., None] * self.basis(inside)
        return np.where(t > 0, middle + self._sum(rise) - self.eta, -np.inf)

    def logsf(self, t):
        return np.where(t < np.inf, -np.exp(self._log_cumulative_hazard(t)), -np.inf)

    def logcdf(self, t):
        return np.log(-np.expm1(self.logsf(t)))

    def logpdf(self, t):
        slope = self._sum(self.basis(np.clip(np.log(t), *self.knots[[0, -1]])))
        return self._log_cumulative_hazard(t) + self.logsf(t) + np.log(slope / t)


def reference(name):
    return json.loads((ROOT / "tests" / "reference" / f"{name}.json").read_text())


def prior_law(prior):
    """A default or normal prior, without any truncation, in SciPy."""
    first, second, *third = prior.arguments
    if prior.distribution == "dgen.gamma":
        return stats.gengamma(first, *third, scale=1 / second)
    return LAWS["lognormal" if prior.distribution == "dlnorm" else "normal"](first, second**-0.5)


def log_prior(priors, name, values):
    """The density of the parameter `name`, whose prior may be stated on a power of it."""
    for stated, power in {name: 1, f"1 / {name}": -1, f"1 / sqrt({name})": -0.5}.items():
        if stated in priors:
            slope = (power - 1) * np.log(values) if power != 1 else 0
            return prior_law(priors[stated]).logpdf(values**power) + slope
    raise KeyError(name)


def bounds_table(lower, upper):
    return pd.DataFrame({"lower": lower, "upper": upper}, dtype=float)


def log_likelihood(law, table):
    """For a frozen SciPy distribution, and rows whose open sides are NaN."""
    total = 0
    for (lower, upper), count in table[["lower", "upper"]].value_counts(dropna=False).items():
        if lower == upper:
            term = law.logpdf(lower)
        elif np.isnan(lower):
            term = law.logcdf(upper)
        elif np.isnan(upper):
            term = law.logsf(lower)
        else:
            below, above = law.cdf(upper) - law.cdf(lower), law.sf(lower) - law.sf(upper)
            with np.errstate(divide="ignore"):
                term = np.log(np.where(law.cdf(lower) < 0.5, below, above))
        total = total + count * term
    return total


def quadrature(log_density, ranges, points=150):
    """Each parameter's posterior mean and sd. A range from above 0 is spaced on the log scale."""
    edges = [(np.geomspace if low > 0 else np.linspace)(low, high, points) for low, high in ranges]
    grids = np.meshgrid(*[(edge[1:] + edge[:-1]) / 2 for edge in edges], indexing="ij")
    with np.errstate(all="ignore"):
        heights = np.nan_to_num(log_density(*grids), nan=-np.inf)
    weights = np.exp(heights - heights.max())
    weights = weights * np.prod(np.meshgrid(*map(np.diff, edges), indexing="ij"), axis=0)
    means = [np.average(grid, weights=weights) for grid in grids]
    squares = [np.average((g - m) ** 2, weights=weights) for g, m in zip(grids, means, strict=True)]
    return means, np.sqrt(squares)


def draws_of(fit, name):
    """A scalar's draws as (chain, draw), by its name in the summary."""
    variable, _, label = name.removesuffix("]").partition("[")
    draws = fit.idata.posterior[variable]
    return (draws.sel({draws.dims[2]: label}) if label else draws).values


def assert_posterior(fit, names, means, sds, mcses=None):
    """Means and sds agree within Monte Carlo error. `mcses` is that of sampled references."""
    for k, name in enumerate(names):
        draws = draws_of(fit, name)
        theirs = mcses[k] if mcses is not None else 0
        for method, found, expected in [
            ("mean", draws.mean(), means[k]),
            ("sd", draws.std(), sds[k]),
        ]:
            error = np.hypot(array_stats.mcse(draws, method=method), theirs)
            assert abs(found - expected) < Z * error, f"{method} of {name}: {found} != {expected}"
