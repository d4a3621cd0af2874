"""From the columns that a response names to two bounds a row."""

import operator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import DataError
from jagsflow.data.findings import Findings, Mask
from jagsflow.data.notation import flags
from jagsflow.data.notation.cells import Cells, distinct, read_cells, read_numbers
from jagsflow.data.notation.numerals import BLANKS
from jagsflow.data.notation.results import Kind
from jagsflow.data.response.related_columns import lone_captions
from jagsflow.data.response.spelling import Spelling, Term, quote_name

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass
class BoundsReader:
    """Reads one response, leaving beside the bounds what later checks need."""

    table: pd.DataFrame
    findings: Findings
    drop_blanks: bool
    units: list[NDArray[np.object_]] = field(default_factory=list)
    limits: Floats | None = None

    def read(self, spelling: Spelling) -> tuple[Floats, Floats]:
        terms = spelling.terms
        if spelling.function == "interval":
            lower = self._numbers(terms["lower"], Kind.ABOVE)
            return self._open_blanks(lower, self._numbers(terms["upper"], Kind.BELOW))
        name = terms["value"].column
        column = self.table[name]
        if isinstance(column.dtype, pd.IntervalDtype) and len(terms) == 1:
            ends = pd.IntervalIndex(column)
            lower = self._cells(name, pd.Series(ends.left)).number
            return self._open_blanks(lower, self._cells(name, pd.Series(ends.right)).number)

        cells = self._cells(name, column)
        written = cells.censored
        if "limit" in terms:
            self.limits = self._numbers(terms["limit"], Kind.BELOW)
        for keyword, term in terms.items():
            if keyword not in ("value", "limit"):
                self._apply_flag(keyword, term, cells)
        self._settle_blanks(cells, flagged=bool(terms.keys() - {"value", "limit"}))
        if self.limits is not None:
            self._apply_limits(cells, written, self.limits, terms["limit"].text)
        self.findings.note(cells.are(Kind.BLANK), f"left out because {name} or its flag is blank")
        self._note_absent(cells.are(Kind.ABSENT))
        return cells.bounds(self.findings)

    def _note_absent(self, absent: Mask) -> None:
        """Give the reasons that a file's reader left in a column, where there are any."""
        if (column := self.table.attrs.get("reasons")) in self.table and absent.any():
            places, reasons = distinct(column, self.table[column].to_numpy())
            for place, reason in enumerate(reasons[:-1]):
                self.findings.note(absent & (places == place), f"left out: {reason}")
            absent = absent & (places < 0)
        self.findings.note(absent, "left out as rejected or not reported")

    def _cells(self, name: str, column: pd.Series) -> Cells:
        return self._keeping_units(read_cells(name, column, self.findings))

    def _numbers(self, term: Term, *also: Kind) -> Floats:
        if term.number is not None:
            return np.full(len(self.table), term.number)
        cells = read_numbers(term.column, self.table[term.column], self.findings, *also)
        return self._keeping_units(cells).number

    def _keeping_units(self, cells: Cells) -> Cells:
        if cells.units is not None:
            self.units.append(cells.units)
        return cells

    def _open_blanks(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        lower = np.where(np.isnan(lower), -np.inf, lower)
        upper = np.where(np.isnan(upper), np.inf, upper)
        self.findings.note((lower == -np.inf) & (upper == np.inf), "left out for having no bounds")
        return lower, upper

    def _apply_flag(self, keyword: str, term: Term, cells: Cells) -> None:
        name, column = term.column, self.table[term.column]
        if keyword == "qualifier":
            kinds = flags.read_qualifiers(name, column, self.findings)
            cells.kind[kinds == Kind.ABSENT] = Kind.ABSENT
            for side in (Kind.BELOW, Kind.ABOVE):
                self._mark(cells, side, kinds == side, f"{name} says so")
            return
        if keyword == "cens":
            flag = flags.read_cens(name, column, self.findings)
            sides = [(Kind.BELOW, -1, f"{name} is -1"), (Kind.ABOVE, 1, f"{name} is 1")]
        else:
            flag, no = self._condition(term, keyword)
            side = Kind.ABOVE if keyword.startswith("right") else Kind.BELOW
            code, said = (1, "true") if keyword in ("left", "right") else (0, no)
            sides = [(side, code, f"{term.text} is {said}")]
            if code == 1 and (flag == 1).any() and not (flag == 0).any():
                # Many labs mark only the censored rows.
                unmarked = np.isnan(flag) & cells.are(Kind.MEASURED)
                self.findings.note(unmarked, f"not read as censored, since {name} is blank")
                flag = np.where(unmarked, 0, flag)

        for side, code, reason in sides:
            denied = cells.are(side) & (flag != code) & ~np.isnan(flag)
            self._contradiction(cells, denied, term.text)
            self._mark(cells, side, flag == code, reason)
        unknown = np.isnan(flag) & cells.are(Kind.MEASURED)
        if self.drop_blanks:
            cells.kind[unknown] = Kind.BLANK
        else:
            remedy = 'Fill it in, or pass missing="drop" to leave such rows out.'
            if len(np.unique(flag[~np.isnan(flag)])) < 2:  # dropping would lose one whole side
                remedy = "Fill it in, with 0 where the blank means no."
            self.findings.refuse(unknown, f"{name} is blank beside a value", remedy, cells.source)

    def _condition(self, term: Term, keyword: str) -> tuple[Floats, str]:
        """The term as 1, 0 or NaN a row, and what its 0 looked like."""
        name, column, no = term.column, self.table[term.column], "false"
        if term.relation:
            flag = self._compare(term, column)
        elif keyword.endswith("status") and not term.negated:
            flag, no = flags.read_status(name, column, self.findings)
        else:
            is_left = keyword == "left" and not term.negated
            flag = flags.read_flag(name, column, self.findings, is_left)
        return 1 - flag if term.negated else flag, no

    def _compare(self, term: Term, column: pd.Series) -> Floats:
        if term.relation in _ORDERINGS:
            if isinstance(term.operand, str):
                raise DataError(f"In {term.text}, {term.relation} needs a number. Use == for text.")
            numbers = read_numbers(term.column, column, self.findings).number
            holds = _ORDERINGS[term.relation](numbers, term.operand)
            return np.where(np.isnan(numbers), np.nan, holds)
        places, cells = distinct(term.column, column.to_numpy())
        words, wanted = [flags.word(cell) for cell in cells], flags.word(term.operand)
        if wanted in ("true", "false"):
            wanted = str(flags.YES_NO[wanted])
            words = [str(flags.YES_NO.get(each, each)) for each in words]
        holds = np.array([(each == wanted) == (term.relation == "==") for each in words], float)
        if not isinstance(term.operand, str) or wanted in ("0", "1"):
            holds[[each in BLANKS for each in words]] = np.nan  # but blank text is just other text
        return holds[places]

    def _mark(self, cells: Cells, side: Kind, rows: Mask, reason: str) -> None:
        rows = rows & ~cells.are(Kind.ABSENT)
        self._contradiction(cells, rows & cells.censored & ~cells.are(side), f"a flag ({reason})")
        cells.kind[rows] = side
        self.findings.note(rows, f"read as {side.name.lower()} the limit because {reason}")

    def _contradiction(self, cells: Cells, rows: Mask, flag: str) -> None:
        remedy = "Correct the value or the flag, and check which way round the flag is meant."
        self.findings.refuse(rows, f"{cells.name} contradicts {flag}", remedy, cells.source)

    def _settle_blanks(self, cells: Cells, flagged: bool) -> None:
        """Decide whether blanks are non-detects or missing, and refuse where it could be either."""
        blank, name = cells.are(Kind.BLANK), cells.name
        drop = 'If they are missing, pass missing="drop" (--missing drop).'
        if self.limits is not None and not flagged:
            below = blank & ~np.isnan(self.limits) if self.drop_blanks else blank
            self.findings.refuse(
                lone_captions(self.table, below),
                f"{name} is blank beside what looks like a subheading or footer",
                f"Delete such rows, or write ND in {name} if they are non-detects.",
            )
            cells.kind[below] = Kind.BELOW
            self.findings.note(below, f"read as below the limit because {name} is blank")
        elif self.drop_blanks:
            return
        elif self.limits is not None:
            what = f"{name} is blank, with a limit but not flagged,"
            remedy = f"If they are non-detects, flag them. {drop}"
            self.findings.refuse(blank & ~np.isnan(self.limits), what, remedy)
        elif not flagged and not cells.censored.any():
            remedy = f"If they are non-detects, write censored({quote_name(name)}, limit=...)."
            self.findings.refuse(blank, f"{name} is blank", f"{remedy} {drop}")

    def _apply_limits(self, cells: Cells, written: Mask, limits: Floats, limit: str) -> None:
        below, number = cells.are(Kind.BELOW), cells.number
        # A flagged zero or half-limit is a stand-in for the value, not a limit of its own.
        stand_in = below & ~written & (limits > 0) & ((number == 0) | (number == limits / 2))
        self.findings.note(stand_in, f"given the limit {limit} in place of 0 or half of it")
        cells.number = np.where(stand_in, np.nan, number)
        own = below & ((cells.number < limits) | (cells.number > limits))
        self.findings.note(own, f"kept below the number in {cells.name}, not the limit {limit}")
        cells.fill_limits(limits)
        under = cells.are(Kind.MEASURED) & (number < limits)
        self.findings.note(under, f"kept as measured although under the limit {limit}")
