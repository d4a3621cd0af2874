"""What says which rows are censored: flags, Stan's codes, qualifiers, a status or a condition."""

import re
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import DataError, listing
from jagsflow.data import syntax
from jagsflow.data.columns import Distinct
from jagsflow.data.findings import Findings
from jagsflow.data.notation.cells import SAS_ZERO, read_numbers
from jagsflow.data.notation.numerals import BLANKS, tidy
from jagsflow.data.notation.results import KNOWN_CODES, LOW, USGS_REMARK, Kind, read_codes
from jagsflow.data.syntax import Node, quote_name

_YES = ["1", "true", "t", "yes", "y", "wahr", "ja", "vrai", "oui", "x", "✓", "✔"]
_NO = ["0", "false", "f", "no", "n", "falsch", "nein", "faux", "non"]
YES_NO = dict.fromkeys(_YES, 1) | dict.fromkeys(_NO, 0)
CENS = {"-1": -1, "left": -1, "0": 0, "none": 0, "1": 1, "right": 1}

# The one vocabulary of statuses. Some registries number their words, as in 1:DECEASED.
_DEAD = r"dead|died|death|deceased|verstorben|tot|d[ée]c[ée]d[ée]e?|décès|fallecid[oa]|muert[oa]"
_ALIVE = r"alive|living$|lebend|lebt|vivante?|viv[oa]"
_CENSORED = r"(?:right.)?censored|zensiert|censur(?:ée?|ad[oa]|at[oa])|suspen(?:ded|sions?)$"
_NUMBERED = r"(?:\d ?[:=-] ?)?(?:{})(?!\w)"
EVENT = re.compile(
    _NUMBERED.format(
        rf"{_DEAD}|event|fail(?:ed|ure)?|relapsed?|recur(?:red|rence)|progress(?:ed|ion)|ausfall"
    )
)
_NO_EVENT = r"survived|no (?:event|failure|relapse)|(?:still )?running|lost to follow.?up"
NO_EVENT = re.compile(_NUMBERED.format(f"{_ALIVE}|{_CENSORED}|{_NO_EVENT}"))
CENSORED = re.compile(_NUMBERED.format(_CENSORED))
# Failed or Running alone could be about anything.
SURE_STATUS = re.compile(_NUMBERED.format(f"{_DEAD}|{_ALIVE}"))
UNKNOWN = BLANKS | {"unknown", "not known", "missing", "?"}
_UNCENSORED = {"uncensored", "not censored", "observed", "measured", "quantified", "exact"}
_IS_ABSENT = {"negative": True, "absent": True, "positive": False, "present": False}

# Remarks on a detected value, by the EPA's Contract Laboratory Program and the USGS. They count
# only in a column of qualifiers: inside a cell, B12 is a name and 5 d is five days.
_REMARK = re.compile(
    rf"(?i:(?<![^;,/|() ])(?:j?[bdenp]|[bdenp]j|[achmsv*])(?![^;,/|() ]))|{USGS_REMARK.pattern}"
)
# As ICES and OSPAR use them, beside a limit of detection and one of quantitation.
TWO_LIMIT_CODES = {"D": Kind.BELOW, "Q": Kind.UNQUANTIFIED}
# For each keyword: the side that it censors, and whether it does so where it is true.
SENSES = {
    "left": (Kind.BELOW, True),
    "right": (Kind.ABOVE, True),
    "detected": (Kind.BELOW, False),
    "left_status": (Kind.BELOW, False),
    "right_status": (Kind.ABOVE, False),
}
# The codes of each kind of flag, and the remedy for any other code.
_PLAIN = YES_NO, "Use TRUE/FALSE, yes/no or 1/0, or name the mark, as in {}."
_STAN = CENS, "Use -1 (left), 0 (exact) or 1 (right). For intervals, use interval(lower, upper)."
_STATUS = YES_NO | {"2": 2}, "Use 0/1, FALSE/TRUE, 1/2 or Alive/Dead, or name the event, as in {}."
_BY_KEYWORD = {"cens": _STAN, "left_status": _STATUS, "right_status": _STATUS}


