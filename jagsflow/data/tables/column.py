"""One column of a file as numbers, dates, booleans or text."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import listing
from jagsflow.core.notes import Caution, Note
from jagsflow.data.findings import Finding
from jagsflow.data.notation import dates
from jagsflow.data.notation.cells import DECIMAL_REMEDY
from jagsflow.data.notation.doubts import Doubtful
from jagsflow.data.notation.names import like_labels, name_words
from jagsflow.data.notation.numerals import (
    BLANKS,
    NUMERAL,
    count_marks,
    proven_mark,
    tidy,
    to_python,
    trim,
)
from jagsflow.data.notation.results import Kind, read_notation
from jagsflow.data.tables.grid import UNCALCULATED, Cell, Codes
from jagsflow.data.zones import from_utc, shared_zone, zone_of

_PLAIN = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[-+]?(?i:inf|infinity)")
_WHOLE = re.compile(r"[-+]?\d{1,15}")
_IDENTIFIER = re.compile(r"0\d+|\d{16,}")  # as numbers, these would lose digits
_LABEL_WORDS = {"id", "site", "well", "station", "sample", "plot", "batch", "code", "location"}
# Among labels, "None", "Na" and "-" may each be a level.
_MISSING_LABELS = {"", "NA", "N/A", "n/a", "NaN", "NULL"}
_DAYFIRST_REMEDY = "Say which comes first with dayfirst= (--dayfirst or --monthfirst)."


class FileColumn:
    """Works on the distinct cells. What it cannot settle stays text, in `Doubtful` cells.

    `merged` has the first row of each cell that was merged over several.
    """

    def __init__(self, name: str, places: Codes, distinct: NDArray[Any], rows: pd.Index) -> None:
        self.name, self.places, self.written, self.rows = name, places, distinct, rows
        self.unit, self.merged = "", list[int]()
        self.cells: list[Cell] = [tidy(c) if isinstance(c, str) else c for c in distinct.tolist()]
        self.texts = [c for c in self.cells if isinstance(c, str) and c.lower() not in BLANKS]
        self._doubts: dict[int, tuple[str, str]] = {}
        self._notes: list[Note] = []

    @property
    def is_doubtful(self) -> bool:
        return bool(self._doubts)

    @property
    def note(self) -> Note:
        """How the column was read, or ""."""
        merged = f"Each merged cell of {self.name} was read for all of its rows."
        level = Caution if any(isinstance(note, Caution) for note in self._notes) else Note
        return level(" ".join([*self._notes, *[merged] * bool(self.merged)]), "file")

    @cached_property
    def numerals(self) -> dict[str, tuple[str, ...]]:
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
        return count_marks(numeral for each in self.numerals.values() for numeral in each)

    def read(self, stated_mark: str | None, usual_mark: str | None, dayfirst: bool | None) -> Any:
        """The values. The column's own evidence of a decimal mark outranks `usual_mark`."""
        if UNCALCULATED in self.texts:
            what, remedy = (
                "is a formula with no stored value",
                "Open the workbook and save it again.",
            )
            self._doubt([cell == UNCALCULATED for cell in self.cells], what, remedy)
            return self._text()
        if {text.lower() for text in self.texts} in ({"true"}, {"false"}, {"true", "false"}):
            truth = [{"true": True, "false": False}.get(str(c).lower()) for c in self.cells]
            if len(self.texts) + sum(str(c).lower() in BLANKS for c in self.cells) == len(truth):
                return pd.array(truth, "boolean" if None in truth else bool)[self.places]
        named_date = bool({"date", "datum"} & set(name_words(self.name)))
        sample = [dates.first_of_month(text) if named_date else text for text in self.texts[:50]]
        if 2 * sum(map(dates.is_date, sample)) > len(sample):
            return self._dates(dayfirst)
        self._use_decimal_points(stated_mark or proven_mark(self.votes) or usual_mark)
        if self._doubts or (numbers := self._numbers()) is None:
            return self._text()
        is_date = named_date and not np.isnan(numbers).all()
        if is_date and (dated := dates.from_numbers(numbers)):
            self._notes.append(Note(f"{self.name} was read as dates from {dated[1]}."))
            return dated[0][self.places]
        is_whole = all(isinstance(cell, str) and _WHOLE.fullmatch(cell) for cell in self.cells)
        return numbers.astype(np.int64 if is_whole else float)[self.places]

    def _use_decimal_points(self, mark: str | None) -> None:
        """Respell the numerals, so that `<0,5` means the same wherever the column is taken."""
        if mark is None and not (self.votes[","] or self.votes[",?"] or self.votes[".?"]):
            mark = "."
        respelt, unfit = {}, set()
        for text, numerals in self.numerals.items():
            if mark == "." and not any(sign in text for sign in ", '"):
                continue
            if any(to_python(numeral, mark) is None for numeral in numerals):
                unfit.add(text)
            elif numerals:
                respelt[text] = re.sub(
                    NUMERAL, lambda n: to_python(n[0], mark) or n[0], text, count=len(numerals)
                )
        if unfit and mark is None:
            what = "is ambiguous between a decimal mark and a thousands separator"
            self._doubt([cell in unfit for cell in self.cells], what, DECIMAL_REMEDY)
        elif unfit:
            what = f"is not a number with a decimal {'comma' if mark == ',' else 'point'}"
            remedy = "Use one decimal mark in the whole column."
            self._doubt([cell in unfit for cell in self.cells], what, remedy)
        elif respelt:
            separator = "." if mark == "," else ","
            grouped = {
                text for text in respelt if mark and separator in "".join(self.numerals[text])
            }
            what = f"read with {separator!r} as a thousands separator"
            self._note([cell in grouped for cell in self.cells], what)
            self.cells = [respelt.get(c, c) if isinstance(c, str) else c for c in self.cells]

    def _numbers(self) -> Floats | None:
        numbers = np.full(len(self.cells), np.nan)
        for place, cell in enumerate(self.cells):
            if isinstance(cell, float) or (
                _PLAIN.fullmatch(cell) and not _IDENTIFIER.fullmatch(cell)
            ):
                numbers[place] = float(cell)
            elif cell.lower() not in BLANKS:
                return None
        known = ~np.isnan(numbers)
        if not known.any() and not _MISSING_LABELS.issuperset(self.cells):
            return None
        if _LABEL_WORDS.intersection(name_words(self.name)[-1:]):
            spellings = {cell for cell, kept in zip(self.cells, known, strict=True) if kept}
            if len(spellings) > len(np.unique(numbers[known])):  # wells 1.1 and 1.10
                return None
        return numbers

    def _dates(self, dayfirst: bool | None) -> Any:
        days = [dates.first_of_month(str(cell)) for cell in self.cells]
        months = [day != str(cell) for day, cell in zip(days, self.cells, strict=True)]
        self._note(months, "read as a month and year, and dated the 1st")
        written = [dates.take_apart(day) for day in days]
        if dayfirst is None:
            dayfirst = dates.proven_order([date for date in written if date])
        if dayfirst is None:
            unsure = [bool(date and date.either and date.day != date.month) for date in written]
            self._doubt(unsure, "may have the day or the month first", _DAYFIRST_REMEDY)
            return self._text()
        short = [date.year if date and date.short_year else 0 for date in written]
        if (years := [year for year in short if year]) and max(years) - min(years) > 90:
            what = "has years of two digits that may lie in either century"
            ends = [year > 0 and not max(years) - 90 <= year <= min(years) + 90 for year in short]
            self._doubt(ends, what, "Write the years in full.")
            return self._text()
        self._note([0 < year < 2000 for year in short], "read with two-digit years as 19xx")
        values = dates.to_datetimes(written, dayfirst)
        bad = np.isnat(values) & [str(cell).lower() not in BLANKS for cell in self.cells]
        if bad.any():
            order = f" with the {'day' if dayfirst else 'month'} first"
            what = "is not a date" + order * any(date.either for date in written if date)
            self._doubt(bad.tolist(), what, "Correct or empty those cells.")
            return self._text()
        zones = [zone_of(date.time) if date else None for date in written]
        if "" in zones and any(zones):
            what = "read as UTC, for having no time zone where other rows have one"
            self._note([zone == "" for zone in zones], what)
        zone = "" if "" in zones else shared_zone(filter(None, zones))
        return from_utc(values[self.places], zone).array

    def _text(self) -> Any:
        texts = [trim(str(cell)) for cell in (self.cells if self.numerals else self.written)]
        if not self.numerals:
            self._note([text == "NA" for text in texts], "read as missing for being NA")
            if twins := [
                repr(t) for same in like_labels(set(texts) - _MISSING_LABELS) for t in same
            ]:
                said = f"{self.name} has like labels, kept apart: {listing(twins)}."
                self._notes.append(Caution(said))
        # Among results, neither #N/A nor n/a may pass for an empty cell, and so for a non-detect.
        has_labels = not self.numerals and any(text != "#N/A" for text in self.texts)
        missing = _MISSING_LABELS | {"#N/A"} if has_labels or not self.texts else {""}
        cells = np.array([np.nan if text in missing else text for text in texts], dtype=object)
        for place, doubt in self._doubts.items():
            cells[place] = Doubtful(texts[place], *doubt)
        return (
            pd.Series(cells[self.places], self.rows, object) if self._doubts else cells[self.places]
        )

    def _doubt(self, cells: Sequence[bool], what: str, remedy: str) -> None:
        self._doubts = dict.fromkeys(np.flatnonzero(cells).tolist(), (what, remedy))

    def _note(self, cells: Sequence[bool], what: str) -> None:
        if any(cells):
            rows = np.array(cells)[self.places]
            self._notes.append(Finding(rows, f"of {self.name} {what}").as_note(self.rows))
