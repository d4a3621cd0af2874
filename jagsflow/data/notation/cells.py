"""A column of results, numbers or lab text, read into arrays and then into bounds."""

import re
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jagsflow.core.arrays import Floats, Mask
from jagsflow.core.errors import DataError, listing
from jagsflow.data.columns import Distinct
from jagsflow.data.findings import Findings
from jagsflow.data.notation.numerals import count_marks, misfit, proven_mark, to_python
from jagsflow.data.notation.results import KNOWN_CODES, Kind, Notation, footnote_mark, read_notation

NOTATION_REMEDY = f"Write a result as 1.2, <0.5, >10, ND or [2.3-5]. The codes are {KNOWN_CODES}."
OR_EQUAL = re.compile(r"[≤≥]|[<>]=|=[<>]")
SAS_ZERO = 2.0**-260  # what pandas.read_sas makes of a transport file's 0

_UNMARK = "Look up what it means. Remove it if measured, and write a limit as <0.5."
_INFINITIES = {"inf": np.inf, "+inf": np.inf, "-inf": -np.inf}


@dataclass
class Cells:
    """What each cell says. `number` is NaN where it gives none; `end` closes a range."""

    name: str
    findings: Findings
    source: NDArray[Any]
    kind: NDArray[np.int8]
    number: Floats
    end: Floats
    closed: Mask  # the value may equal its limit, as in ≤5
    worded: Mask  # a blank that is written out, as n/a is
    units: Distinct | None = None

    def are(self, first: Kind, last: Kind | None = None) -> Mask:
        """The rows of one kind, or of the kinds from `first` to `last`."""
        return (self.kind >= first.value) & (self.kind <= (last or first).value)

    @property
    def low(self) -> Mask:
        """The rows under a limit of any kind."""
        return self.are(Kind.BELOW, Kind.TRACE)

    @property
    def censored(self) -> Mask:
        """The rows under or over a limit, or between two."""
        return self.are(Kind.BELOW, Kind.BETWEEN)

    def refuse(self, rows: Mask, what: str, remedy: str) -> None:
        """Record a problem with some cells; `what` continues the column's name."""
        self.findings.refuse(rows, f"{self.name} {what}", remedy, self.source)

    def refuse_unreadable(self, remedy: str = NOTATION_REMEDY) -> None:
        """Refuse the cells that no flag has explained, naming any footnote mark."""
        unreadable = self.are(Kind.UNREADABLE)
        marks = np.full(len(unreadable), "", dtype=object)
        marks[unreadable] = [footnote_mark(str(cell)) for cell in self.source[unreadable]]
        named = listing(sorted({*marks[unreadable]} - {""}))
        self.refuse(marks.astype(bool), f"cannot be read for the footnote mark {named}", _UNMARK)
        self.refuse(unreadable, "cannot be read", remedy)

    def bounds(self) -> tuple[Floats, Floats]:
        """Lower and upper bounds, open on both sides for a row with nothing usable."""
        measured, below, above = self.are(Kind.MEASURED), self.low, self.are(Kind.ABOVE)
        between, unstated = self.are(Kind.BETWEEN), np.isnan(self.number)
        unquantified = self.are(Kind.TRACE) | (self.are(Kind.UNQUANTIFIED) & unstated)
        remedy = "Give it with loq=, or write it in the cell, as in <0.5."
        self.refuse(unquantified, "is under a limit of quantitation that is not given", remedy)
        remedy = "Write the limit in the cell, as in {}, or give it with limit=."
        self.refuse(below & unstated, "is a non-detect with no limit", remedy.format("<0.5"))
        self.refuse(above & unstated, "is above a limit that is not given", remedy.format(">300"))
        infinite = (measured | below | above) & np.isinf(self.number)
        self.refuse(infinite, "is infinite", "Give a finite value or limit, or remove the row.")
        backwards = between & (self.number > self.end)
        self.refuse(backwards, "has its bounds reversed", "Put the lower bound first.")
        usable = ~self.findings.refused
        lower = np.where(usable & (measured | above | between), self.number, -np.inf)
        upper = np.where(usable & (measured | below), self.number, np.inf)
        np.copyto(upper, self.end, where=usable & between)
        return lower, upper


def read_cells(
    name: str, column: pd.Series, findings: Findings, decimal: str | None = None
) -> Cells:
    """Read numbers as they are, and text once for each distinct string.

    The caller refuses the unreadable cells, once any flag has had its say.
    """
    if column.dtype.kind in "iuf":
        number = column.to_numpy(dtype=float, na_value=np.nan)
        if (zero := number == SAS_ZERO).any():
            number = np.where(zero, 0.0, number)
        kind = (~np.isnan(number)).astype(np.int8)  # blank or measured
        closed, worded = np.zeros((2, len(number)), dtype=bool)
        return Cells(name, findings, number, kind, number, number, closed, worded)
    if column.dtype.kind != "O":
        raise DataError(f"{name} holds {column.dtype} values. It needs numbers or lab results.")
    return _read_text(name, column, findings, decimal)


def read_numbers(name: str, column: pd.Series, findings: Findings, *also: Kind) -> Cells:
    """Read a column of limits or bounds, where lab notation other than `also` has no meaning."""
    cells = read_cells(name, column, findings)
    odd = cells.censored | cells.are(Kind.UNREADABLE)
    odd &= ~np.isin(cells.kind, also)
    cells.refuse(odd, "is not a plain number", "Give a number or a blank.")
    return cells


def _read_text(name: str, column: pd.Series, findings: Findings, mark: str | None) -> Cells:
    distinct, source = Distinct.of(name, column), np.asarray(column.array, dtype=object)
    _, places, cells = distinct
    numbers = np.full((2, len(cells)), np.nan)
    notations = []
    for place, cell in enumerate(cells):
        if isinstance(cell, str) and cell.strip().lower() not in _INFINITIES:
            notations.append(read_notation(cell))
        elif isinstance(cell, str | Real | Decimal) and not isinstance(cell, bool):
            notations.append(Notation(Kind.MEASURED))
            numbers[0, place] = float(cell)
        else:
            notations.append(Notation(Kind.UNREADABLE))

    votes = count_marks(numeral for each in notations for numeral in each.numerals)
    mark = mark or proven_mark(votes) or (None if votes[","] or votes[",?"] else ".")
    unfit, grouped = np.zeros((2, len(cells)), dtype=bool)
    separator = "." if mark == "," else ","
    for place, notation in enumerate(notations):
        for side, numeral in enumerate(notation.numerals):
            if (plain := to_python(numeral, mark)) is None:
                unfit[place] = True
            else:
                numbers[side, place] = float(plain)
                grouped[place] |= bool(mark) and separator in numeral

    kind = np.array([each.kind for each in notations], dtype=np.int8)[places]
    what, remedy = misfit(mark)
    findings.refuse(unfit[places], f"{name} {what}", remedy, source)
    findings.note(grouped[places], f"of {name} read with {separator!r} as a thousands separator")
    units = [each.unit for each in notations]
    number, end = numbers[0][places], numbers[1][places]
    closed = distinct.each(lambda cell: isinstance(cell, str) and bool(OR_EQUAL.search(cell)))
    worded = (kind == Kind.BLANK.value) & distinct.each(lambda cell: bool(str(cell).strip()))
    stated = Distinct(name, places, units) if any(units) else None
    return Cells(name, findings, source, kind, number, end, closed, worded, stated)