def word(cell: object) -> str:
    """One spelling for 1, 1.0, True and "1.0", and for "Yes" and " yes"."""
    if isinstance(cell, Real | np.bool_):
        return "0" if abs(float(cell)) < 2 * SAS_ZERO else f"{float(cell):.15g}"
    text = tidy(str(cell)).lower()
    return text.removesuffix(".0").removesuffix(",0")


def says_censored(text: str, side: Kind) -> bool | None:
    """What a flag's word says of one side, BELOW or ABOVE, if it needs no name to say it."""
    if text == "censored" or text in _UNCENSORED:
        return text == "censored"
    if side is Kind.ABOVE and (EVENT.fullmatch(text) or NO_EVENT.fullmatch(text)):
        return not EVENT.fullmatch(text)
    if side is Kind.BELOW and text in _IS_ABSENT:
        return _IS_ABSENT[text]
    kind = read_codes(text)
    if kind is Kind.MEASURED:
        return False
    return True if (kind in LOW if side is Kind.BELOW else kind is side) else None


def read_flag(column: pd.Series, findings: Findings, keyword: str = "") -> Floats:
    """Each row's code, and NaN for a blank: Stan's under `cens`, or else 1 for yes and 0 for no.

    Under a keyword that has a sense, words such as Alive and Not detected are read too.
    """
    side, censors = SENSES.get(keyword, (None, True))
    codes, remedy = _BY_KEYWORD.get(keyword, _PLAIN)

    def code(text: str) -> float | None:
        if side and text not in codes and (said := says_censored(text, side)) is not None:
            return said == censors
        return codes.get(text, np.nan if text in UNKNOWN else None)

    name, places, cells = Distinct.of(str(column.name), column)
    found = [code(word(cell)) for cell in cells]
    if odd := [cell for cell, each in zip(cells, found, strict=True) if each is None]:
        events = [cell for cell in cells if EVENT.match(word(cell))]
        example = is_among(name, [*events, *odd][:1])
        rows = np.array([each is None for each in found])[places]
        findings.refuse(rows, f"{name} has an unknown flag", remedy.format(example), column)
    flag = np.array(found, dtype=float)[places]
    if not (flag == 2).any():
        return flag
    # R also has a status of 1 and 2. With 0 as well no row's meaning is known, so all are refused.
    mixed = ~np.isnan(flag) & (flag == 0).any()
    findings.refuse(mixed, f"{name} mixes the codes 0, 1 and 2", remedy.format(is_among(name, [2])))
    return flag - 1


def is_among(name: str, cells: list[object]) -> str:
    """The comparison that picks out some cells, as a formula needs it."""

    def spelt(cell: object) -> str:
        mark = "'" if '"' in str(cell) else '"'
        return f"{mark}{tidy(cell)}{mark}" if isinstance(cell, str) else word(cell)

    listed = ", ".join(map(spelt, cells))
    return quote_name(name) + (f" %in% c({listed})" if cells[1:] else f" == {listed}")


@lru_cache(maxsize=4096)
def qualifier_kind(text: str) -> Kind:
    """What one cell of a column of qualifiers says."""
    kind = read_codes(text)
    return read_codes(_REMARK.sub("J", tidy(text))) if kind is Kind.UNREADABLE else kind


def read_qualifiers(column: Distinct, findings: Findings, two_limits: bool) -> NDArray[np.int8]:
    """Each row's `Kind` according to its lab qualifiers."""
    name, texts = column.name, column._replace(cells=[tidy(str(cell)) for cell in column.cells])
    own = TWO_LIMIT_CODES if two_limits else {}
    kinds = texts.each(lambda text: own.get(text) or qualifier_kind(text), np.int8)
    remarked = texts.each(lambda text: bool(_REMARK.search(text))) & (kinds == Kind.MEASURED.value)
    codes = listing(texts.take(remarked).present())
    findings.note(remarked, f"read as measured although {name} has a lab's remark, among {codes}")
    if {"u", "j", "uj"} & set(texts.cells):  # a lab that writes every code in lower case
        rows = texts.each(lambda text: bool(USGS_REMARK.search(text)))
        what = f"{name} has a lower-case k or r, which the USGS puts on measured values,"
        remedy = "Write K if it means below the limit, R if rejected, or J if measured."
        findings.refuse(rows, what, remedy, texts.each(str, object))
    remedy = f"Replace it with the one that has its meaning: {KNOWN_CODES}."
    if "Q" in texts.cells and not two_limits:
        remedy += " If D and Q mean under the LOD and the LOQ, give lod= and loq=."
    what = f"{name} has an unknown or contradictory qualifier"
    findings.refuse(kinds == Kind.UNREADABLE.value, what, remedy, texts.each(str, object))
    return kinds


