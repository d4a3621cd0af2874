"""A flag or a status, such as `nd` or `vital == "Dead"`, as 1, 0 or NaN a row."""

from typing import Any

import numpy as np
import pandas as pd

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import DataError
from jagsflow.data import syntax
from jagsflow.data.columns import Distinct
from jagsflow.data.findings import Findings
from jagsflow.data.notation import flags
from jagsflow.data.notation.cells import read_numbers
from jagsflow.data.notation.numerals import BLANKS
from jagsflow.data.notation.results import Kind
from jagsflow.data.syntax import Node

# For each keyword: the side that it censors, and whether it does so where it is true.
SENSES = {
    "left": (Kind.BELOW, True),
    "right": (Kind.ABOVE, True),
    "detected": (Kind.BELOW, False),
    "left_status": (Kind.BELOW, False),
    "right_status": (Kind.ABOVE, False),
}


def read_condition(keyword: str, term: Node, table: pd.DataFrame, findings: Findings) -> Floats:
    """1 where the condition holds, 0 where it does not, and NaN where that is unknown."""
    (side, censors), is_status = SENSES[keyword], keyword.endswith("status")
    try:
        with np.errstate(all="ignore"):
            call = _Condition(findings, is_status).call
            found = syntax.evaluate(term, lambda node: table[node.column], call)
        column = pd.Series(found, table.index, name=term.column or term.text)
    except DataError:
        raise
    except (TypeError, ValueError, ArithmeticError, RecursionError):
        raise DataError(
            f"Cannot use {term.text} as a flag. Compare a column with a number, or by == "
            "with text in quotes."
        ) from None
    if is_status:
        return flags.read_status(column, findings, side)
    return flags.read_flag(column, findings, side, censors)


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
            return flags.read_flag(value, self.findings)
        return np.sign(np.abs(value * 1.0))

    def _numbers(self, value: Any) -> Any:
        if not isinstance(value, pd.Series):
            return value * 1.0
        if value.dtype.kind not in "iuf":
            words = map(flags.word, Distinct.of(str(value.name), value).cells)
            if all(each in flags.YES_NO or each in BLANKS for each in words):
                return self._truth(value)
        return read_numbers(value, self.findings).number

    def _equal(self, column: Any, operand: Any) -> Floats:
        is_code = isinstance(column, pd.Series) and not np.ndim(operand)
        if not is_code or (column.dtype.kind == "f" and isinstance(operand, float) and operand):
            left, right = self._numbers(column), self._numbers(operand)
            return np.where(np.isnan(left + right), np.nan, np.isclose(left, right, 1e-14, 0))
        cells = Distinct.of(str(column.name), column)
        words, wanted = [flags.word(cell) for cell in cells.cells], flags.word(operand)
        if wanted in ("true", "false") or (wanted in ("0", "1") and wanted not in words):
            wanted = str(flags.YES_NO[wanted])
            words = [str(flags.YES_NO.get(each, each)) for each in words]
        holds = np.array([each == wanted for each in words], float)
        if self._blank_is_unknown(operand, wanted, set(words) - BLANKS):
            holds[[each in flags.UNKNOWN and each != wanted for each in words]] = np.nan
        return holds[cells.places]

    def _blank_is_unknown(self, operand: Any, wanted: str, words: set[str]) -> bool:
        """Among a lab's marks a blank is one more mark, but among answers it is no answer."""
        if not isinstance(operand, str) or wanted in ("0", "1"):
            return True
        if self.is_status:
            return wanted[:1].isalnum()
        is_answer = flags.EVENT.match(wanted) or flags.NO_EVENT.match(wanted)
        is_pair = words & {"detected", "detect"} or words <= flags.YES_NO.keys()
        return len(words) > 1 and bool(is_answer or is_pair)
