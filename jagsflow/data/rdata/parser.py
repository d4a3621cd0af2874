"""R dump and BUGS list text as plain values. It is parsed, never evaluated."""

import math
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

import numpy as np
from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import DataError, warn

type Dialect = Literal["r", "bugs"]

MAX_DEPTH = 20
MAX_GENERATED = 10_000_000

_CONSTANTS = {"TRUE": 1.0, "T": 1.0, "FALSE": 0.0, "F": 0.0, "Inf": math.inf, "NULL": None}
_CONSTANTS |= dict.fromkeys(["NA", "NaN", "NA_real_", "NA_integer_", "NA_character_"], math.nan)
_CASTS: dict[str, Callable[[Floats], Floats]] = {
    "as.integer": np.trunc,
    "as.numeric": np.positive,
    "as.double": np.positive,
    "as.logical": lambda values: np.abs(np.sign(values)),
}
_REMEDY = "R code is never run: write the values out in R with dump() or saveRDS()."


class Allowance:
    """Counts the values that ranges generate, so that a tiny file cannot fill the memory."""

    def __init__(self) -> None:
        self._left: float = MAX_GENERATED

    def spend(self, size: float) -> int:
        """The size as a whole number, or DataError if too little is left for it."""
        if not 0 <= size <= self._left:
            raise DataError(
                f"its ranges and lengths must expand to between 0 and {MAX_GENERATED:,} values. "
                "Check them for a typing mistake."
            )
        self._left -= size
        return int(size)


def parse(text: str, dialect: Dialect | None = None) -> Any:
    """Dicts, lists, arrays, floats and strings. BUGS fills arrays by row, and R by column.

    With no dialect, assignments are R, and a bare `list(...)` is BUGS unless dput() wrote it.
    """
    code = re.sub("#.*", "", text)
    # BUGS can read neither 3L nor 2:3.
    is_r = re.search(r"\dL\b|\d:\d|as\.integer\(|\.Names|\.Dimnames", code)
    reader = _RReader(dialect or (None if re.match(r"\s*\w+\s*\(", code) else "r"), bool(is_r))
    parser = Lark.open("grammar.lark", rel_to=__file__, parser="lalr", transformer=reader)
    try:
        return parser.parse(text)
    except UnexpectedInput as error:
        found = text[error.pos_in_stream or 0 :][:30].partition("\n")[0].strip()
        raise DataError(
            f"line {error.line}, at {found!r}, is not R dump or BUGS list text. "
            f"Check its brackets and commas. {_REMEDY}"
        ) from None


@v_args(inline=True)
class _RReader(Transformer):
    """Makes the value of each rule in grammar.lark as soon as it is parsed."""

    def __init__(self, dialect: Dialect | None, looks_like_r: bool) -> None:
        super().__init__()
        self._dialect, self._looks_like_r, self._allowance = dialect, looks_like_r, Allowance()

    def number(self, token: Token) -> float:
        digits = token.removesuffix("L")
        try:
            return float.fromhex(digits) if "x" in digits.lower() else float(digits)
        except OverflowError:
            raise DataError(f"{token} on line {token.line} is too large. Write Inf.") from None

    def string(self, token: Token) -> str:
        return token[1:-1]

    def constant(self, token: Token) -> float | None:
        if token not in _CONSTANTS:
            raise DataError(f"line {token.line} refers to {token}, which is not data. {_REMEDY}")
        return _CONSTANTS[token]

    def range(self, first: float, last: float) -> Floats:
        size = self._allowance.spend(abs(last - first) + 1 + 1e-10)  # R's own fuzz
        return first + math.copysign(1, last - first) * np.arange(size)

    def argument(self, name: Token | None, value: Any) -> tuple[str, Any]:
        return (name or "").strip("\"'`"), value

    def assignments(self, *pairs: tuple[str, Any]) -> dict[str, Any]:
        return dict(pairs)

    def call(self, function: Token, *arguments: tuple[str, Any]) -> Any:
        names, values = [name for name, _ in arguments], [value for _, value in arguments]
        match str(function), values:
            case "list", _ if all(names):
                if repeated := [name for name, uses in Counter(names).items() if uses > 1]:
                    raise DataError(f"line {function.line} names {repeated[0]} twice. Remove one.")
                return dict(arguments)
            case "list", _:
                return values
            case "c", _ if any(isinstance(value, str) for value in values):
                return values
            case "c", _:
                return _numbers(function, *values)
            case "structure", [_, *_]:
                return self._structure(function, dict(arguments))
            case "numeric" | "double" | "integer" | "logical" | "character", [float(size)]:
                return np.zeros(self._allowance.spend(size))
            case cast, [value] if cast in _CASTS:
                numbers = _CASTS[cast](_numbers(function, value))
                return numbers.item() if isinstance(value, float) else numbers
        raise DataError(f"line {function.line} calls {function}(), which is not data. {_REMEDY}")

    def _structure(self, function: Token, parts: dict[str, Any]) -> Any:
        value = parts.get(".Data", parts.get(""))
        labels = parts.get(".Names", parts.get("names"))
        if isinstance(value, list) and isinstance(labels, str | list):
            labels = [labels] if isinstance(labels, str) else labels
            value = dict(zip(map(str, labels), value, strict=False))
        if isinstance(value, dict) and "row.names" in parts:
            return RDataFrame(value)
        if (dim := parts.get(".Dim", parts.get("dim"))) is None:
            return value
        cells, shape = _numbers(function, value), _numbers(function, dim).tolist()
        by_row = len(shape) > 1 and self._by_row(function, parts)
        if len(shape) <= MAX_DEPTH and all(n >= 0 and n.is_integer() for n in shape):
            with suppress(ValueError):
                return cells.reshape([int(n) for n in shape], order="C" if by_row else "F")
        raise DataError(
            f"the array on line {function.line} has {cells.size:,} values, which do not fill "
            f"the dimensions {' x '.join(f'{n:g}' for n in shape)}. Correct one or the other."
        )

    def _by_row(self, function: Token, parts: dict[str, Any]) -> bool:
        if self._dialect:
            return self._dialect == "bugs"
        if ".Dim" in parts and ".Data" not in parts:
            if self._looks_like_r:  # dput() before R 4.0
                return False
            warn(
                f"The array on line {function.line} was filled by row, as in BUGS. If R's dput() "
                "wrote this file, read it with jagsflow.rjags.read_jagsdata, which fills by column."
            )
        return ".Dim" in parts  # only R writes `dim =`


class RDataFrame(dict[str, Any]):
    """The columns of an R data frame."""


def _numbers(function: Token, *values: Any) -> Floats:
    if all(isinstance(value, float) for value in values):
        return np.array(values, dtype=float)
    if not all(value is None or isinstance(value, float | np.ndarray) for value in values):
        raise DataError(f"{function}() on line {function.line} must hold numbers. Convert them.")
    return np.concatenate([[], *(np.ravel(v, order="F") for v in values if v is not None)])
