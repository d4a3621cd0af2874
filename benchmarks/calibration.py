"""How often the default one-sided 95% limits cover the truth, on simulated data."""

import argparse
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from harness import print_table
from scipy import stats

import jagsflow as jf

CELLS = list(product([10, 20, 50], [0.25, 0.5, 1, 2, 2.5], [0.3, 0.55, 0.8]))
SEED = 2027  # of the other families. The priors of a second population were chosen on seed 1
METHODS = ["Mean", "Mean, half limit", "Mean, Kaplan-Meier", "P95", "P95, half limit"]


def population(law: Any) -> np.ndarray:
    """A fine grid of a distribution's quantiles, to draw samples from."""
    return law.ppf((np.arange(1_000_000) + 0.5) / 1_000_000)


def hot_spots(every: int = 20, times: float = 30) -> np.ndarray:
    """A lognormal in which one value in `every` is so many `times` higher."""
    values = population(stats.lognorm(0.7))
    values[::every] *= times
    return values


POPULATIONS = {
    "lognormal, sigma 1.5": lambda: population(stats.lognorm(1.5)),
    "gamma, shape 0.5": lambda: population(stats.gamma(0.5)),
    "gamma, shape 2": lambda: population(stats.gamma(2)),
    "Weibull, shape 0.8": lambda: population(stats.weibull_min(0.8)),
    "loglogistic, shape 3": lambda: population(stats.fisk(3)),
    "normal": lambda: population(stats.norm(10, 2)),
    "5% hot spots, 30 times": hot_spots,
    "2% hot spots, 100 times": partial(hot_spots, 50, 100),
    "10% hot spots, 10 times": partial(hot_spots, 10, 10),
    "25% hot spots, 50 times": partial(hot_spots, 4, 50),
}
# The population, the rows, and the family that is fitted. 30% are censored unless it says.
FAMILY_CELLS = [
    ("lognormal, sigma 1.5", 20, "lognormal"),
    ("lognormal, sigma 1.5", 20, "auto"),
    ("lognormal, sigma 1.5, uncensored", 20, "auto"),
    ("gamma, shape 0.5", 20, "gamma"),
    ("gamma, shape 0.5, uncensored", 20, "lognormal"),
    ("gamma, shape 0.5, uncensored", 20, "auto"),
    ("gamma, shape 2", 10, "gamma"),
    ("Weibull, shape 0.8", 20, "weibull"),
    ("Weibull, shape 0.8", 20, "lognormal"),
    ("loglogistic, shape 3", 20, "loglogistic"),
    ("normal", 10, "normal"),
    ("5% hot spots, 30 times", 20, "lognormal"),
    ("5% hot spots, 30 times", 80, "lognormal"),
    ("2% hot spots, 100 times", 150, "lognormal"),
    ("10% hot spots, 10 times", 50, "lognormal"),
    ("25% hot spots, 50 times", 40, "lognormal"),
]


def estimates(values: np.ndarray, limit: float, seed: int, family: Any = None) -> pd.DataFrame:
    warnings.simplefilter("ignore", jf.JagsflowWarning)
    data = {"y": jf.Censored.below(values, limit)}
    return jf.fit("y ~ 1", data, family, seed=seed, cores=1).estimates()


def upper_limits(values: np.ndarray, limit: float, seed: int) -> list[float]:
    """In the order of METHODS."""
    n, hidden = len(values), values < limit
    ours, t = estimates(values, limit, seed)["ucl"], stats.t.ppf(0.95, n - 1)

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


def coverage(names: list[str], ratios: Any) -> dict[str, str]:
    found = zip(names, np.mean(np.array(ratios) >= 1, 0), np.median(ratios, 0), strict=True)
    return {name: f"{100 * covered:.1f} ({width:.1f})" for name, covered, width in found}


def lognormal_study(simulations: int, cell: int) -> dict[str, object]:
    n, sigma, share = CELLS[cell]
    law, rng = stats.lognorm(sigma), np.random.default_rng([1, cell])
    truth = np.array([law.mean()] * 3 + [law.ppf(0.95)] * 2)
    found = [upper_limits(law.rvs(n, rng), law.ppf(share), seed) for seed in range(simulations)]
    return {"n": n, "sigma": sigma, "Censored": f"{share:.0%}"} | coverage(METHODS, found / truth)


def family_study(simulations: int, cell: tuple[Any, int, str]) -> dict[str, object]:
    source, n, family = cell
    if isinstance(source, Path):
        table = pd.read_csv(source).query("Area == 'Cleanup'")
        source, values, limit = "TcCB, resampled", table["TcCB"].to_numpy(), 0.0901
    else:
        values = POPULATIONS[source.removesuffix(", uncensored")]()
        limit = np.quantile(values, 0.3 * (source in POPULATIONS))
    rng, truth = np.random.default_rng(SEED), np.array([values.mean(), np.quantile(values, 0.95)])
    tables = [estimates(rng.choice(values, n), limit, k, family) for k in range(simulations)]
    ratios = [table["ucl"][["mean", "p95"]].to_numpy() / truth for table in tables]
    two = np.mean(["second population" in " ".join(table.attrs["notes"]) for table in tables])
    row = {"Data": source, "n": n, "Family": family}
    return row | coverage(["Mean", "P95"], ratios) | {"Two populations": f"{two:.0%}"}


def seed_study(cell: tuple[int, float, float, str]) -> dict[str, object]:
    """The sd of each limit over 30 seeds, for one data set."""
    n, sigma, share, right_side = cell
    rng = np.random.default_rng(3)
    values, x = rng.lognormal(0, sigma, n), rng.normal(size=n)
    data = {"y": jf.Censored.below(values, np.quantile(values, share)), "x": x}
    data["g"] = np.arange(n) % 8
    warnings.simplefilter("ignore", jf.JagsflowWarning)
    tables = [jf.fit(f"y ~ {right_side}", data, seed=k, cores=1).estimates() for k in range(30)]
    limits = np.log([table["ucl"].iloc[[0, -1]] for table in tables])
    row = {"Model": f"y ~ {right_side}".replace("|", r"\|"), "n": n, "sigma": sigma}
    errors = (f"{error:.1%}" for error in limits.std(axis=0, ddof=1))
    return row | {"Censored": f"{share:.0%}"} | dict(zip(["Mean", "P95"], errors, strict=True))


SEED_CELLS = [
    (10, 1, 0.3, "1"),
    (20, 1.5, 0.55, "1"),
    (50, 2, 0.8, "1"),
    (30, 1, 0.4, "x"),
    (40, 1, 0.4, "1 + (1 | g)"),
    (15, 1.5, 0.55, "x"),
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=1000)
    parser.add_argument("--tccb", type=Path, help="EnvStats's EPA.94b.tccb.df, as a CSV file")
    parser.add_argument("--only", choices=["lognormal", "families", "seeds"])
    parser.add_argument("--data", default="", help="a part of the names of the families' data")
    given = parser.parse_args()
    resampled = [(given.tccb, 77, "lognormal")] if given.tccb else []
    cells = [cell for cell in FAMILY_CELLS + resampled if given.data in str(cell[0])]
    studies: dict[str, Any] = {
        "lognormal": (partial(lognormal_study, given.simulations), range(len(CELLS))),
        "families": (partial(family_study, given.simulations), cells),
        "seeds": (seed_study, SEED_CELLS),
    }
    print("Coverage in percent, and the median of the limit over the true value")
    with ProcessPoolExecutor() as pool:
        for name in [given.only] if given.only else studies:
            print_table(list(pool.map(*studies[name])))
