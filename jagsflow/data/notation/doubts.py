"""What a file's reader could not settle, kept in the cells so that it outlives a merge."""

from collections.abc import Collection
from typing import Self

import numpy as np
import pandas as pd

from jagsflow.core.errors import DataError
from jagsflow.data.findings import Finding


class Doubtful(str):
    """A cell's text, and why it must not be read. Converting the column ends the doubt."""

    what: str
    remedy: str

    def __new__(cls, text: str, what: str = "", remedy: str = "") -> Self:
        cell = super().__new__(cls, text)
        cell.what, cell.remedy = what, remedy
        return cell


def doubt_in(name: str, column: pd.Series) -> str:
    """The message for a column's doubtful cells, or "" if it has none."""
    if column.dtype != object or Doubtful not in set(map(type, cells := column.to_numpy())):
        return ""
    rows = np.array([isinstance(cell, Doubtful) for cell in cells])
    first = cells[rows.argmax()]
    return Finding(rows, f"{name} {first.what}", first.remedy, cells).as_problem(column.index)


def raise_doubts(table: pd.DataFrame, used: Collection[str]) -> None:
    """Raise what `read_table` could not settle in these columns."""
    for name in used:
        if name in table and (doubt := doubt_in(name, table[name])):
            raise DataError(doubt)
