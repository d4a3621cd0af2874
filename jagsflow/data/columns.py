"""Users' lists, arrays and Series as columns of one length, and a column as its distinct cells."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jagsflow.core.arrays import Floats, Mask, Positions, to_floats
from jagsflow.core.errors import DataError, listing


class Distinct(NamedTuple):
    """A column as its distinct cells, which end with "" for the empty ones, and each row's."""

    name: str
    places: Positions
    cells: list[Any]

    @classmethod
    def of(cls, name: str, column: pd.Series) -> Self:
        """Those of a column, in the order in which they first appear."""
        values = column.array if column.dtype == "category" else np.asarray(column.array)
        try:
            places, cells = pd.factorize(values)
        except TypeError as error:
            raise DataError(f"{name} holds lists or the like. Give one value a row.") from error
        return cls(name, places, [*cells.tolist(), ""])

    def each(self, function: Callable[[Any], Any], dtype: Any = bool) -> NDArray[Any]:
        """The function's value in each row."""
        return np.array([function(cell) for cell in self.cells], dtype)[self.places]

    def take(self, rows: Positions | Mask) -> Self:
        """The same cells, with the places of only some rows."""
        return type(self)(self.name, self.places[rows], self.cells)

    def only(self, rows: Mask) -> Self:
        """With every other row empty."""
        return self._replace(places=np.where(rows, self.places, -1))

    def present(self) -> list[Any]:
        """The cells that some row has, other than the empty one."""
        seen = np.zeros(len(self.cells), dtype=bool)
        seen[self.places] = True
        return list(dict.fromkeys(filter(None, (self.cells[n] for n in seen.nonzero()[0]))))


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
