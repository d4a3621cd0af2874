"""CSV, TSV and workbook files as people save them."""

import math
import os
from collections import Counter

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jagsflow.core import limits
from jagsflow.core.errors import DataError
from jagsflow.data.notation.numerals import check_mark, proven_mark
from jagsflow.data.tables.column import FileColumn
from jagsflow.data.tables.grid import read_grid
from jagsflow.data.tables.layout import Layout, find_layout


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV or workbook into a DataFrame indexed by the file's own row numbers.

    Numbers, dates and TRUE/FALSE are converted. Identifiers such as 007 and lab results such as
    `<5` stay text. `sheet` names a workbook's sheet. `decimal` ("." or ",") settles 1,234 and
    `dayfirst` settles 01/02/2024, where nothing else in the file does.

    A column left unsettled stays text, and a fit that uses it raises the message kept in
    `attrs["doubts"]`. `attrs["skipped"]` lists the rows that are not data, such as titles and
    totals, and `attrs["notes"]` says how columns were read. A fit repeats both.
    `attrs["units"]` holds what a row of units says of each column.
    """
    check_mark(decimal)
    if dayfirst not in (None, True, False):
        raise DataError(f"dayfirst must be True or False, not {dayfirst!r}.")
    grid = read_grid(path, None if sheet is None else str(sheet))
    layout = find_layout(grid)
    limits.check_rows(len(layout.body))
    rows = pd.Index(list(layout.body), name="row")
    columns = _columns(layout, rows)
    usual_mark = _usual_mark(columns)
    values = {}
    for column in columns:
        # A bare 1.234 is a decimal everywhere but in the files of decimal-comma countries.
        plain = grid.separator != ";" and not (column.votes[","] or column.votes[",?"])
        values[column.name] = column.read(decimal, usual_mark or ("." if plain else None), dayfirst)
    table = pd.DataFrame(values, index=rows)
    _refuse_unlabelled_total(grid.name, table)
    table.attrs = {
        "skipped": layout.notes,
        "above_header": layout.above,
        "units": {column.name: column.unit for column in columns if column.unit},
        "doubts": {column.name: column.doubt for column in columns if column.doubt},
        "notes": {column.name: " ".join(column.notes) for column in columns if column.notes},
    }
    return table


def _columns(layout: Layout, rows: pd.Index) -> list[FileColumn]:
    """The columns that have a name or a value, each under a name of its own."""
    columns: dict[str, FileColumn] = {}
    times = Counter(layout.header)
    for place, (heading, cells) in enumerate(zip(layout.header, _cells(layout).T, strict=True), 1):
        name = heading or f"column_{place}"
        # Renaming all of a repeated name keeps a formula from picking one by chance.
        while name in columns or times[name] > (name == heading):
            name = f"{name}_{place}"
        column = FileColumn(name, cells, rows, layout.units.get(place - 1, ""))
        if heading or any(column.cells):
            columns[name] = column
    return list(columns.values())


def _cells(layout: Layout) -> NDArray[np.object_]:
    width = len(layout.header)
    padding = [""] * width
    rows = [row if len(row) == width else (row + padding)[:width] for row in layout.body.values()]
    return np.array(rows, dtype=object)


def _usual_mark(columns: list[FileColumn]) -> str | None:
    """The decimal mark, if all the columns that prove one agree."""
    marks = {proven_mark(column.votes) for column in columns} - {None}
    return marks.pop() if len(marks) == 1 else None


def _refuse_unlabelled_total(name: str, table: pd.DataFrame) -> None:
    """A last row with no label that holds the sum of the others would pass for an outlier."""
    blank = table.isna().to_numpy()
    if len(table) < 4 or not (blank[-1] & ~blank[:-1].any(axis=0)).any():
        return
    for column, values in table.select_dtypes("number").items():
        *others, last = values.fillna(0).tolist()
        if np.count_nonzero(others) > 2 and math.isclose(sum(others), last, rel_tol=1e-6):
            raise DataError(
                f"Row {table.index[-1]} of {name} may be a total: its {column} is the sum of the "
                "rows above. Delete it if it is, and fill its empty cells if it is a sample."
            )
