"""Which rows are fitted, how often each counts, and between which limits it could be seen."""

import numpy as np
import pandas as pd

from jagsflow.core import limits
from jagsflow.core.arrays import Floats
from jagsflow.core.errors import DataError, Note, count, listing, name_rows
from jagsflow.core.options import Limit
from jagsflow.core.weights import Weights, copy_rows, unit_weights
from jagsflow.data.censored import Censored
from jagsflow.data.response import Response
from jagsflow.formula.predictors import is_bounds
from jagsflow.model.request import Request


def fitted_rows(
    request: Request, response: Response, columns: pd.DataFrame
) -> tuple[np.ndarray, Weights, list[str]]:
    """Their positions and weights, and notes on the others."""
    usable, notes = ~response.values.missing, list(response.notes)
    gaps = {name: columns[name].isna().to_numpy() & usable for name in request.predictors}
    if lacking := [name for name, rows in gaps.items() if rows.any()]:
        dropped = np.any(list(gaps.values()), axis=0)
        usable = usable & ~dropped
        note = f"{count(dropped.sum(), 'row')} dropped for a missing predictor ({listing(lacking)})"
        notes.append(Note(f"{note}: {name_rows(columns.index[dropped])}."))
    kept = np.flatnonzero(usable)
    weights = unit_weights(len(kept))
    if request.weights:
        weights = _read_weights(columns, request.weights, kept)
        note = f"Weighted by {request.weights}, {count(len(kept), 'row')} stand for"
        notes.append(Note(f"{note} {weights.sum():,}."))
        kept, weights = _with_latent_copies(columns, kept[weights > 0], weights[weights > 0])
    if not len(kept):
        raise DataError(f"No row is left to fit. {' '.join(notes)}")
    return kept, weights, notes


def _read_weights(columns: pd.DataFrame, name: str, kept: np.ndarray) -> Weights:
    weights = _numbers(columns, name)[kept]
    if (bad := ~(np.isfinite(weights) & (weights >= 0) & (weights == weights.round()))).any():
        raise DataError(
            f"{name} is not a whole number from 0 in {name_rows(columns.index[kept[bad]])}. A "
            "weight says how many rows one stands for: give counts, not shares or survey weights."
        )
    limits.check_total_weight(name, weights.sum())
    return weights.astype(np.int64)


def _with_latent_copies(
    columns: pd.DataFrame, kept: np.ndarray, weights: Weights
) -> tuple[np.ndarray, Weights]:
    """Each copy of a row with a censored predictor has a value of its own, so it is a row too."""
    ends = {name: column.array[kept] for name, column in columns.items() if is_bounds(column)}
    hidden = np.zeros(len(kept), dtype=int)
    for each in ends.values():
        hidden += each.left < each.right
    remedy = "Each copy of a weighted row has its own. Use a factor of the predictor's ranges."
    limits.check_censored_values(list(ends), int(hidden @ weights), remedy)
    rows = copy_rows(np.where(hidden, weights, 1))
    return kept[rows], np.where(hidden, 1, weights)[rows]


def truncate(
    request: Request, response: Response, columns: pd.DataFrame, kept: np.ndarray
) -> tuple[Censored, Censored | None]:
    """The fitted values, cut to the window in which each could be seen, and that window."""
    values, entry = response.values[kept], response.entry
    if entry is None and not request.truncated:
        return values, None

    def end(limit: Limit, unbounded: float) -> Floats:
        if not isinstance(limit, str):
            return np.full(len(kept), unbounded if limit is None else float(limit))
        cells = _numbers(columns, limit)[kept]
        return np.where(np.isnan(cells), unbounded, cells)

    support, (first, last) = request.distribution.support, request.truncated or (None, None)
    floor, ceiling = end(first, -np.inf), end(last, np.inf)
    if entry is not None:
        floor = np.fmax(floor, entry[kept])
    if support.discrete:
        floor, ceiling = np.ceil(floor), np.floor(ceiling)
    lower, upper = np.maximum(values.lower, floor), np.minimum(values.upper, ceiling)
    empty = (lower > upper) | ((lower == upper) & ~values.exact & (not support.discrete))
    if (bad := empty | (floor >= ceiling)).any():
        raise DataError(
            f"{response.name} lies outside its truncation limits in "
            f"{name_rows(columns.index[np.unique(kept[bad])])}, so it could not have been in the "
            "data. Correct the limits. A value that is only known to be past a limit is censored, "
            "and needs no truncated=."
        )
    floor = np.where(floor > support.floor, floor, -np.inf)
    lower = np.where((lower > support.floor) | values.exact, lower, -np.inf)
    return Censored(lower, upper), Censored(floor, ceiling)


def _numbers(columns: pd.DataFrame, name: str) -> Floats:
    if columns[name].dtype.kind != "f":
        raise DataError(f"{name} must hold numbers, to serve as weights or truncation limits.")
    return columns[name].to_numpy()
