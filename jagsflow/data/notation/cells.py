"""A column of results, numbers or lab text, read into arrays and then into bounds."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import DataError
from jagsflow.data.findings import Findings, Mask, Positions
from jagsflow.data.notation.numerals import count_marks, is_ambiguous, proven_mark, to_python
from jagsflow.data.notation.results import KNOWN_CODES, Kind, Notation, read_notation

DECIMAL_REMEDY = 'Say which mark is the decimal one: decimal="," or decimal="." (--decimal).'
NOTATION_REMEDY = f"Write a result as 1.2, <0.5, >10, ND or [2.3-5]. The codes are {KNOWN_CODES}."
OR_EQUAL = re.compile(r"[≤≥]|[<>]=|=[<>]")
SAS_ZERO = 2.0**-260  # what pandas.read_sas makes of a transport file's 0

_INFINITIES = {"inf": np.inf, "+inf": np.inf, "-inf": -np.inf}


class Distinct(NamedTuple):
    """A column as its distinct cells, which end with "" for the empty ones, and each row's."""

    name: str
    places: Positions
    cells: list[Any]

    @classmethod
    def of(cls, name: str, column: pd.Series) -> Self:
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
        return type(self)(self.name, self.places[rows], self.cells)

    def only(self, rows: Mask) -> Self:
        """With every other row empty."""
        return self._replace(places=np.where(rows, self.places, -1))

    def present(self) -> list[Any]:
        """The cells that some row has, other than the empty one."""
        seen = np.zeros(len(self.cells), dtype=bool)
        seen[self.places] = True
        return list(dict.fromkeys(filter(None, (self.cells[n] for n in seen.nonzero()[0]))))


@dataclass
class Cells:
    """What each cell says. `number` is NaN where it gives none; `end` closes a range."""

    name: str
    source: NDArray[Any]
    kind: NDArray[np.int8]
    number: Floats
    end: Floats
    closed: Mask  # the value may equal its limit, as in ≤5
    worded: Mask  # a blank that is written out, as n/a is
    units: Distinct | None = None

    def are(self, first: Kind, last: Kind | None = None) -> Mask:
        """The rows of one kind, or of the kinds from `first` to `last`."""
        if last is None:
            return self.kind == first.value
        return (self.kind >= first.value) & (self.kind <= last.value)

    @property
    def low(self) -> Mask:
        return self.are(Kind.BELOW, Kind.TRACE)

    @property
    def censored(self) -> Mask:
        return self.are(Kind.BELOW, Kind.BETWEEN)

    def refuse_unreadable(self, findings: Findings, remedy: str = NOTATION_REMEDY) -> None:
        unreadable = self.are(Kind.UNREADABLE)
        findings.refuse(unreadable, f"{self.name} cannot be read", remedy, self.source)

    def bounds(self, findings: Findings) -> tuple[Floats, Floats]:
        """Lower and upper bounds, open on both sides for a row with nothing usable."""
        measured, below, above = self.are(Kind.MEASURED), self.low, self.are(Kind.ABOVE)
        between, unstated = self.are(Kind.BETWEEN), np.isnan(self.number)
        for rows, what, remedy in (
            (
                self.are(Kind.TRACE) | (self.are(Kind.UNQUANTIFIED) & unstated),
                "is under a limit of quantitation that is not given",
                "Give it with loq=, or write it in the cell, as in <0.5.",
            ),
            (
                below & unstated,
                "is a non-detect with no limit",
                "Write the limit in the cell, as in <0.5, or give it with limit=.",
            ),
            (
                above & unstated,
                "is above a limit that is not given",
                "Write the limit in the cell, as in >300, or give it with limit=.",
            ),
            (
                (measured | below | above) & np.isinf(self.number),
                "is infinite",
                "Give a finite value or limit, or remove the row.",
            ),
            (
                between & (self.number > self.end),
                "has its bounds reversed",
                "Put the lower bound first.",
            ),
        ):
            findings.refuse(rows, f"{self.name} {what}", remedy, self.source)
        usable = ~findings.refused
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
        return Cells(name, number, kind, number, number, closed, worded)
    if column.dtype.kind != "O":
        raise DataError(f"{name} holds {column.dtype} values. It needs numbers or lab results.")
    return _read_text(name, column, findings, decimal)


def read_numbers(name: str, column: pd.Series, findings: Findings, *also: Kind) -> Cells:
    """Read a column of limits or bounds, where lab notation other than `also` has no meaning."""
    cells = read_cells(name, column, findings)
    odd = cells.censored | cells.are(Kind.UNREADABLE)
    for kind in also:
        odd &= ~cells.are(kind)
    findings.refuse(odd, f"{name} is not a plain number", "Give a number or a blank.", cells.source)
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
    ambiguous, misfit, grouped = np.zeros((3, len(cells)), dtype=bool)
    separator = "." if mark == "," else ","
    for place, notation in enumerate(notations):
        for side, numeral in enumerate(notation.numerals):
            if (plain := to_python(numeral, mark)) is None:
                (ambiguous if is_ambiguous(numeral) else misfit)[place] = True
            else:
                numbers[side, place] = float(plain)
                grouped[place] |= bool(mark) and separator in numeral

    kind = np.array([each.kind for each in notations], dtype=np.int8)[places]
    findings.refuse(
        ambiguous[places],
        f"{name} is ambiguous between a decimal mark and a thousands separator",
        DECIMAL_REMEDY,
        source,
    )
    findings.refuse(
        misfit[places],
        f"{name} is not a number with a decimal {'comma' if mark == ',' else 'point'}",
        "Use one decimal mark in the whole column.",
        source,
    )
    findings.note(grouped[places], f"of {name} read with {separator!r} as a thousands separator")
    units = [each.unit for each in notations]
    number, end = numbers[0][places], numbers[1][places]
    closed = distinct.each(lambda cell: isinstance(cell, str) and bool(OR_EQUAL.search(cell)))
    worded = (kind == Kind.BLANK.value) & distinct.each(lambda cell: bool(str(cell).strip()))
    stated = Distinct(name, places, units) if any(units) else None
    return Cells(name, source, kind, number, end, closed, worded, stated)
