"""How often a level's upper limits hold under spread="auto", and what equal spreads pay for that.

The data are simulated, with a spread of 0.5 but in the last level of f, whose limits are judged.
"Wider" is the ratio of its UTL to that of spread="~ 1", and "Time" that of all the fits' CPU time.
"""

import argparse
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from harness import print_table
from scipy import stats

import jagsflow as jf

SPREAD, GROUP_SD, GROUPS = 0.5, 0.3, 8


class Case(NamedTuple):
    sizes: tuple[int, ...]
    ratio: float = 2.5
    censored: float = 0.27  # the share of the other levels' values under the limit
    terms: str = ""
    family: str = "lognormal"
    rounded: bool = False  # to two digits, with equal rows counted in a weight


CASES = {
    "20, 20, 6": Case((20, 20, 6)),
    "none censored": Case((20, 20, 6), censored=0),
    "half censored": Case((20, 20, 8), censored=0.5),
    "20, 6": Case((20, 6)),
    "8 levels of 6": Case((6,) * 8),
    "30, 30, 12": Case((30, 30, 12), 1.8),
    "3 levels of 100": Case((100,) * 3, 1.4),
    "two factors and a slope": Case((20, 20, 8), terms="+ side + x"),
    "groups": Case((24, 24, 8), terms="+ (1 | g)"),
    "weights": Case((60, 60, 6), rounded=True),
    "gamma": Case((20, 20, 6), family="gamma"),
    "Weibull": Case((20, 20, 6), family="weibull"),
}


def law(case: Case, spread: float):
    """Of a level's values, with a location of 0."""
    return {
        "lognormal": stats.lognorm(np.hypot(spread, GROUP_SD * ("g" in case.terms))),
        "gamma": stats.gamma(spread**-2, scale=spread**2),
        "weibull": stats.weibull_min(1 / spread),
    }[case.family]


def simulate(case: Case, ratio: float, rng: np.random.Generator):
    """The table. The other fixed terms have no effect."""
    spreads = [SPREAD] * (len(case.sizes) - 1) + [SPREAD * ratio]
    plain, rows = case._replace(terms=""), sum(case.sizes)
    y = np.hstack([law(plain, s).rvs(n, rng) for s, n in zip(spreads, case.sizes, strict=True)])
    g = np.arange(rows) % GROUPS
    y *= np.exp(rng.normal(0, GROUP_SD * ("g" in case.terms), GROUPS))[g]
    limit = law(case, SPREAD).ppf(case.censored)
    f = np.repeat([*"abcdefgh"[: len(case.sizes) - 1], "z"], case.sizes)
    table = pd.DataFrame({"y": np.maximum(y, limit), "nd": y < limit, "f": f})
    if case.rounded:
        return table.assign(y=[float(f"{v:.2g}") for v in table.y]).value_counts().reset_index()
    others = {"side": np.arange(rows) % 2, "x": rng.normal(size=rows), "g": g}
    return table.assign(count=1, **{k: v for k, v in others.items() if k in case.terms})


def limits(case: Case, table, spread: str, **options) -> list[float]:
    """The last level's UCL and UTL, whether any level has its own spread, and the time."""
    formula, start = f"censored(y, left=nd) ~ f {case.terms}", time.process_time()
    fit = jf.fit(formula, table, case.family, spread=spread, weights="count", cores=1, **options)
    found = fit.estimates().ucl["f = z"]
    is_own = "beta_spread" in fit.run.posterior
    return [found["mean"], found["p95"], is_own, time.process_time() - start]


def study(name: str, is_equal: bool, simulations: int, seed: int) -> dict[str, object]:
    warnings.simplefilter("ignore", jf.JagsflowWarning)
    case, rng = CASES[name], np.random.default_rng([seed, is_equal, [*CASES].index(name)])
    ratio, found = 1 if is_equal else case.ratio, []
    draws = None if is_equal else 1000  # enough for coverage, and a clear difference takes 16,000
    for k in range(simulations):
        table = simulate(case, ratio, rng)
        found.append(
            [limits(case, table, spread, seed=k, draws=draws) for spread in ("auto", "~ 1")]
        )
    auto, plain = np.transpose(found, (1, 2, 0))
    truth, wider = law(case, SPREAD * ratio), auto[1] / plain[1]
    shares = {
        "UCL holds": auto[0] >= truth.mean(),
        "UTL holds": auto[1] >= truth.ppf(0.95),
        "With one spread": plain[1] >= truth.ppf(0.95),
        "Any own spread": auto[2],
    }
    ratios = {
        "Wider, median": np.median(wider),
        "Wider, geometric mean": stats.gmean(wider),
        "Time": auto[3].sum() / plain[3].sum(),
    }
    row = {"Design": name, "Ratio": ratio} | {k: f"{v.mean():.0%}" for k, v in shares.items()}
    return row | {key: f"{value:.2f}" * is_equal for key, value in ratios.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*CASES])
    parser.add_argument("--simulations", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    cells = [*product(options.names, [False, True], [options.simulations], [options.seed])]
    with ProcessPoolExecutor(options.workers) as pool:
        print_table(list(pool.map(study, *zip(*cells, strict=True))))
