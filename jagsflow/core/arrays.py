"""Float arrays, with NaN for NA: users' values as JAGS takes them, and quantiles of draws."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jagsflow.core.errors import DataError

type Floats = NDArray[np.float64]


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


def quantiles(values: Floats, probabilities: Any) -> Floats:
    """`np.quantile` along the last axis, but faster, and right where values are infinite."""
    ordered, place = np.sort(values), np.asarray(probabilities) * (values.shape[-1] - 1)
    low, high = ordered[..., np.floor(place).astype(int)], ordered[..., np.ceil(place).astype(int)]
    with np.errstate(invalid="ignore"):
        return np.where(np.isinf(high), high, low + (high - low) * (place % 1))


def _to_float(name: str, cell: object) -> float:
    if cell is None or cell is pd.NA or cell is np.ma.masked:
        return np.nan
    if isinstance(cell, Real | np.bool_):
        return float(cell)
    if isinstance(cell, list | tuple | np.ndarray):
        raise DataError(f"{name} has rows of different lengths. Pad the short ones with None.")
    raise DataError(f"{name} holds {cell!r}. JAGS takes numbers only: convert it.")
