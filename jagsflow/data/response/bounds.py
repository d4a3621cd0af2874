"""From the columns that a response names to two bounds a row."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from jagsflow.core.arrays import Floats, Mask
from jagsflow.core.errors import Note
from jagsflow.data.columns import Distinct
from jagsflow.data.evidence.weights import Results
from jagsflow.data.findings import Findings
from jagsflow.data.notation.cells import OR_EQUAL, Cells, Limit, read_cells, read_numbers
from jagsflow.data.notation.flags import SENSES, read_condition, read_qualifiers
from jagsflow.data.notation.names import names_time
from jagsflow.data.notation.results import CENSORED, LOW, Kind
from jagsflow.data.response.dilutions import mic_bounds, respelled
from jagsflow.data.response.spelling import FLAGS, LIMITS, Spelling
from jagsflow.data.syntax import Node, quote_name

_DROP = 'If they are missing, pass missing="drop" (--missing drop).'


@dataclass
class BoundsReader:
    """Reads one response, leaving beside the bounds what later checks need.

    `closed` marks the rows whose lower bound, and whose upper bound, is itself a possible value.
    `limit` is the limit that its non-detects share, if it has only one.
    `results` is what the guards look at, which bounds given as such need not be.
    """

    spelling: Spelling
    table: pd.DataFrame
    findings: Findings
    drop_blanks: bool
    units: tuple[Distinct, ...] = ()
    closed: tuple[Mask, Mask] = field(init=False)
    limit: Limit | None = None
    results: Results | None = None

    def read(self) -> tuple[Floats, Floats]:
        """Each row's lower and upper bound, both infinite where the row is unusable."""
        terms = self.spelling.terms
        if "lower" in terms:
            low = self._numbers(terms["lower"], Kind.ABOVE)
            return self._interval(low, self._numbers(terms["upper"], Kind.BELOW))
        name = terms["value"].column
        column = self.table[name]
        if isinstance(column.dtype, pd.IntervalDtype) and len(terms) == 1:
            ends = pd.IntervalIndex(column)
            low = read_cells(pd.Series(ends.left, name=name), self.findings)
            high = read_cells(pd.Series(ends.right, name=name), self.findings)
            low.closed[:], high.closed[:] = ends.closed_left, ends.closed_right
            return self._interval(low, high, exact_ends=False)

        function, step = self.spelling.function, self.spelling.step
        cells = read_cells(respelled(function, column) if step else column, self.findings)
        self.units += cells.units
        is_time = function == "Surv"
        if is_time:
            cells.refuse_unreadable("Give each time as a number.")
        written, ranged = cells.censored, cells.are(Kind.BETWEEN)
        given = {key: self._limit(terms[key]) for key in LIMITS if key in terms}
        for keyword in terms:
            if keyword == "qualifier":
                self._apply_qualifiers(terms[keyword].column, cells, given)
            elif keyword in SENSES or keyword == "cens":
                self._apply_flag(keyword, terms[keyword], cells, bool(given))
        cells.refuse_unreadable()
        # A sign can exclude its own number, which a yes or no and a limit= cannot.
        is_signed = (written | ("qualifier" in terms)) & cells.low & np.isfinite(cells.number)
        self.limit = next(iter(given.values()), None)
        self._settle_blanks(cells)
        if self.limit:
            self._apply_limits(cells, given, ~written)
        self._note_absent(cells.are(Kind.ABSENT))
        lower, upper = cells.bounds()
        kinds = np.where(cells.low | cells.are(Kind.BETWEEN), Kind.BELOW, cells.kind)
        kinds = np.where(self.findings.refused, Kind.ABSENT, kinds).astype(np.int8)
        numbers = np.where(kinds == Kind.ABSENT, np.nan, cells.number)
        flagged, is_time = cells.censored & ~written, is_time or names_time(name)
        self.results = Results(name, numbers, kinds, flagged, self.limit, is_time)
        self.closed = cells.closed | cells.are(Kind.BETWEEN), cells.closed | ranged
        if function == "mic":
            self.closed = np.zeros_like(ranged), np.ones_like(ranged)
            return mic_bounds(cells, step, is_signed & ~cells.closed)
        if step:
            self.closed = np.ones_like(ranged), cells.closed
            upper = np.where(lower == upper, upper * step, upper)
        return lower, upper

    def _numbers(self, term: Node, *also: Kind) -> Cells:
        cells = read_numbers(self.table[term.column], self.findings, *also)
        self.units += cells.units
        return cells

    def _limit(self, term: Node) -> Limit:
        if term.column:
            return Limit(self._numbers(term, Kind.BELOW, Kind.ABOVE).number, term.column)
        return Limit(np.full(len(self.table), term.constant), term.text)

    def _interval(self, low: Cells, high: Cells, exact_ends: bool = True) -> tuple[Floats, Floats]:
        first, last = (end.closed | (exact_ends & ~end.censored) for end in (low, high))
        self.closed = first, last
        lower = np.where(np.isnan(low.number), -np.inf, low.number)
        upper = np.where(np.isnan(high.number), np.inf, high.number)
        self.findings.note((lower == -np.inf) & (upper == np.inf), "left out for having no bounds")
        return lower, upper

    def _apply_qualifiers(self, name: str, cells: Cells, given: dict[str, Limit]) -> None:
        codes = Distinct.of(name, self.table[name])
        two = [given[key].values for key in ("lod", "loq") if key in given]
        kinds = read_qualifiers(codes, self.findings, bool(two))
        if two:
            is_d = codes.each(lambda code: code == "D")
            rows = is_d & (cells.number > 1.5 * np.fmax(two[0], two[-1]))
            what = f"is well above its limits, though {name} is D, for under the LOD,"
            cells.refuse(rows, what, "If D means diluted, write J in its place.")
        # The USGS's M, with no value: the analyte is there, but too little to quantify.
        trace = codes.each(lambda code: code == "M") & cells.are(Kind.BLANK)
        kinds[trace] = Kind.TRACE if given else Kind.BLANK
        if not given:
            what = f"left out because {name} is M, present but not quantified, with no limit"
            self.findings.caution(trace, what, "That biases the fit upward. Give limit=.")
        cells.closed = cells.closed | codes.each(lambda code: bool(OR_EQUAL.search(str(code))))
        cells.kind[kinds == Kind.ABSENT.value] = Kind.ABSENT
        for kind in sorted(CENSORED - {Kind.BETWEEN}):
            self._mark(cells, kind, kinds == kind.value, f"{name} says so")

    def _apply_flag(self, keyword: str, term: Node, cells: Cells, has_limit: bool) -> None:
        name = term.column or term.text
        flag = read_condition(keyword, term, self.table, self.findings)
        if keyword == "cens":
            sides = [(Kind.BELOW, -1, f"{name} is -1"), (Kind.ABOVE, 1, f"{name} is 1")]
        else:
            side, censors = SENSES[keyword]
            said = "says so" if term.column and "status" in keyword else f"is {censors}".lower()
            sides = [(side, int(censors), f"{name} {said}")]
            if censors and (flag == 1).any() and not (flag == 0).any():
                # Many labs mark only the censored rows.
                unmarked = np.isnan(flag) & cells.are(Kind.MEASURED)
                self.findings.note(unmarked, f"not read as censored, since {name} is blank")
                flag = np.where(unmarked, 0, flag)
            picks_value = term.function == "==" and term.arguments[0].column == cells.name
            if keyword == "left" and picks_value and has_limit:  # as with -88, it is only a code
                is_code = (flag == 1) & cells.are(Kind.MEASURED)
                cells.number = np.where(is_code, np.nan, cells.number)

        for side, code, reason in sides:
            on_side = cells.low if side is Kind.BELOW else cells.are(side)
            self._contradiction(cells, on_side & (flag != code) & ~np.isnan(flag), name)
            self._mark(cells, side, flag == code, reason)
        unknown = np.isnan(flag) & cells.are(Kind.MEASURED)
        if self.drop_blanks:
            cells.kind[unknown] = Kind.BLANK
        elif unknown.any():
            remedy = 'Fill it in, or pass missing="drop" (--missing drop) to leave such rows out.'
            if len(np.unique(flag[~np.isnan(flag)])) < 2:  # dropping would lose one whole side
                remedy = "Fill it in, with the code for no where the blank means no."
            blank = ", ".join(dict.fromkeys(term.columns))
            beside = "a time, which has no status," if "status" in keyword else "a value"
            self.findings.refuse(unknown, f"{blank} is blank beside {beside}", remedy, cells.source)

    def _mark(self, cells: Cells, kind: Kind, rows: Mask, reason: str) -> None:
        if not rows.any():
            return
        rows = rows & ~cells.are(Kind.ABSENT)
        same = cells.low if kind in LOW else cells.are(kind)
        self._contradiction(cells, rows & cells.censored & ~same, f"a flag ({reason})")
        what = f"read as {'below' if kind in LOW else 'above'} the limit"
        if self.spelling.function == "Surv":
            rows &= ~cells.are(Kind.BLANK)
            what = f"censored, with the event {'before' if kind in LOW else 'after'} the time,"
        elif (garbled := rows & cells.are(Kind.UNREADABLE) & np.isnan(cells.number)).any():
            # A flag explains a mere word or sign, but not a number that cannot be read.
            rows[garbled] = [not re.search(r"\d", str(cell)) for cell in cells.source[garbled]]
        cells.kind[rows & ~(same & (cells.kind > kind.value))] = kind
        self.findings.note(rows, f"{what} because {reason}")

    def _contradiction(self, cells: Cells, rows: Mask, flag: str) -> None:
        remedy = "Correct the value or the flag, and check which way round the flag is meant."
        cells.refuse(rows, f"contradicts {flag}", remedy)

    def _settle_blanks(self, cells: Cells) -> None:
        """Mark those that are non-detects, note the rest, and refuse where it could be either."""
        blank, name, findings = cells.are(Kind.BLANK), cells.name, cells.findings
        spelling, limit, drop = self.spelling, self.limit, self.drop_blanks
        if not blank.any():
            return None
        if spelling.function == "Surv":
            return findings.note(blank, f"left out because {name} or its status is blank")
        flagged = bool(spelling.terms.keys() & FLAGS)
        if limit and not flagged:
            below = cells.blanks_as_non_detects(limit.values, drop)
            what = f"{name} is blank beside what looks like a subheading or footer"
            remedy = f"Delete such rows, or write ND in {name} if they are non-detects."
            findings.refuse(_lone_captions(self.table, below), what, remedy)
            blank &= ~below
        elif limit and not drop:
            what = f"{name} is blank, with a limit but not flagged,"
            remedy = f"If they are non-detects, flag them. {_DROP}"
            findings.refuse(blank & ~np.isnan(limit.values), what, remedy)
        elif not flagged and not drop:
            # Blanks are missing if the column has another way to write a non-detect. One cell
            # does not show that it has.
            written, blanks = int(cells.low.sum()), int(blank.sum())
            call = f"{spelling.function or 'censored'}({quote_name(name)}, limit=...)"
            remedy = f"If they are non-detects, write {call}. {_DROP}"
            if written < min(2, blanks):
                findings.refuse(blank, f"{name} is blank", remedy)
            elif written <= blanks:
                return findings.caution(blank, f"left out because {name} is blank", remedy)
        return findings.note(blank, f"left out because {name} or its flag is blank")

    def _apply_limits(self, cells: Cells, given: dict[str, Limit], flagged: Mask) -> None:
        limit = next(iter(given.values()))
        under = cells.are(Kind.MEASURED) & (cells.number < limit.values)
        if self.spelling.function == "mic":  # what stops growth in the first well may be far less
            under |= cells.are(Kind.MEASURED) & (cells.number == limit.values)
        if self.spelling.step:
            self.findings.note(under, f"read as below {limit.text}, the first dilution")
            cells.kind[under], cells.number = Kind.BELOW, np.where(under, np.nan, cells.number)
            self.limit = None
        elif (cells.are(Kind.ABOVE) & np.isnan(cells.number)).any():
            self.limit = None  # it is an upper limit
        else:
            self.findings.note(under, f"kept as measured although under the limit {limit.text}")
        if "limit" in given:
            cells.apply_limit(limit, flagged)
        else:
            cells.apply_two_limits(given.get("lod"), given.get("loq"), flagged)

    def _note_absent(self, absent: Mask) -> None:
        """Give the reasons that `read_wqp` leaves in the column `excluded`, where there are any."""
        if absent.any() and "excluded" in self.table and self.table["excluded"].dtype.kind == "O":
            _, places, reasons = Distinct.of("excluded", self.table["excluded"])
            for place, reason in enumerate(reasons[:-1]):
                level = type(reason) if isinstance(reason, Note) else Note
                self.findings.note(absent & (places == place), f"left out: {reason}", level)
            absent = absent & (places < 0)
        self.findings.note(absent, "left out as rejected or not reported")


def _lone_captions(table: pd.DataFrame, blank: Mask) -> Mask:
    """The `blank` rows that hold one text, unlike its column's labels: `Well A` among S1, S2."""
    if not blank.any():
        return blank
    filled = table.notna().to_numpy(copy=True)
    filled[:, table.columns.isin([f"{name} unit" for name in table.columns])] = False
    lone, found = blank & (filled.sum(axis=1) == 1), np.zeros(len(table), dtype=bool)
    for place in np.flatnonzero(filled[lone].any(axis=0)):
        labels, rows = table.iloc[:, place], lone & filled[:, place]
        if labels.dtype.kind == "O" and not blank.all():
            shapes = labels.astype(object).map(_shape)
            usual = {*shapes[~blank & filled[:, place]], "code"}
            # A label that comes again is a group of samples, none of them detected.
            found |= rows & ~(shapes.isin(usual) | labels.duplicated(keep=False)).to_numpy()
    return found


def _shape(label: object) -> str:
    text = str(label).strip()
    if re.search(r"\d", text):
        return "numbered phrase" if " " in text else "code"
    return "phrase" if " " in text or text.endswith(":") else "word"
