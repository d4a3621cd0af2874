"""One variable of a formula: a column, or a call such as log(x + 1). Nothing in it is executed."""

import ast
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from jagsflow.core import limits
from jagsflow.core.errors import JagsflowError, ModelError, listing
from jagsflow.formula.predictors import YEAR, as_factor, level_name

type Tokens = list[Any]  # text, or a list for what stands in brackets

NAME = r"`[^`]+`|\.?[^\W\d][\w.]*"


def _factor(values: Any, levels: Any = None) -> pd.Series:
    factor = as_factor(pd.Series(values))
    first = [level for level in map(level_name, np.atleast_1d(levels)) if levels is not None]
    return factor.cat.set_categories(list(dict.fromkeys([*first, *factor.cat.categories])))


def _unary(ufunc: Any) -> Callable[..., Any]:
    return lambda x: ufunc(x)  # NumPy would write its result into a second argument


_FACTORS: dict[str, Callable[..., Any]] = dict.fromkeys(["factor", "as.factor", "C"], _factor)
_FACTORS["relevel"] = lambda values, ref: _factor(values, ref)
_MATH = ["log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos"]
_FUNCTIONS: dict[str, Any] = {
    "I": lambda x: x,
    "offset": lambda x: x * 1.0,
    "c": lambda *values: np.array(values, dtype=object),
    "log": lambda x, base=np.e: np.log(x) / np.log(base),
}
_FUNCTIONS |= {name: _unary(getattr(np, name)) for name in _MATH} | _FACTORS
_STATEFUL = ["center", "scale", "poly", "bs"]  # formulaic's, which remember the fitted data
_PYTHON = {"^": "**", "%%": "%", "&": "and", "|": "or", "!": "not", "pi": repr(np.pi)}
_PYTHON |= {"TRUE": "True", "FALSE": "False", "True": "True", "False": "False"}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: np.logical_not,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


class Expression:
    def __init__(self, tokens: Tokens) -> None:
        self.function = tokens[0] if len(tokens) > 1 else None
        self.only_labels = self.function in _FACTORS and tokens[1][1:2] in ([], [","])
        self.label = _spelt(tokens) if self.function else tokens[0].strip("`")
        self.columns: list[str] = [] if self.function else [self.label]
        self._functions: list[str] = []
        source = " ".join(self._python(tokens)) if self.function else "c0"
        try:
            self._tree = ast.parse(source, mode="eval").body
        except (SyntaxError, ValueError, RecursionError):
            raise self._error("its arithmetic cannot be read") from None
        if not self.columns:
            raise self._error("it uses no column")

    def evaluate(self, data: pd.DataFrame, origins: Mapping[Any, Any], memory: dict) -> Any:
        """`origins` are those of the dates. The first call fills `memory` for later ones."""

        def value(node: ast.expr) -> Any:
            match node:
                case ast.Constant(str() | bool() as constant):
                    return constant
                case ast.Constant(int() | float() as number):
                    return np.float64(number)
                case ast.Name(name):
                    return _logical_as_bool(data[self.columns[int(name[1:])]])
                case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                    return _OPERATORS[type(sign)](value(operand) * 1.0)
                case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                    return _OPERATORS[type(sign)](value(left) * 1.0, value(right) * 1.0)
                case ast.BoolOp(sign, operands):
                    return reduce(_OPERATORS[type(sign)], map(value, operands))
                case ast.Compare(left, [sign], [right]) if type(sign) in _OPERATORS:
                    return _OPERATORS[type(sign)](*_comparable(value(left), value(right), origins))
                case ast.Call(ast.Name(name), arguments, keywords) if name[0] == "f":
                    function = self._functions[int(name[1:])]
                    given = [value(argument) for argument in arguments]
                    named = {str(keyword.arg): value(keyword.value) for keyword in keywords}
                    if function in _FUNCTIONS:
                        return _FUNCTIONS[function](*given, **named)
                    return _stateful(function, memory.setdefault(name, {}), *given, **named)
            raise self._error("it may hold only arithmetic, comparisons and the functions")

        try:
            with np.errstate(all="ignore"):
                return value(self._tree)
        except JagsflowError:
            raise
        except (TypeError, ValueError, ArithmeticError, LookupError, RuntimeError) as error:
            raise self._error(f"check its arguments and their types ({error})") from None

    def _python(self, tokens: Tokens) -> Iterator[str]:
        """Python's operators bind as R's do. Names become f0, f1, ... and c0, c1, ...."""
        for token, following in zip(tokens, [*tokens[1:], ""], strict=False):
            if isinstance(token, list):
                yield from ["(", *self._python(token), ")"]
            elif token in _PYTHON or following == "=" or not re.fullmatch(NAME, token):
                yield _PYTHON.get(token, token)
            elif isinstance(following, list):
                if (name := token.removeprefix("np.")) not in (known := [*_FUNCTIONS, *_STATEFUL]):
                    raise ModelError(
                        f"The formula cannot call {token}(). Compute it as a column, write groups "
                        f"as (1 | group), or choose from: {listing(known, 30)}."
                    )
                self._functions.append(name)
                yield f"f{len(self._functions) - 1}"
            else:
                self.columns.append(token.strip("`"))
                yield f"c{len(self.columns) - 1}"

    def _error(self, cause: str) -> ModelError:
        return ModelError(f"Cannot use {self.label} on the formula's right side: {cause}.")


def _spelt(tokens: Tokens) -> str:
    """Spaced as R prints it, whatever was typed."""
    text = ""
    for token in tokens:
        if isinstance(token, list):
            text += f"({_spelt(token)})"
        elif token in {"+", "-"} and (not text or text[-1] in " ^/"):
            text += token
        elif token in {"+", "-", "*", "&", "|", "<", ">"} or token.endswith("="):
            text += f" {token} "
        else:
            text += token.replace("**", "^") + " " * (token == ",")
    return text


def _logical_as_bool(column: pd.Series) -> pd.Series:
    logical = column.dtype == "category" and set(column.cat.categories) <= {"False", "True"}
    return column == "True" if logical else column


def _comparable(left: Any, right: Any, origins: Mapping[Any, Any]) -> tuple[Any, Any]:
    """A date is compared with '2018-01-01', and a factor with a level."""
    if getattr(left, "dtype", None) == "category":
        return left.astype(str), right if isinstance(right, pd.Series) else level_name(right)
    if isinstance(right, str) and getattr(left, "name", None) in origins:
        return left, (pd.to_datetime(right, format="ISO8601") - origins[left.name]) / YEAR
    if isinstance(left, str) or isinstance(right, str):
        raise TypeError("only a date or a factor, on the left, can be compared with text")
    return left, right


def _stateful(name: str, state: dict, x: Any, *arguments: Any, **named: Any) -> Any:
    from formulaic.transforms import TRANSFORMS

    if name in {"poly", "bs"}:
        arguments = tuple(map(_size, arguments))
        named = {key: _size(v) if key in {"df", "degree"} else v for key, v in named.items()}
        limits.check_design(
            len(x), max([0, *arguments, named.get("df", 0), named.get("degree", 0)])
        )
    if any(key.startswith("_") for key in named):
        raise TypeError("an argument's name cannot start with _")
    values = TRANSFORMS[name](np.asarray(x * 1.0), *arguments, _state=state, **named)
    return (
        np.column_stack(list(values.values())) if isinstance(values, dict) else np.asarray(values)
    )


def _size(value: Any) -> int:
    if np.ndim(value) or value % 1:
        raise ValueError("it takes one column, and a whole number as its size")
    return int(value)
