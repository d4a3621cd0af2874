"""A column of results, numbers or lab text, read into arrays and then into bounds."""

from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import DataError
from jagsflow.data.findings import Findings, Mask
from jagsflow.data.notation.numerals import count_marks, is_ambiguous, proven_mark, to_python
from jagsflow.data.notation.results import KNOWN_CODES, Kind, Notation, read_notation

DECIMAL_REMEDY = 'Say which mark is the decimal one: decimal="," or decimal="." (--decimal).'

_INFINITIES = {"inf": np.inf, "+inf": np.inf, "-inf": -np.inf}


@dataclass
class Cells:
    """What each cell says. `number` is NaN where it gives none; `end` closes a range."""

    name: str
    source: NDArray[Any]
    kind: NDArray[np.int8]
    number: Floats
    end: Floats
    units: NDArray[np.object_] | None = None

    def are(self, kind: Kind) -> Mask:
        return self.kind == kind.value

    @property
    def censored(self) -> Mask:
        return self.are(Kind.BELOW) | self.are(Kind.ABOVE) | self.are(Kind.BETWEEN)

    def fill_limits(self, limits: Floats) -> None:
        """Give each non-detect that has no number of its own its row's limit."""
        self.number = np.where(self.are(Kind.BELOW) & np.isnan(self.number), limits, self.number)

    def bounds(self, findings: Findings) -> tuple[Floats, Floats]:
        """Lower and upper bounds, open on both sides for a row with nothing usable."""
        measured, below, above = self.are(Kind.MEASURED), self.are(Kind.BELOW), self.are(Kind.ABOVE)
        between, unstated = self.are(Kind.BETWEEN), np.isnan(self.number)
        findings.refuse(
            below & unstated,
            f"{self.name} is a non-detect with no limit",
            "Write the limit in the cell, as in <0.5, or give it with limit=.",
            self.source,
        )
        findings.refuse(
            above & unstated,
            f"{self.name} is above a limit that is not given",
            "Write the limit in the cell, as in >2419.6.",
            self.source,
        )
        findings.refuse(
            (measured | below | above) & np.isinf(self.number),
            f"{self.name} is infinite",
            "Give a finite value or limit, or remove the row.",
            self.source,
        )
        findings.refuse(
            between & (self.number > self.end),
            f"{self.name} has its bounds reversed",
            "Put the lower bound first.",
            self.source,
        )
        usable = ~findings.refused
        lower = np.where(usable & (measured | above | between), self.number, -np.inf)
        upper = np.where(usable & (measured | below), self.number, np.inf)
        return lower, np.where(usable & between, self.end, upper)


def read_cells(
    name: str, column: pd.Series, findings: Findings, decimal: str | None = None
) -> Cells:
    """Read numbers as they are, and text once for each distinct string."""
    if column.dtype.kind in "iuf":
        number = column.to_numpy(dtype=float, na_value=np.nan)
        kind = np.where(np.isnan(number), Kind.BLANK, Kind.MEASURED).astype(np.int8)
        return Cells(name, number, kind, number, number)
    if column.dtype.kind != "O":
        raise DataError(f"{name} holds {column.dtype} values. It needs numbers or lab results.")
    return _read_text(name, column.to_numpy(dtype=object), findings, decimal)


def read_numbers(name: str, column: pd.Series, findings: Findings, *also: Kind) -> Cells:
    """Read a column of limits or bounds, where lab notation other than `also` has no meaning."""
    cells = read_cells(name, column, findings)
    odd = cells.censored
    for kind in also:
        odd &= ~cells.are(kind)
    findings.refuse(odd, f"{name} is not a plain number", "Give a number or a blank.", cells.source)
    return cells


def distinct(name: str, source: NDArray[Any]) -> tuple[NDArray[np.intp], list[Any]]:
    """Each row's place among the distinct cells, which end with "" for the empty ones."""
    try:
        places, cells = pd.factorize(source)
    except TypeError as error:
        raise DataError(f"{name} holds lists or the like. Give one value a row.") from error
    return places, [*cells.tolist(), ""]


def _read_text(name: str, source: NDArray[Any], findings: Findings, mark: str | None) -> Cells:
    places, cells = distinct(name, source)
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
        kind == Kind.UNREADABLE,
        f"{name} cannot be read",
        f"Write a result as 1.2, <0.5, >10, ND or [2.3-5]. The known codes are {KNOWN_CODES}.",
        source,
    )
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
    units = np.array([each.unit for each in notations], dtype=object)
    number, end = numbers[:, places]
    return Cells(name, source, kind, number, end, units[places] if units.any() else None)
