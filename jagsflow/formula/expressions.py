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
    """`shifted` names the column that this is, or that it only adds a constant to. `periodic`
    says that every column is inside sin or cos. A call such as censored(x, left=nd) counts as the
    column x, and `responses` has its text under that name.
    """

    def __init__(self, tokens: Tokens) -> None:
        self.function = tokens[0] if len(tokens) > 1 else None
        self.only_labels = self.function in _FACTORS and tokens[1][1:2] in ([], [","])
        self.label = syntax.spelt(tokens) if self.function else tokens[0].strip("`")
        try:
            self.responses: dict[str, str] = {}
            tree = syntax.parse(tokens) if self.function else Node([], column=self.label)
            self._tree = self._without_responses(tree)
            for node in self._tree.walk():
                self._check_call(node)
            self.columns = _columns(self._tree)
            self.shifted, self.periodic = _shifted(self._tree), _is_periodic(self._tree)
        except (syntax.Unparsable, RecursionError) as error:
            raise self._error(
                f"it may hold only arithmetic, comparisons and the functions, and {error}"
            ) from None
        if not self.columns:
            raise self._error("it uses no column")

    def evaluate(
        self, data: pd.DataFrame, weights: Weights, origins: Mapping[Any, Any], memory: dict
    ) -> Any:
        """`origins` are those of the dates. The first call fills `memory` for later ones."""

        def column(node: Node) -> Any:
            return np.pi if _is_pi(node) else _logical_as_bool(data[node.column])

        def call(node: Node, /, *given: Any, **named: Any) -> Any:
            name = node.function.removeprefix("np.")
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
                return syntax.evaluate(self._tree, column, call)
        except JagsflowError:
            raise
        except (TypeError, ValueError, ArithmeticError, LookupError, RuntimeError) as error:
            raise self._error(f"check its arguments and their types ({error})") from None

    def keeps_order_of(self, name: str) -> bool:
        """Whether it only rises, or only falls, with a column that it uses once."""
        return all(
            function in ("+", "-", "*") or (function in _RISING and is_first)
            for function, is_first in _calls_around(self._tree, name)
        )

    def takes_log_of(self, name: str) -> bool:
        return any(function in _LOGS for function, _ in _calls_around(self._tree, name))

    def _without_responses(self, node: Node) -> Node:
        if node.function == "Surv":
            raise self._error("Surv() is a response. Write censored(time, right=status == 0)")
        if node.function in RESPONSES:
            self.responses[name := spelling_of(node).name] = node.text
            return Node(node.tokens, column=name)
        keywords = {key: self._without_responses(each) for key, each in node.keywords.items()}
        arguments = tuple(map(self._without_responses, node.arguments))
        return replace(node, arguments=arguments, keywords=keywords)

    def _check_call(self, node: Node) -> None:
        known = [*_FUNCTIONS, *STATEFUL]
        if syntax.NAME.fullmatch(node.function) and node.function.removeprefix("np.") not in known:
            raise ModelError(
                f"The formula cannot call {node.function}(). Compute it as a column, write groups "
                f"as (1 | group), or choose from: {listing(known, 30)}."
            )

    def _error(self, cause: str) -> ModelError:
        return ModelError(f"Cannot use {self.label} on the formula's right side: {cause}.")


def _is_pi(node: Node) -> bool:
    return node.tokens == ["pi"]


def _columns(tree: Node) -> list[str]:
    return [node.column for node in tree.walk() if node.column and not _is_pi(node)]


def _calls_around(node: Node, name: str) -> Iterator[tuple[str, bool]]:
    """From the outside in, each with whether the column is in its first argument."""
    while node.function:
        inner = next(child for child in node.children if name in _columns(child))
        yield node.function.removeprefix("np."), inner in node.arguments[:1]
        node = inner


def _shifted(node: Node) -> str | None:
    if len(columns := _columns(node)) != 1:
        return None
    while node.function:
        inner = next(child for child in node.children if _columns(child))
        is_first = inner in node.arguments[:1]
        if node.function == "scale":
            scale = node.keywords.get("scale") or next(iter(node.arguments[2:]), None)
            keeps = is_first and scale is not None and scale.constant is False
        elif node.function == "-":
            keeps = is_first and len(node.arguments) == 2
        else:
            keeps = node.function in ("+", "(", "I", "center")
        if not keeps:
            return None
        node = inner
    return columns[0]


def _is_periodic(tree: Node) -> bool:
    waves = [node for node in tree.walk() if node.function.removeprefix("np.") in ("sin", "cos")]
    inside = {node for wave in waves for node in wave.walk()}
    return all(node in inside for node in tree.walk() if node.column and not _is_pi(node))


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
