"""A column of results, as numbers or lab text, read into bounds with any limits beside it."""

import re
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jagsflow.core.arrays import Floats, Mask
from jagsflow.core.errors import DataError
from jagsflow.data.columns import Distinct
from jagsflow.data.findings import Findings
from jagsflow.data.notation.names import names_detection, names_quantitation
from jagsflow.data.notation.numerals import count_marks, misfit, proven_mark, to_python
from jagsflow.data.notation.results import KNOWN_CODES, Kind, Notation, read_notation

OR_EQUAL = re.compile(r"[≤≥]|[<>]=|=[<>]")
SAS_ZERO = 2.0**-260  # what pandas.read_sas makes of a transport file's 0

_NOTATION = (
    "Write a result as 1.2, <0.5, >10, ND or [2.3-5]. Look up what any footnote mark means, and "
    f"remove it if the value is measured. The codes are {KNOWN_CODES}."
)
_INFINITIES = {"inf", "+inf", "-inf"}
_ROUNDING = 0.03  # by which ratios of numbers with two or three digits differ


class Limit(NamedTuple):
    """A limit for each row, NaN where there is none, and how the user wrote it."""

    values: Floats
    text: str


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
    units: tuple[Distinct, ...] = ()  # none, unless some cell states its own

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

    def refuse_unreadable(self, remedy: str = _NOTATION) -> None:
        """Refuse the cells that no flag has explained."""
        self.refuse(self.are(Kind.UNREADABLE), "cannot be read", remedy)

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

    def blanks_as_non_detects(self, limit: Floats, drop: bool) -> Mask:
        """Mark and return the blanks that are non-detects.

        A column that writes its non-detects out may well mean something else by a blank.
        """
        blank, name = self.are(Kind.BLANK), self.name
        if self.low.any():
            if drop:
                return np.zeros_like(blank)
            remedy = (
                "Write ND if they are non-detects. If they are missing, write NS, or fit with "
                'missing="drop" (--missing drop).'
            )
            what = "says that it has no value, in a column that writes its non-detects out,"
            self.refuse(self.worded, what, remedy)
            what = f"read as below the limit because {name} is blank, though other rows say ND or <"
            self.findings.caution(blank, what, remedy)
        else:
            blank = blank & ~np.isnan(limit) if drop else blank
            self.findings.note(blank, f"read as below the limit because {name} is blank")
        self.kind[blank] = Kind.BELOW
        return blank

    def apply_limit(self, limit: Limit, flagged: Mask) -> None:
        """Give the one `limit` to each censored row that has none of its own."""
        unstated, text = np.isnan(self.number), limit.text
        unquantified = self.are(Kind.TRACE) | (self.are(Kind.UNQUANTIFIED) & unstated)
        if unquantified.any():
            may_be_lod = (self.are(Kind.BELOW) & unstated).any()  # since non-detects take it too
            is_lod = names_detection(text) or (may_be_lod and not names_quantitation(text))
            what = f"is under the limit of quantitation, which {limit.text} may not be,"
            remedy = "Give lod= and loq= in place of limit=, or loq= alone."
            self.refuse(unquantified & (is_lod | (self.number > limit.values)), what, remedy)
            self.number = np.where(unquantified, np.nan, self.number)
            self.kind[unquantified] = Kind.BELOW
        if (above := self.are(Kind.ABOVE) & unstated).any():
            lower = limit.values[self.low & np.isnan(self.number)]
            measured = self.number[self.are(Kind.MEASURED)]
            is_low = limit.values < (np.median(measured) if len(measured) else -np.inf)
            what = f"is above a limit, but {limit.text} seems to be a lower limit,"
            remedy = "Write the upper limit in the cell, as in >300, or the lower one, as in <1."
            self.refuse(above & (is_low | np.isin(limit.values, lower)), what, remedy)
            self.number = np.where(above, limit.values, self.number)
        self._fill(self.low & (np.isnan(self.number) | ~above.any()), limit, flagged)

    def apply_two_limits(self, lod: Limit | None, loq: Limit | None, flagged: Mask) -> None:
        """A non-detect lies under the LOD, and a value not quantified between that and the LOQ."""
        if lod and loq:
            rows = self.censored & (lod.values > loq.values)
            what = f"The LOD, {lod.text}, is above the LOQ, {loq.text},"
            self.findings.refuse(rows, what, "Correct them, or swap lod= and loq=.")
        if lod:
            self._fill(self.are(Kind.BELOW), lod, flagged)
        if not loq:
            return
        rest = self.are(Kind.BELOW) & np.isnan(self.number) & ~np.isnan(loq.values)
        self.findings.note(rest, f"read as below {loq.text}, since there is no LOD")
        unquantified = self.are(Kind.UNQUANTIFIED, Kind.TRACE)
        self.number = np.where(unquantified | rest, np.fmax(self.number, loq.values), self.number)
        self.kind[unquantified & ~np.isnan(loq.values)] = Kind.UNQUANTIFIED
        if lod:
            between = self.are(Kind.UNQUANTIFIED) & (lod.values > 0) & (lod.values < self.number)
            self.findings.note(between, f"read as between {lod.text} and {loq.text}")
            self.kind[between] = Kind.BETWEEN
            self.end = np.where(between, self.number, self.end)
            self.number = np.where(between, lod.values, self.number)
            self.closed = self.closed & ~between

    def _fill(self, rows: Mask, limit: Limit, flagged: Mask) -> None:
        number, limits = self.number, limit.values
        if (candidates := rows & flagged & (limits > 0) & (number < limits)).any():
            # Beside a flag, these stand in for the value, and are no limit of its own.
            halves = is_fraction(number, limits, 0.5) | is_fraction(number, limits, 0.5**0.5)
            own = number[candidates]
            is_alike = on_one_ratio(own / limits[candidates]).all() or len(own) > len({*own}) == 1
            stand_in = candidates & ((number <= 0) | halves | is_alike)
            what = f"given the limit {limit.text} in place of a filled-in number"
            self.findings.note(stand_in, what)
            number = np.where(stand_in, np.nan, number)
        kept = rows & ((number < limits) | (number > limits))
        what = f"kept below the number in {self.name}, not the limit {limit.text}"
        self.findings.note(kept, what)
        filled = rows & np.isnan(number)
        if filled.any():
            self._doubt_unit(filled, limit)
        self.number = np.where(filled, limits, number)

    def _doubt_unit(self, filled: Mask, limit: Limit) -> None:
        """Where no unit is stated, a limit far from every measured value is the only sign."""
        measured = self.are(Kind.MEASURED) & (self.number > 0) & (limit.values > 0)
        with np.errstate(all="ignore"):
            ratios = self.number[measured] / limit.values[measured]
        if len(ratios) > 2 and (ratios.min() > 100 or (ratios < 0.1).mean() > 0.5):
            side = "under" if ratios.min() > 100 else "above"
            what = f"given the limit {limit.text}, which lies far {side} the measured values"
            self.findings.caution(filled, what, f"Check that it is in the unit of {self.name}.")


