"""Users' lists, arrays and Series as columns of one length."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from jagsflow.core.arrays import Floats, to_floats
from jagsflow.core.errors import DataError, listing


def aligned(given: Mapping[str, Any]) -> tuple[pd.Index, dict[str, Any]]:
    """The rows' labels, and each entry as an array with a value a row; a scalar is repeated.

    Series must share one index: matching them by label would invent blanks, which pass for
    non-detects, and matching them by position could pair the wrong rows.
    """
    arrays = {name: _array(name, value) for name, value in given.items()}
    lengths = {name: len(array) for name, array in arrays.items() if array.ndim}
    if len(set(lengths.values())) > 1:
        found = listing([f"{name} has {length:,}" for name, length in lengths.items()])
        raise DataError(f"The columns differ in length: {found}. Give each one value a row.")
    rows = next(iter(lengths.values()), 1)
    if not rows or not given:
        raise DataError("The data have no rows. Check the source and any filter on it.")
    indexes = {name: each.index for name, each in given.items() if isinstance(each, pd.Series)}
    labels = next(iter(indexes.values()), pd.RangeIndex(rows))
    if not all(index.equals(labels) for index in indexes.values()):
        raise DataError(f"{listing(indexes)} have different indexes. Align them first.")
    return labels, {
        name: array if array.ndim else np.repeat(array, rows) for name, array in arrays.items()
    }


def aligned_floats(**given: Any) -> tuple[pd.Index, list[Floats]]:
    """`aligned`, for numbers only."""
    labels, columns = aligned(given)
    return labels, [to_floats(name, column) for name, column in columns.items()]


def _array(name: str, value: Any) -> Any:
    if isinstance(value, pd.Series | pd.Index):
        value = value.to_numpy() if isinstance(value.dtype, np.dtype) else value.array
    if isinstance(value, np.ma.MaskedArray):
        value = value.tolist()  # with None where masked
    if isinstance(value, pd.api.extensions.ExtensionArray):
        return value
    array = np.asarray(value, dtype=object if isinstance(value, list | tuple) else None)
    if array.ndim > 1 or (array.ndim == 0 and pd.api.types.is_list_like(array.item())):
        raise DataError(f"{name} is not one column. Give a list or array with one value a row.")
    if array.ndim and array.dtype.kind == "O":
        is_text = pd.api.types.infer_dtype(array) == "string"
        return array if is_text else pd.Series(array, dtype=object).infer_objects().to_numpy()
    return array.astype(object) if array.dtype.kind == "U" else array
