"""What `conc ~ date` makes of bends, correlated samples and straight trends, with no option given.

The data are simulated: monthly samples of a lognormal, 30% of them under one limit. The slope's
width and the time are ratios to those of a straight line through independent rows.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from harness import print_table

import jagsflow as jf

POINTS = 12  # along the curve, at which its band is judged


class Case(NamedTuple):
    """`curve` is the log median, along the period from 0 to 1."""

    rows: int
    curve: Callable[[np.ndarray], np.ndarray] = np.zeros_like
    correlation: float = 0
    spread: float = 0.7
    censored: float = 0.3
    right_side: str = "date"


def rebound(x: np.ndarray) -> np.ndarray:
    """It falls under a standard of 10, and ends at three times that."""
    return np.interp(x, [0, 0.65, 0.84, 1], np.log([300, 3, 3, 30]))


def wave(x: np.ndarray) -> np.ndarray:
    return np.sin(7 * x)


CASES = {
    "no trend, correlation 0.5": Case(120, correlation=0.5),
    "no trend, correlation 0.8": Case(120, correlation=0.8),
    "no trend, correlation 0.5, 32 rows": Case(32, correlation=0.5),
    "straight, 16 rows": Case(16, np.negative),
    "straight, 32 rows": Case(32, np.negative),
    "straight, 120 rows": Case(120, np.negative),
    "rebound": Case(32, rebound, spread=0.3, censored=0.05),
    "wave": Case(120, wave),
    "wave, correlation 0.5": Case(120, wave, 0.5),
    "wave, s(date)": Case(60, wave, right_side="s(date)"),
}


def simulate(case: Case, rng: np.random.Generator) -> pd.DataFrame:
    gaps = abs(np.subtract.outer(*[np.arange(case.rows)] * 2))
    noise = np.linalg.cholesky(case.correlation**gaps) @ rng.normal(size=case.rows)
    truth = case.curve(np.linspace(0, 1, case.rows))
    y = np.exp(truth + case.spread * noise)
    limit, dates = np.quantile(y, case.censored), pd.date_range("2010", None, case.rows, "30D")
    return pd.DataFrame({"date": dates, "y": np.maximum(y, limit), "nd": y < limit, "truth": truth})


def judged(case: Case, table: pd.DataFrame, **options) -> dict[str, float]:
    start = time.process_time()
    fit = jf.fit(f"censored(y, left=nd) ~ {case.right_side}", table, cores=1, **options)
    seconds, slope = time.process_time() - start, fit.effects().loc["date"]
    along = table.iloc[np.linspace(0, case.rows - 1, POINTS).astype(int)]
    band = fit.estimates(at=along[["date"]]).xs("median", level=1)
    truth, last = np.exp(along["truth"].to_numpy()), {"date": table["date"].max()}
    return {
        "Converged": fit.converged,
        "Smooth": "sd_s_date" in fit.run.posterior,
        "Serial": "serial_cor" in fit.run.posterior,
        "Trend declared": slope["lower"] > 0 or slope["upper"] < 0,
        "Band covers": ((band["lower"] < truth) & (truth < band["upper"])).mean(),
        "Ends below 10": case.curve is rebound
        and fit.verdicts(10, last).verdict.iloc[0] == "below",
        "width": np.log((100 + slope["upper"]) / (100 + slope["lower"])),
        "seconds": seconds,
    }


def study(name: str, simulations: int, seed: int) -> dict[str, object]:
    warnings.simplefilter("ignore", jf.JagsflowWarning)
    case, rng = CASES[name], np.random.default_rng([seed, [*CASES].index(name)])
    tables = [simulate(case, rng) for _ in range(simulations)]
    judged(case, tables[0], serial="date")  # leave the imports out of the time
    found = pd.DataFrame([judged(case, table, seed=k) for k, table in enumerate(tables)])
    shares = found.drop(columns=["width", "seconds"]).mean()
    row = {"Data": name} | {key: f"{share:.1%}" for key, share in shares.items()}
    row["CPU s, median, most"] = f"{found.seconds.median():.2f}, {found.seconds.max():.1f}"
    row["Wider, mean"] = row["Time, median"] = row["Time, total"] = ""
    if name.startswith("straight"):
        plain = pd.DataFrame([judged(case, each, smooth=False, serial=False) for each in tables])
        row["Wider, mean"] = f"{(found.width / plain.width).mean():.2f}"
        row["Time, median"] = f"{(found.seconds / plain.seconds).median():.2f}"
        row["Time, total"] = f"{found.seconds.sum() / plain.seconds.sum():.2f}"
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*CASES])
    parser.add_argument("--simulations", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    cells = [*product(options.names, [options.simulations], [options.seed])]
    with ProcessPoolExecutor(options.workers) as pool:
        print_table(list(pool.map(study, *zip(*cells, strict=True))))
