"""How often the default one-sided 95% limits cover the truth, on simulated lognormal data."""

import argparse
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
from harness import print_table
from scipy import stats

import jagsflow as jf

CELLS = list(product([10, 20, 50], [0.5, 1, 2], [0.3, 0.55, 0.8]))
METHODS = ["Mean", "Mean, half limit", "Mean, Kaplan-Meier", "P95", "P95, half limit"]


def upper_limits(values: np.ndarray, limit: float, seed: int) -> list[float]:
    """In the order of METHODS."""
    n, hidden = len(values), values < limit
    fit = jf.fit("y ~ 1", {"y": jf.Censored.below(values, limit)}, seed=seed, cores=1)
    ours, t = fit.estimates()["ucl"], stats.t.ppf(0.95, n - 1)

    halved = np.where(hidden, limit / 2, values)
    tolerance = stats.nct.ppf(0.95, n - 1, stats.norm.ppf(0.95) * np.sqrt(n)) / np.sqrt(n)
    # With one limit, Kaplan-Meier puts every non-detect at it. Its variance is Greenwood's,
    # times d / (d - 1) for d detects.
    raised, detects = np.maximum(values, limit), max(2, n - hidden.sum())
    return [
        ours["mean"],
        halved.mean() + t * stats.sem(halved),
        raised.mean() + t * np.sqrt(raised.var() / n * detects / (detects - 1)),
        ours["p95"],
        np.exp(np.log(halved).mean() + tolerance * np.log(halved).std(ddof=1)),
    ]


def study(cell: int, simulations: int) -> dict[str, object]:
    warnings.simplefilter("ignore", jf.JagsflowWarning)
    n, sigma, share = CELLS[cell]
    law, rng = stats.lognorm(sigma), np.random.default_rng([1, cell])
    truth, ratios = np.array([law.mean()] * 3 + [law.ppf(0.95)] * 2), []
    for seed in range(simulations):
        try:
            ratios.append(upper_limits(law.rvs(n, rng), law.ppf(share), seed) / truth)
        except jf.DataError:
            continue
    found = zip(METHODS, np.mean(np.array(ratios) >= 1, 0), np.median(ratios, 0), strict=True)
    row = {"n": n, "sigma": sigma, "Censored": f"{share:.0%}", "Refused": simulations - len(ratios)}
    return row | {name: f"{100 * covered:.1f} ({width:.1f})" for name, covered, width in found}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=1000)
    simulations = parser.parse_args().simulations
    print("Coverage in percent, and the median of the limit over the true value")
    with ProcessPoolExecutor() as pool:
        print_table(list(pool.map(study, range(len(CELLS)), [simulations] * len(CELLS))))
