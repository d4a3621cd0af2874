"""Float arrays, with NaN for NA: users' values as JAGS takes them, and quantiles of draws."""

from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jagsflow.core.errors import DataError

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Mask = NDArray[np.bool_]
type Positions = NDArray[np.intp]

_TOP_EXPONENT = np.finfo(float).maxexp


def to_floats(name: str, value: Any) -> Floats:
    """Convert numbers and booleans; NaN, None, pandas NA and masked cells all become NaN.

    Text, dates and categories are refused: NumPy would turn them into numbers nobody meant.
    """
    if isinstance(getattr(value, "dtype", None), pd.CategoricalDtype):
        raise DataError(f"{name} is categorical. Pass its codes counted from 1: .cat.codes + 1.")
    if isinstance(value, np.ma.MaskedArray):
        value = np.where(np.ma.getmaskarray(value), np.array(None), value.data)
    cells = np.asarray(value, dtype=object if isinstance(value, list | tuple) else None)
    if cells.dtype.kind in "biuf":
        return cells.astype(float)
    if cells.dtype.kind != "O":
        raise DataError(f"{name} holds {cells.dtype} values. JAGS takes numbers only: convert it.")
    return np.array([_to_float(name, cell) for cell in cells.flat]).reshape(cells.shape)


def quantiles(values: Floats, probabilities: Any, weights: Floats | None = None) -> Floats:
    """`np.quantile` along the last axis, but faster, and right where values are infinite."""
    if weights is None:
        ordered, place = np.sort(values), np.asarray(probabilities) * (values.shape[-1] - 1)
        low, high = (ordered[..., end(place).astype(int)] for end in (np.floor, np.ceil))
    else:
        order = np.argsort(values)
        below, ranks = weights[order].cumsum(axis=-1) - weights[order] / 2, np.arange(len(weights))
        place = np.apply_along_axis(partial(np.interp, probabilities, fp=ranks), -1, below)
        ends = (np.take_along_axis(order, f(place).astype(int), -1) for f in (np.floor, np.ceil))
        low, high = (np.take_along_axis(values, each, -1) for each in ends)
    with np.errstate(invalid="ignore"):
        between = low + (high / 2 - low / 2) * (place % 1) * 2  # the whole gap may overflow
    return np.where(np.isinf(high), high, np.where(np.isinf(low), low, between))


def is_constant(values: Floats, axis: int | tuple[int, ...] = -1) -> np.ndarray:
    """Whether all values along `axis` are the same, which may be infinite, or NaN."""
    return (values.min(axis) == values.max(axis)) | np.isnan(values).all(axis)


def rescaled(values: Floats, axis: int | tuple[int, ...] = -1) -> tuple[Floats, Floats]:
    """The values in a unit in which sums and squares cannot overflow, and that unit.

    It is a power of 2, so no digit changes. A constant is its own unit and becomes exactly 1,
    since the mean of other equal numbers is rounded, which would pass for variation.
    """
    low, high = values.min(axis, keepdims=True), values.max(axis, keepdims=True)
    exponent = np.frexp(np.maximum(-low, high))[1]
    unit = np.ldexp(0.5, np.where(np.isfinite(low) & np.isfinite(high), exponent, _TOP_EXPONENT))
    scaled = np.where(low == high, 1, values / unit)
    return scaled, np.where(low == high, low, unit).squeeze(axis)


@np.errstate(all="ignore")
def describe(values: Floats, probabilities: Any) -> tuple[Floats, Floats, Floats]:
    """Each row's mean, sd and quantiles. A row that holds a NaN has none."""
    scaled, unit = rescaled(values)
    sd = scaled.std(axis=-1, ddof=min(1, values.shape[-1] - 1))
    undefined = np.isnan(values).any(axis=-1, keepdims=True)
    points = np.where(undefined, np.nan, quantiles(values, probabilities))
    return scaled.mean(axis=-1) * unit, np.where(sd == 0, 0, sd * unit), points


def spaced(size: int, most: int) -> np.ndarray:
    """At most `most` evenly spaced positions, the first and last among them."""
    return np.linspace(0, size - 1, min(size, most)).round().astype(int)


def stand_in(lower: Floats, upper: Floats) -> Floats:
    """The finite bound, or the middle of two."""
    return (np.where(np.isinf(lower), upper, lower) + np.where(np.isinf(upper), lower, upper)) / 2


def distinct_rows(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The position of one row of each kind, in sorted order, and every row's kind."""
    codes = np.zeros(len(table), dtype=np.int64)
    for column in table.T:
        if len(column) and (column != column[0]).any():
            values, places = np.unique(column, return_inverse=True)
            if codes.any():
                places = np.unique(codes * len(values) + places, return_inverse=True)[1]
            codes = places
            if codes.max() + 1 == len(table):
                break
    first = np.empty(codes.max(initial=-1) + 1, dtype=np.int64)
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return first, codes


def _to_float(name: str, cell: object) -> float:
    if cell is None or cell is pd.NA or cell is np.ma.masked:
        return np.nan
    if isinstance(cell, Real | np.bool_):
        return float(cell)
    if isinstance(cell, list | tuple | np.ndarray):
        raise DataError(f"{name} has rows of different lengths. Pad the short ones with None.")
    raise DataError(f"{name} holds {cell!r}. JAGS takes numbers only: convert it.")


def even_sample(counts: np.ndarray, most: int) -> Floats:
    """New counts with the same total, of which at `most` so many are not 0."""
    if np.count_nonzero(counts) <= most:
        return counts.astype(float)
    each = counts.sum() / most
    picks = np.searchsorted(counts.cumsum(), each * (np.arange(most) + 0.5))
    return each * np.bincount(picks, minlength=len(counts))
