"""A file as a DataFrame."""

import math
import os
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from jagsflow.core import limits
from jagsflow.core.errors import DataError
from jagsflow.data.findings import Findings
from jagsflow.data.notation.numerals import check_mark, proven_mark
from jagsflow.data.tables.column import FileColumn
from jagsflow.data.tables.files import read_grid
from jagsflow.data.tables.layout import SheetLayout


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a CSV file, other delimited text or a workbook, as people save them.

    Titles, totals and footnotes are skipped. Numbers, dates and TRUE/FALSE are converted, while
    identifiers such as 007 and lab results such as `<5` stay text. A column that needs one of the
    options stays text too, and stops only a fit that uses it. A row of units under the header
    becomes columns: `Pb unit` holds the unit of `Pb`.

    Args:
        path: The file. Its content decides how it is read, not its extension.
        sheet: A workbook's sheet, if it has several with numbers.
        decimal: "." or ",", to settle 1,234 where nothing else in the file does.
        dayfirst: Whether 01/02/2024 is in February, where no other date shows it.
        encoding: That of a text file which is not UTF-8, UTF-16 or Windows-1252, as "cp1250".

    Returns:
        A DataFrame indexed by the file's own row numbers. `attrs["skipped"]` lists the rows that
        are not data, and `attrs["notes"]` says how columns were read. A fit repeats both.

    Example:
        >>> table = jf.read_table("results.xlsx", sheet="Lead")
        >>> fit = jf.fit("censored(conc, limit=lod) ~ 1", table)
    """
    check_mark(decimal)
    if dayfirst not in (None, True, False):
        raise DataError(f"dayfirst must be True or False, not {dayfirst!r}.")
    grid = read_grid(path, None if sheet is None else str(sheet), encoding)
    layout = SheetLayout(grid)
    limits.check_rows(int(layout.body.sum()))
    rows = pd.Index(np.flatnonzero(layout.body), name="row", copy=False)
    columns = list(_columns(layout, rows))
    marks = {proven_mark(column.votes) for column in columns} - {None}
    usual_mark = marks.pop() if len(marks) == 1 else None  # if all that prove one agree
    values = {}
    for column in columns:
        # A bare 1.234 is a decimal everywhere but in the files of decimal-comma countries.
        plain = grid.separator != ";" and not (column.votes[","] or column.votes[",?"])
        values[column.name] = column.read(decimal, usual_mark or ("." if plain else None), dayfirst)
    # As columns, the units outlive a merge or a concatenation, which attrs do not.
    units = {column.name: column.unit for column in columns if column.unit}
    for name, unit in units.items():
        same = pd.Categorical.from_codes(np.zeros(len(rows), np.int8), pd.Index([unit]))
        values.setdefault(f"{name} unit", same)
    table = pd.DataFrame(values, index=rows)
    _refuse_unlabelled_total(grid.name, table)
    hidden = Findings(rows)
    what, remedy = "read although hidden in the sheet", "To leave rows out, delete them."
    hidden.caution(rows.isin(grid.hidden), what, remedy)
    table.attrs = {
        "file": [*grid.notes, *hidden.as_notes("file")],
        "skipped": layout.skipped,
        "above_header": layout.above,
        "units": units,
        "merged": {column.name: column.merged for column in columns if column.merged},
        "notes": {column.name: note for column in columns if (note := column.note)},
    }
    return table


def _columns(layout: SheetLayout, rows: pd.Index) -> Iterator[FileColumn]:
    """The columns that have a name or a value, each under a name of its own."""
    grid, numbers, times, taken = layout.grid, rows.to_numpy(), Counter(layout.header), set()
    for place, heading in enumerate(layout.header):
        name = heading or f"column_{place + 1}"
        # Renaming all of a repeated name keeps a formula from picking one by chance.
        while name in taken or times[name] > (name == heading):
            name = f"{name}_{place + 1}"
        codes, merged = grid.column(place, numbers), []
        for top, bottom, _ in (each for each in grid.merged if each[2] == place):
            first, end = np.searchsorted(numbers, [top, bottom + 1])
            if end - first > 1 and numbers[first] == top and codes[first]:
                codes[first:end] = codes[first]
                merged.append(top)
        places, used = pd.factorize(codes)
        column = FileColumn(name, places.astype(np.int32), grid.cells[used], rows)
        column.unit, column.merged = layout.units.get(place, ""), merged
        if heading or any(column.cells):
            taken.add(name)
            yield column


def _refuse_unlabelled_total(name: str, table: pd.DataFrame) -> None:
    """A last row with no label that holds the sum of the others would pass for an outlier."""
    blank = table.isna().to_numpy()
    if len(table) < 4 or not (blank[-1] & ~blank[:-1].any(axis=0)).any():
        return
    for column, values in table.select_dtypes("number").items():
        numbers = values.fillna(0).to_numpy(dtype=float)
        others, last = numbers[:-1], numbers[-1]
        with np.errstate(all="ignore"):
            if np.count_nonzero(others) > 2 and math.isclose(others.sum(), last, rel_tol=1e-6):
                raise DataError(
                    f"Row {table.index[-1]} of {name} may be a total: its {column} is the sum of "
                    "the rows above. Delete it if it is, or fill its empty cells if a sample."
                )
