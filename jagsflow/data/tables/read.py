"""A file as a DataFrame, each of its columns as numbers, dates, booleans or text."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jagsflow.core import limits
from jagsflow.core.arrays import Floats
from jagsflow.core.errors import Caution, DataError, Note, listing
from jagsflow.data.findings import Doubtful, Finding, Findings
from jagsflow.data.notation import dates, numerals
from jagsflow.data.notation.names import like_labels, name_words
from jagsflow.data.notation.numerals import BLANKS, check_mark, proven_mark, tidy, trim
from jagsflow.data.notation.results import Kind, read_notation
from jagsflow.data.tables.files import read_grid
from jagsflow.data.tables.grid import UNCALCULATED, Cell, Codes
from jagsflow.data.tables.layout import SheetLayout

_PLAIN = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[-+]?(?i:inf|infinity)")
_NUMERAL, _MARKED = re.compile(numerals.NUMERAL), re.compile("[, ']")
_WHOLE = re.compile(r"[-+]?\d{1,18}")
_LONG, _PADDED = re.compile(r"\d{16,}"), re.compile(r"0\d+")  # as floats, they would lose digits
_LABEL_WORDS = {"id", "site", "well", "station", "sample", "plot", "batch", "code", "location"}
# Among labels, "None", "Na" and "-" may each be a level.
_MISSING_LABELS = {"", "NA", "N/A", "n/a", "NaN", "NULL"}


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


class _FileColumn:
    """Works on the distinct cells. What it cannot settle stays text, in `Doubtful` cells.

    `merged` has the first row of each cell that was merged over several.
    """

    def __init__(self, name: str, places: Codes, distinct: NDArray[Any], rows: pd.Index) -> None:
        self.name, self.places, self.written, self.rows = name, places, distinct, rows
        self.unit, self.merged = "", list[int]()
        self.cells: list[Cell] = [tidy(c) if isinstance(c, str) else c for c in distinct.tolist()]
        self.texts = [c for c in self.cells if isinstance(c, str) and c.lower() not in BLANKS]
        self.findings = Findings(pd.RangeIndex(len(distinct)))  # about the distinct cells
        self._notes: list[Note] = []

    @property
    def note(self) -> Note:
        """How the column was read, or ""."""
        own = self.findings.notes
        found = [Finding(each.rows[self.places], f"of {self.name} {each.what}") for each in own]
        said = [*Findings(self.rows, notes=found).as_notes(), *self._notes]
        if self.merged:
            said.append(Note(f"Each merged cell of {self.name} was read for all of its rows."))
        return (Caution if Caution in map(type, said) else Note)(" ".join(said), "file")

    @cached_property
    def _numerals(self) -> dict[str, tuple[str, ...]]:
        """The numerals in each cell of a column of results; none in any other column."""
        found: dict[str, tuple[str, ...]] = {}
        unreadable = 0
        for text in self.texts:
            if _PLAIN.fullmatch(text):
                found[text] = (text,)
            elif (notation := read_notation(text)).kind is not Kind.UNREADABLE:
                found[text] = notation.numerals
            elif 2 * (unreadable := unreadable + 1) > len(self.cells):
                return {}
        return found

    @cached_property
    def votes(self) -> Counter[str]:
        """How many of its numerals speak for each decimal mark."""
        return numerals.count_marks(numeral for each in self._numerals.values() for numeral in each)

    def read(self, stated_mark: str | None, usual_mark: str | None, dayfirst: bool | None) -> Any:
        """The values. The column's own evidence of a decimal mark outranks `usual_mark`."""
        if UNCALCULATED in self.texts:
            rows, remedy = self._are({UNCALCULATED}), "Open the workbook and save it again."
            self.findings.refuse(rows, "is a formula with no stored value", remedy)
            return self._text()
        if {text.lower() for text in self.texts} in ({"true"}, {"false"}, {"true", "false"}):
            truth = [{"true": True, "false": False}.get(str(c).lower()) for c in self.cells]
            if len(self.texts) + sum(str(c).lower() in BLANKS for c in self.cells) == len(truth):
                return pd.array(truth, "boolean" if None in truth else bool)[self.places]
        named_date = bool({"date", "datum"} & set(name_words(self.name)))
        sample = [dates.first_of_month(text) if named_date else text for text in self.texts[:50]]
        if 2 * sum(map(dates.is_date, sample)) > len(sample):
            texts = ["" if str(cell).lower() in BLANKS else str(cell) for cell in self.cells]
            times = dates.read_dates(texts, dayfirst, self.findings)
            return self._text() if self.findings.problems else times[self.places].array
        self._use_decimal_points(stated_mark or numerals.proven_mark(self.votes) or usual_mark)
        if self.findings.problems or (numbers := self._numbers()) is None:
            return self._text()
        is_date = named_date and not np.isnan(numbers).all()
        if is_date and (dated := dates.from_numbers(numbers)):
            self._notes.append(Note(f"{self.name} was read as dates from {dated[1]}."))
            return dated[0][self.places]
        is_whole = all(isinstance(cell, str) and _WHOLE.fullmatch(cell) for cell in self.cells)
        return (np.array(self.cells, np.int64) if is_whole else numbers)[self.places]

    def _use_decimal_points(self, mark: str | None) -> None:
        """Respell the numerals, so that `<0,5` means the same wherever the column is taken."""
        if mark is None and not (self.votes[","] or self.votes[",?"] or self.votes[".?"]):
            mark = "."
        marked = {t: n for t, n in self._numerals.items() if mark != "." or _MARKED.search(t)}
        plain = {each: numerals.to_python(each, mark) for own in marked.values() for each in own}
        if unfit := {text for text, own in marked.items() if None in map(plain.get, own)}:
            self.findings.refuse(self._are(unfit), *numerals.misfit(mark))
        elif plain:
            separator = "." if mark == "," else ","
            grouped = {text for text, own in marked.items() if mark and separator in "".join(own)}
            what = f"read with {separator!r} as a thousands separator"
            self.findings.note(self._are(grouped), what)
            respelt = {t: _NUMERAL.sub(lambda n: plain.get(n[0]) or n[0], t) for t in marked}
            self.cells = [respelt.get(c, c) if isinstance(c, str) else c for c in self.cells]
            self.texts = [respelt.get(text, text) for text in self.texts]

    def _numbers(self) -> Floats | None:
        """None for text, and for identifiers that would not survive as numbers."""
        if not all(map(_PLAIN.fullmatch, self.texts)) or any(map(_PADDED.fullmatch, self.texts)):
            return None
        numbers = np.array([np.nan if str(c).lower() in BLANKS else float(c) for c in self.cells])
        known = numbers[~np.isnan(numbers)]
        is_long = 2 * sum(map(bool, map(_LONG.fullmatch, self.texts))) > len(known)
        is_label = _LABEL_WORDS.intersection(name_words(self.name)[-1:])
        if is_long or (is_label and len({*self.texts}) > len(np.unique(known))):  # wells 1.1, 1.10
            return None
        return numbers if len(known) or _MISSING_LABELS.issuperset(self.cells) else None

    def _text(self) -> Any:
        texts = [trim(str(cell)) for cell in (self.cells if self._numerals else self.written)]
        if not self._numerals:
            self.findings.note(self._are({"NA"}), "read as missing for being NA")
            if twins := [*map(repr, sum(like_labels({*texts} - _MISSING_LABELS), []))]:
                said = f"{self.name} has like labels, kept apart: {listing(twins)}."
                self._notes.append(Caution(said))
        # Among results, neither #N/A nor n/a may pass for an empty cell, and so for a non-detect.
        has_labels = not self._numerals and any(text != "#N/A" for text in self.texts)
        missing = _MISSING_LABELS | {"#N/A"} if has_labels or not self.texts else {""}
        cells = np.array([np.nan if text in missing else text for text in texts], dtype=object)
        for doubt in self.findings.problems:
            for place in np.flatnonzero(doubt.rows):
                cells[place] = Doubtful(texts[place], doubt.what, doubt.remedy)
        return pd.Series(cells[self.places], self.rows, object if self.findings.problems else None)

    def _are(self, cells: set[str]) -> NDArray[np.bool_]:
        return np.array([cell in cells for cell in self.cells])


def _columns(layout: SheetLayout, rows: pd.Index) -> Iterator[_FileColumn]:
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
        column = _FileColumn(name, places.astype(np.int32), grid.cells[used], rows)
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
