"""One variable of a formula: a column, or a call such as log(x + 1). Nothing in it is executed."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from jagsflow.core.errors import JagsflowError, ModelError, listing
from jagsflow.core.weights import Weights
from jagsflow.data import syntax
from jagsflow.data.notation.dates import in_one_zone, zone_of
from jagsflow.data.response.spelling import RESPONSES, spelling_of
from jagsflow.data.syntax import ARITHMETIC, COMPARISONS, Node, Tokens
from jagsflow.formula.predictors import YEAR, as_factor, level_name
from jagsflow.formula.stateful import STATEFUL, transform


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
_LOGS = {"log", "log2", "log10", "log1p"}
_RISING = {*_LOGS, "sqrt", "exp", "I", "(", "/", "center", "scale"}  # in their first argument
_LOGIC: dict[str, Callable[..., Any]] = {
    "!": lambda x: np.logical_not(x * 1.0),
    "&": np.logical_and,
    "|": np.logical_or,
}


class Expression:
    """A call such as censored(x, left=nd) counts as the column x, and `responses` has its text
    under that name.
    """

    def __init__(self, tokens: Tokens) -> None:
        self.function = tokens[0] if len(tokens) > 1 else None
        self.only_labels = self.function in _FACTORS and tokens[1][1:2] in ([], [","])
        self.label = syntax.spelt(tokens) if self.function else tokens[0].strip("`")
        try:
            self.responses: dict[str, str] = {}
            tree = syntax.parse(tokens) if self.function else Node([], column=self.label)
            self._tree = self._resolved(tree)
        except (syntax.Unparsable, RecursionError) as error:
            raise self._error(
                f"it may hold only arithmetic, comparisons and the functions, and {error}"
            ) from None
        self.columns = self._tree.columns
        if not self.columns:
            raise self._error("it uses no column")

    @property
    def shifted(self) -> str | None:
        """The column that this is, or that it only adds a constant to."""
        name, *others = self.columns
        is_shift = all(_only_shifts(*each) for each in _calls_around(self._tree, name))
        return name if is_shift and not others else None

    @property
    def periodic(self) -> bool:
        """Whether every column is inside sin or cos."""
        waves = [node for node in self._tree.walk() if node.function in ("sin", "cos")]
        inside = {node for wave in waves for node in wave.walk()}
        return all(node in inside for node in self._tree.walk() if node.column)

    def evaluate(
        self, data: pd.DataFrame, weights: Weights, origins: Mapping[Any, Any], memory: dict
    ) -> Any:
        """`origins` are those of the dates. The first call fills `memory` for later ones."""

        def call(node: Node, /, *given: Any, **named: Any) -> Any:
            name = node.function
            # NumPy's floats overflow and divide by zero as R's do, where Python's raise.
            values = [np.float64(each) if isinstance(each, float) else each for each in given]
            if name in ARITHMETIC:
                return ARITHMETIC[name](*(each * 1.0 for each in values))
            if name in COMPARISONS:
                return COMPARISONS[name](*_comparable(values[0], values[1], origins))
            if name == "%in%":
                pairs = (_comparable(values[0], each, origins) for each in np.ravel(values[1]))
                return np.any([left == right for left, right in pairs], axis=0)
            if name in STATEFUL:
                return transform(name, memory.setdefault(node.text, {}), weights, *values, **named)
            return (_FUNCTIONS | _LOGIC)[name](*values, **named)

        try:
            with np.errstate(all="ignore"):
                return syntax.evaluate(self._tree, lambda name: _logical_as_bool(data[name]), call)
        except JagsflowError:
            raise
        except (TypeError, ValueError, ArithmeticError, LookupError, RuntimeError) as error:
            raise self._error(f"check its arguments and their types ({error})") from None

    def keeps_order_of(self, name: str) -> bool:
        """Whether it only rises, or only falls, with a column that it uses once."""
        return all(
            call.function in ("+", "-", "*") or (call.function in _RISING and is_first)
            for call, is_first in _calls_around(self._tree, name)
        )

    def takes_log_of(self, name: str) -> bool:
        return any(call.function in _LOGS for call, _ in _calls_around(self._tree, name))

    def _resolved(self, node: Node) -> Node:
        """With pi as a number, each response as its column, and each function by its own name."""
        if node.tokens == ["pi"]:
            return Node(node.tokens, constant=np.pi)
        if node.function == "Surv":
            raise self._error("Surv() is a response. Write censored(time, right=status == 0)")
        if node.function in RESPONSES:
            self.responses[name := spelling_of(node).name] = node.text
            return Node(node.tokens, column=name)
        function, known = node.function.removeprefix("np."), [*_FUNCTIONS, *STATEFUL]
        if syntax.NAME.fullmatch(node.function) and function not in known:
            raise ModelError(
                f"The formula cannot call {node.function}(). Compute it as a column, write groups "
                f"as (1 | group), or choose from: {listing(known, 30)}."
            )
        keywords = {key: self._resolved(each) for key, each in node.keywords.items()}
        arguments = tuple(map(self._resolved, node.arguments))
        return replace(node, function=function, arguments=arguments, keywords=keywords)

    def _error(self, cause: str) -> ModelError:
        return ModelError(f"Cannot use {self.label} on the formula's right side: {cause}.")


def _calls_around(node: Node, name: str) -> Iterator[tuple[Node, bool]]:
    """From the outside in, each with whether the column is in its first argument."""
    while node.function:
        inner = next(child for child in node.children if name in child.columns)
        yield node, inner in node.arguments[:1]
        node = inner


def _only_shifts(call: Node, is_first: bool) -> bool:
    if call.function == "scale":
        scale = call.keywords.get("scale") or next(iter(call.arguments[2:]), None)
        return is_first and scale is not None and scale.constant is False
    if call.function == "-":
        return is_first and len(call.arguments) == 2
    return call.function in ("+", "(", "I", "center")


def _logical_as_bool(column: pd.Series) -> pd.Series:
    logical = column.dtype == "category" and set(column.cat.categories) <= {"False", "True"}
    return column == "True" if logical else column


def _comparable(left: Any, right: Any, origins: Mapping[Any, Any]) -> tuple[Any, Any]:
    """A date is compared with '2018-01-01', and a factor with a level."""
    if getattr(left, "dtype", None) == "category":
        return left.astype(str), right if isinstance(right, pd.Series) else level_name(right)
    if isinstance(right, str) and getattr(left, "name", None) in origins:
        time = in_one_zone(left.name, pd.Series([right]), zone_of(origins[left.name])).iloc[0]
        return left, (time - origins[left.name]) / YEAR
    if isinstance(left, str) or isinstance(right, str):
        raise TypeError("only a date or a factor, on the left, can be compared with text")
    return left, right
