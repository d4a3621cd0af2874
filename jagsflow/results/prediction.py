"""New values for new rows."""

from typing import Any

import numpy as np
import pandas as pd

from jagsflow.core import limits
from jagsflow.core.arrays import Floats
from jagsflow.formula.design import Matrices
from jagsflow.results.draws import Draws
from jagsflow.results.subsets import given_rows
from jagsflow.results.unseen import encode_new


def predict(draws: Draws, data: Any, seed: int, summary: bool) -> pd.DataFrame:
    table = draws.spec.design.table if data is None else given_rows(data)
    limits.check_stored(len(table) * len(draws), "Predict fewer rows at a time.")
    rows, notes = encode_new(draws.spec, table)
    found = _new_values(draws, rows, seed, summary).set_axis(table.index)
    found.attrs["notes"] = tuple(notes)
    return found


def _new_values(draws: Draws, rows: Matrices, seed: int, summary: bool) -> pd.DataFrame:
    family, rng = draws.spec.family, np.random.default_rng(seed)
    eta = draws.eta(rows, rng)
    if not summary:
        values = eta + family.residual.quantile(rng.random(eta.shape), draws.spread)
        return pd.DataFrame(family.from_working(values.T)).rename_axis(columns="draw")
    medians = np.quantile(eta + family.residual.quantile(0.5, draws.spread), [0.5, 0.025, 0.975], 0)
    values = np.vstack([medians, *(_mixture_quantile(draws, eta, p) for p in (0.025, 0.975))])
    columns = ["median", "median_lower", "median_upper", "lower", "upper"]
    return pd.DataFrame(family.from_working(values.T), columns=columns)


def _mixture_quantile(draws: Draws, eta: Floats, probability: float) -> Floats:
    """Where each row's CDF, averaged over draws, reaches `probability`. Simulating is noisier."""
    from scipy.optimize.elementwise import find_root

    residual = draws.spec.family.residual

    def shortfall(value: Floats, row: np.ndarray) -> Floats:
        with np.errstate(over="ignore"):
            below = np.exp(residual.logcdf(value - eta[:, row], draws.spread))
        return below.mean(axis=0) - probability

    each, margin = eta + residual.quantile(probability, draws.spread), draws.spread.min()
    bracket = each.min(axis=0) - margin, each.max(axis=0) + margin
    rows = np.arange(eta.shape[1])
    return find_root(shortfall, bracket, args=(rows,), tolerances={"fatol": 1e-6}).x