def read_condition(keyword: str, term: Node, table: pd.DataFrame, findings: Findings) -> Floats:
    """1 where the condition holds, 0 where it does not, and NaN where that is unknown."""
    try:
        with np.errstate(all="ignore"):
            call = _Condition(findings, keyword.endswith("status")).call
            found = syntax.evaluate(term, lambda name: table[name], call)
        column = pd.Series(found, table.index, name=term.column or term.text)
    except DataError:
        raise
    except (TypeError, ValueError, ArithmeticError, RecursionError):
        raise DataError(
            f"Cannot use {term.text} as a flag. Compare a column with a number, or by == "
            "with text in quotes."
        ) from None
    return read_flag(column, findings, keyword)


class _Condition:
    """Evaluates with R's logic of missing values, on columns as labs write them."""

    def __init__(self, findings: Findings, is_status: bool) -> None:
        self.findings, self.is_status = findings, is_status

    def call(self, node: Node, /, *given: Any) -> Any:
        match node.function:
            case "c":
                return given
            case "%in%":
                choices = given[1] if isinstance(given[1], tuple) else given[1:]
                return np.max([self._equal(given[0], each) for each in choices], axis=0)
            case "==" | "!=":
                equal = self._equal(*sorted(given, key=lambda x: not isinstance(x, pd.Series)))
                return equal if node.function == "==" else 1 - equal
            case "!":
                return 1 - self._truth(given[0])
            case "&" | "|":
                left, right = map(self._truth, given)
                settles = node.function == "|"
                return np.where((left == settles) | (right == settles), settles, left * right)
        numbers = [self._numbers(each) for each in given]
        if node.function in syntax.ARITHMETIC:
            return syntax.ARITHMETIC[node.function](*numbers)
        holds = syntax.COMPARISONS[node.function](*numbers)
        return np.where(np.isnan(numbers[0] + numbers[1]), np.nan, holds)

    def _truth(self, value: Any) -> Any:
        if isinstance(value, pd.Series):
            return read_flag(value, self.findings)
        return np.sign(np.abs(value * 1.0))

    def _numbers(self, value: Any) -> Any:
        if not isinstance(value, pd.Series):
            return value * 1.0
        if value.dtype.kind not in "iuf":
            words = map(word, Distinct.of(str(value.name), value).cells)
            if all(each in YES_NO or each in BLANKS for each in words):
                return self._truth(value)
        return read_numbers(value, self.findings).number

    def _equal(self, column: Any, operand: Any) -> Floats:
        is_code = isinstance(column, pd.Series) and not np.ndim(operand)
        if not is_code or (column.dtype.kind == "f" and isinstance(operand, float) and operand):
            left, right = self._numbers(column), self._numbers(operand)
            return np.where(np.isnan(left + right), np.nan, np.isclose(left, right, 1e-14, 0))
        cells = Distinct.of(str(column.name), column)
        words, wanted = [word(cell) for cell in cells.cells], word(operand)
        if wanted in ("true", "false") or (wanted in ("0", "1") and wanted not in words):
            wanted = str(YES_NO[wanted])
            words = [str(YES_NO.get(each, each)) for each in words]
        holds = np.array([each == wanted for each in words], float)
        if self._blank_is_unknown(operand, wanted, set(words) - BLANKS):
            holds[[each in UNKNOWN and each != wanted for each in words]] = np.nan
        return holds[cells.places]

    def _blank_is_unknown(self, operand: Any, wanted: str, words: set[str]) -> bool:
        """Among a lab's marks a blank is one more mark, but among answers it is no answer."""
        if not isinstance(operand, str) or wanted in ("0", "1"):
            return True
        if self.is_status:
            return wanted[:1].isalnum()
        is_answer = EVENT.match(wanted) or NO_EVENT.match(wanted)
        is_pair = words & {"detected", "detect"} or words <= YES_NO.keys()
        return len(words) > 1 and bool(is_answer or is_pair)
