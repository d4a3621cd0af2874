"""Frequency weights. A row of weight n stands for n copies of itself, which are not made.

Each function gives what its usual form would give for the copies, at the cost of the rows alone.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jagsflow.core.arrays import Floats

type Weights = NDArray[np.int64]


def unit_weights(rows: int) -> Weights:
    """Of rows that each stand for themselves."""
    return np.ones(rows, dtype=np.int64)


def copy_rows(weights: Weights) -> np.ndarray:
    """The row of every copy. This one does cost as much as the copies."""
    return np.repeat(np.arange(len(weights)), weights)


def row_of_copy(weights: Weights, places: ArrayLike) -> np.ndarray:
    """The rows of the copies at these places, counted from 0: `copy_rows(weights)[places]`."""
    return np.searchsorted(weights.cumsum(), places, "right")


def weighted_mean(values: np.ndarray, weights: Weights) -> Floats:
    """Along the first axis, as for `weighted_sd`."""
    return (values.T * weights).T.sum(axis=0) / weights.sum()


def weighted_sd(values: Floats, weights: Weights) -> Floats:
    """With the total weight as its divisor."""
    return np.sqrt(weighted_mean((values - weighted_mean(values, weights)) ** 2, weights))


def weighted_quantile(values: np.ndarray, weights: Weights, shares: ArrayLike) -> np.ndarray:
    """Interpolated between two copies, as by `np.quantile`."""
    order, place = np.argsort(values), np.asarray(shares) * (weights.sum() - 1)
    low, high = (values[order[row_of_copy(weights[order], f(place))]] for f in (np.floor, np.ceil))
    return low + (high - low) * (place % 1)


def value_counts(values: Floats, weights: Weights) -> tuple[Floats, Weights]:
    """The distinct values in order, and the number of copies of each."""
    distinct, kinds = np.unique(values, return_inverse=True)
    return distinct, np.bincount(kinds, weights).astype(np.int64)


def root_weighted(x: Floats, weights: Weights | Floats) -> Floats:
    """Rows with the copies' sums of squares and products, and so their least squares and QR."""
    return (x.T * np.sqrt(weights)).T


def weighted_fit(x: Floats, y: Floats, weights: Weights) -> Floats:
    """The coefficients, by least squares."""
    return np.linalg.lstsq(root_weighted(x, weights), root_weighted(y, weights))[0]


def unexplained_sds(x: Floats, weights: Weights) -> Floats:
    """Of each column, given the others."""
    inverse = np.linalg.inv(np.linalg.qr(root_weighted(x, weights), mode="r"))
    return 1 / (np.linalg.norm(inverse, axis=1) * np.sqrt(weights.sum()))


def shared_runs(*each: Weights) -> tuple[Weights, list[np.ndarray]]:
    """For several weightings of the same copies, the runs of copies that none of them splits.

    The results are the runs' lengths, and for each weighting the row that each run lies in.
    """
    ends = np.unique(np.concatenate([weights.cumsum() for weights in each]))
    return np.diff(ends, prepend=0), [row_of_copy(weights, ends - 1) for weights in each]