def read_cells(column: pd.Series, findings: Findings, decimal: str | None = None) -> Cells:
    """Read numbers as they are, and text once for each distinct string.

    The caller refuses the unreadable cells, once any flag has had its say.
    """
    name = str(column.name)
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


def read_numbers(column: pd.Series, findings: Findings, *also: Kind) -> Cells:
    """Read a column of limits or bounds, where lab notation other than `also` has no meaning."""
    cells = read_cells(column, findings)
    odd = (cells.censored | cells.are(Kind.UNREADABLE)) & ~np.isin(cells.kind, also)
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
    stated = (Distinct(name, places, units),) * any(units)
    return Cells(name, findings, source, kind, number, end, closed, worded, stated)


def is_fraction(numbers: Floats, limits: Floats, share: float) -> Mask:
    """Where a number is this share of its limit, in full or rounded as labs round."""
    exact = np.where(limits > 0, limits * share, np.nan)
    first = 10 ** np.floor(np.log10(exact))
    off = abs(numbers / exact - 1)
    near = off < 2e-3
    for step in (first, first / 10):
        near |= abs(numbers - step * np.floor(exact / step + 0.5 + 1e-9)) < 1e-6 * numbers
    # Beside a limit of 5, a 4 is more likely a limit of its own.
    return (off < 1e-6) | (near & (share < 1) & (off < np.where(numbers % 1, 0.16, 0.02)))


def on_one_ratio(ratios: Floats) -> Mask:
    """The rows on the commonest ratio between 0 and 1, give or take rounding, if two share one."""
    under = np.sort(ratios[(ratios > 0) & (ratios < 1)])
    sharing = under.searchsorted(under * (1 + _ROUNDING)) - np.arange(len(under))
    least = under[sharing.argmax()] if sharing.max(initial=0) > 1 else np.nan
    return (ratios >= least) & (ratios < min(least * (1 + _ROUNDING), 1))
