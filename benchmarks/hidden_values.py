"""What censoring three values of a predictor costs, on 400 simulated rows with groups."""

import time
import warnings
from statistics import median

import numpy as np
import pandas as pd
from harness import print_table

import jagsflow as jf

ROWS, CENSORED, SEEDS = 400, 3, range(1, 6)
FORMULA = "censored(y, left=nd) ~ log(censored(x, left=x_nd)) + "


def simulated(groups: str, censored: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    g, h, x = rng.integers(20, size=ROWS), rng.integers(8, size=ROWS), rng.lognormal(size=ROWS)
    effects = rng.normal(0, 0.5, 20)[g] + rng.normal(0, 0.4, 8)[h] * ("h" in groups)
    y = rng.lognormal(1 + 0.5 * np.log(x) + effects, 0.7)
    limit, x_limit = np.quantile(y, 0.3), np.sort(x)[censored]
    response = {"y": np.maximum(y, limit), "nd": y < limit}
    return pd.DataFrame(
        response | {"x": np.maximum(x, x_limit), "x_nd": x < x_limit, "g": g, "h": h}
    )


def rate(groups: str, censored: int, seed: int, draws: int | None) -> float:
    """The smallest bulk ESS per CPU second of the whole call."""
    table, began = simulated(groups, censored, seed), time.process_time()
    fit = jf.fit(FORMULA + groups, table, draws=draws, seed=seed, cores=1)
    seconds = time.process_time() - began
    return float(fit.summary()["ess_bulk"].min() / seconds)


def compare(groups: str, draws: int | None) -> dict[str, object]:
    rate(groups, CENSORED, 0, draws)  # leaves the imports out
    costs = [rate(groups, 0, seed, draws) / rate(groups, CENSORED, seed, draws) for seed in SEEDS]
    figures = {"median": median(costs), "least": min(costs), "most": max(costs)}
    return {"Groups": groups.replace("|", r"\|"), "Draws": draws or "default"} | figures


if __name__ == "__main__":
    warnings.simplefilter("ignore", jf.JagsflowWarning)
    print("The rate with every value measured, over that with three censored")
    groupings = "(1 | g)", "(1 | g) + (1 | h)"
    print_table([compare(groups, draws) for groups in groupings for draws in (None, 2000)])
