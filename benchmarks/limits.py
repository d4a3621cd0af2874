"""How often lower limits, other percentiles and levels, and prediction limits hold.

The data are simulated from the lognormal, and censored at one limit.
"""

import argparse
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
from harness import print_table
from scipy import stats

import jagsflow as jf

CELLS = list(product([10, 25], [0.5, 1.5], [0.25, 0.6]))
# Each heading ends with the coverage that it claims.
LIMITS = {
    "Mean, lower, 95": ("mean", "lcl", 0.95),
    "P95, lower, 95": ("p95", "lcl", 0.95),
    "P10, lower, 95": ("p10", "lcl", 0.95),
    "P90, upper, 95": ("p90", "ucl", 0.95),
    "P99, upper, 95": ("p99", "ucl", 0.95),
    "Mean, upper, 90": ("mean", "ucl", 0.9),
    "P95, upper, 99": ("p95", "ucl", 0.99),
}
PLANS = {
    "UPL, next 4, 95": (4, 1, 0.95),
    "UPL, 10 of 1-of-2, 95": (10, 2, 0.95),
    "UPL, 2 of 1-of-3, 99.9": (2, 3, 0.999),
}
PLUG_IN = "P90, upper, plug-in, 95"


def coverage(values: np.ndarray, limit: float, sigma: float, seed: int) -> list[float]:
    """Whether each limit holds. For a prediction limit, the chance that the future passes it."""
    data, law = {"y": jf.Censored.below(values, limit)}, stats.lognorm(sigma)
    fit, found = jf.fit("y ~ 1", data, seed=seed, cores=1), []
    levels = {level for *_, level in LIMITS.values()}
    tables = {level: fit.estimates(percentiles=[10, 90, 95, 99], level=level) for level in levels}
    for name, side, level in LIMITS.values():
        truth = law.mean() if name == "mean" else law.ppf(float(name[1:]) / 100)
        found.append((tables[level].loc[name, side] >= truth) == (side == "ucl"))
    for future, tests, level in PLANS.values():
        upl = fit.prediction_limit(future, f"1-of-{tests}", level)
        found.append((1 - law.sf(upl) ** tests) ** future)
    return [*found, plug_in(data, len(values)) >= law.ppf(0.9)]


def plug_in(data: dict[str, jf.Censored], n: int) -> float:
    """The maximum-likelihood fit in the formula for complete data, or NaN if there is none."""
    try:
        mu, sigma = jf.mle("y ~ 1", data).summary().iloc[:, 0]
    except jf.JagsflowError:
        return np.nan
    return np.exp(mu + sigma * stats.nct.ppf(0.95, n - 1, stats.norm.ppf(0.9) * n**0.5) / n**0.5)


def study(cell: int, simulations: int) -> dict[str, object]:
    warnings.simplefilter("ignore", jf.JagsflowWarning)
    n, sigma, share = CELLS[cell]
    law, rng, found = stats.lognorm(sigma), np.random.default_rng([2, cell]), []
    for seed in range(simulations):
        try:
            found.append(coverage(law.rvs(n, rng), law.ppf(share), sigma, seed))
        except jf.DataError:
            continue
    row = {"n": n, "sigma": sigma, "Censored": f"{share:.0%}", "Refused": simulations - len(found)}
    shares = zip([*LIMITS, *PLANS, PLUG_IN], 100 * np.mean(found, axis=0), strict=True)
    return row | {name: f"{value:.{2 if '99.9' in name else 1}f}" for name, value in shares}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=600)
    simulations = parser.parse_args().simulations
    error = 100 * np.sqrt(0.95 * 0.05 / simulations)
    print(f"Coverage in percent. At 95, its simulation error is {error:.1f}, and less for a UPL.")
    with ProcessPoolExecutor() as pool:
        print_table(list(pool.map(study, range(len(CELLS)), [simulations] * len(CELLS))))
