"""JAGS's draws in the fast form against quadrature, far out in the tail of a skewed posterior.

The quadrature uses SciPy's distributions alone. All data are made up.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from arviz_stats.base import array_stats
from harness import print_table
from scipy import interpolate, special, stats

import jagsflow as jf

SHARES = [0.5, 0.95, 0.99]
VALUES = np.array([0.5, 0.5, 0.5, 0.5, 0.5, 0.7, 1.2, 3.9])
HIDDEN = np.arange(8) < 5
GROUP = np.array([0, 0, 1, 2, 3, 1, 3, 2])
# Each family's two parameters, and its law. Each has a standard normal prior on its log.
LAWS: dict[str, Any] = {
    "weibull": (["shape", "scale"], lambda a, b: stats.weibull_min(a, scale=b)),
    "loglogistic": (["shape", "scale"], lambda a, b: stats.burr12(a, 1, scale=b)),
    "gamma": (["shape", "rate"], lambda a, b: stats.gamma(a, scale=1 / b)),
    "lognormal": (["sigma", "mu"], lambda a, b: stats.lognorm(a, scale=b)),
}
CASES = [*LAWS, "lognormal, 4 groups"]


def log_likelihood(law: Any, rows: np.ndarray) -> np.ndarray:
    return sum(law.logcdf(VALUES[i]) if HIDDEN[i] else law.logpdf(VALUES[i]) for i in rows)


def log_posterior(case: str, points: int) -> tuple[np.ndarray, np.ndarray]:
    """On a grid of each parameter's logarithm, or of mu itself."""
    axis = np.linspace(-5.5, 5.5, points)
    grid = np.meshgrid(*[axis] * (2 if case in LAWS else 3), indexing="ij", sparse=True)
    total = sum(-(each**2) / 2 for each in grid)
    if case in LAWS:
        return axis, total + log_likelihood(LAWS[case][1](*map(np.exp, grid)), range(8))
    # A group's level is mu plus its effect. Its likelihood is summed over a fine grid of levels.
    edges = np.sinh(np.linspace(-5.5, 5.5, 2001))
    law = stats.lognorm(np.exp(axis)[:, None], scale=np.exp(edges[1:] / 2 + edges[:-1] / 2))
    shares = np.diff(stats.norm.cdf(edges, axis[:, None, None], np.exp(axis)[:, None]))
    for group in range(4):
        likelihood = np.exp(log_likelihood(law, np.flatnonzero(group == GROUP)))
        total = total + np.log(np.tensordot(likelihood, shares, (1, 2)))
    return axis, total


def compare(draws: int, case: str) -> list[tuple[str, np.ndarray, np.ndarray]]:
    """Each parameter's share of draws under the true quantiles, less `SHARES`, with its error."""
    names = LAWS[case][0] if case in LAWS else ["sigma", "beta", "sd_g"]
    priors = {name: "dnorm(0, 1)" if name in ("mu", "beta") else "dlnorm(0, 1)" for name in names}
    formula = "censored(y, left=nd) ~ 1" + " + (1 | g)" * (case not in LAWS)
    data, family = {"y": VALUES, "nd": HIDDEN, "g": GROUP}, case.split(",")[0]
    fit = jf.fit(formula, data, family, priors, seed=1, draws=draws // 4, cores=1)
    with np.errstate(all="ignore"):
        axis, logs = log_posterior(case, 661 if case in LAWS else 111)
    mass, found = special.softmax(np.fmax(logs, -np.inf)), []
    for k, name in enumerate(names):
        own = mass.sum(axis=tuple(set(range(mass.ndim)) - {k}))
        below = interpolate.CubicSpline(axis, own / (axis[1] - axis[0])).antiderivative()
        marks = [below.solve(share, extrapolate=False)[0] for share in SHARES]
        values = fit.run.posterior[name].values.reshape(4, -1)
        values = values if name in ("mu", "beta") else np.log(values)
        under = (values <= np.reshape(marks, (-1, 1, 1))).astype(float)
        found.append((name, under.mean(axis=(1, 2)) - SHARES, array_stats.mcse(under)))
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=2_000_000)
    with ProcessPoolExecutor() as pool:
        results = pool.map(partial(compare, parser.parse_args().draws), CASES)
    print("The share of draws under the true quantile, less the nominal share (standard error)")
    print_table(
        [
            {"Model": case, "Parameter": name}
            | {
                f"{share:.0%}": f"{gap:+.5f} ({error:.5f})"
                for share, gap, error in zip(SHARES, gaps, errors, strict=True)
            }
            for case, found in zip(CASES, results, strict=True)
            for name, gaps, errors in found
        ]
    )
