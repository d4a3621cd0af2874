"""What weighing a second population costs data that have none. All are simulated and lognormal."""

import argparse
import time
import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from harness import print_table

import jagsflow as jf

CELLS = [("y ~ 1", 10), ("y ~ 1", 20), ("y ~ 1", 80), ("y ~ 1", 1000), ("y ~ x", 200)]


def simulate(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """30% are below one limit."""
    values = rng.lognormal(size=rows)
    return pd.DataFrame({"y": np.maximum(values, 0.6), "nd": values < 0.6, "x": rng.random(rows)})


def timed(call: Any, components: Any) -> tuple[float, Any]:
    began = time.process_time()
    found = call(components=components)
    return time.process_time() - began, found


def limits(formula: str, table: pd.DataFrame, components: Any) -> list[float]:
    """On the mean and the 95th percentile, then whether there is a second population."""
    fit = jf.fit(formula, table, components=components, seed=1, cores=1)
    return [*fit.estimates()["ucl"].iloc[[0, -1]], "high_share" in fit.run.posterior]


def study(formula: str, rows: int, simulations: int) -> dict[str, object]:
    """Each data set is fitted both ways in turn, so that the machine's moods cancel."""
    rng, written = np.random.default_rng([2027, rows]), formula.replace("y", "censored(y, left=nd)")
    tables = [simulate(rows, rng) for _ in range(simulations)]
    limits(written, tables[0], 2)  # the first call imports
    runs = [[timed(partial(limits, written, t), k) for k in (1, "auto")] for t in tables]
    seconds = np.array([[each for each, _ in run] for run in runs])
    one, auto = np.array([[found for _, found in run] for run in runs]).transpose(1, 2, 0)
    return {
        "Model": formula,
        "Rows": rows,
        "Two populations": f"{auto[2].mean():.1%}",
        "Median limit, times": round(max(np.median(auto[:2], 1) / np.median(one[:2], 1)), 3),
        "Median time, times": round(np.divide(*np.median(seconds, axis=0)[::-1]), 3),
        "Total time, times": round(seconds[:, 1].sum() / seconds[:, 0].sum(), 3),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=500)
    warnings.simplefilter("ignore", jf.JagsflowWarning)
    print("The defaults against components=1, in CPU time for a fit with its estimates")
    print_table([study(*cell, parser.parse_args().simulations) for cell in CELLS])
