"""Censored predictors. In a table each is a column of intervals, and in a design two bounds."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from jagsflow.core.arrays import Floats, stand_in
from jagsflow.core.errors import DataError, ModelError, name_rows
from jagsflow.data.censored import as_bounds
from jagsflow.data.notation.units import dimension
from jagsflow.data.response import read_response
from jagsflow.data.response.spelling import read_spelling, spelling_of
from jagsflow.data.syntax import parse, quote_name, tokenise
from jagsflow.formula.expressions import Expression
from jagsflow.formula.predictors import holds_censored, is_bounds
from jagsflow.formula.right_side import RightSide, columns_of, label_columns, read_right_side

type Evaluation = Callable[[Floats], Floats]  # a variable, from its censored column's values

_TINY, _HALVINGS = 1e-100, 55  # which find any value from 1e-100 to 1e100 to 13 digits


@dataclass(frozen=True, eq=False)
class CensoredColumns:
    """The censored variables of a design, whose matrix holds a `stand_in` for each value.

    A row's true columns are its `x` plus, for each variable, `loadings * (value - stand_in)`.
    """

    lower: Floats  # (variable, row)
    upper: Floats
    stand_in: Floats
    loadings: Floats  # (variable, row, column)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return replace(self, **{name: cells[:, rows] for name, cells in vars(self).items()})

    def change(self, values: Floats) -> Floats:
        """What these values, (variable, ..., row), add to the matrix: (..., row, column)."""
        parts = zip(values, self.stand_in, self.loadings, strict=True)
        changes = ((own - start)[..., None] * loadings for own, start, loadings in parts)
        return sum(changes, np.zeros(()))


def censored_predictors(right_side: str, table: pd.DataFrame) -> dict[str, str]:
    """The text that reads each, by its column's name. A column of results needs no wrapper."""
    found: dict[str, str] = {}
    variables = read_right_side(right_side).variables.values()
    for name, text in (pair for each in variables for pair in each.responses.items()):
        if found.setdefault(name, text) != text:
            raise ModelError(f"{name} is written as both {found[name]} and {text}. Keep one.")
    bare = {name for each in variables for name in each.columns} - {*label_columns(right_side)}
    for name in sorted(bare - found.keys()):
        if name in table and holds_censored(table[name]):
            found[name] = quote_name(name)
    return found


def measured_as_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """A column in which nothing is censored is an ordinary predictor."""
    bounds = {name: column.array for name, column in table.items() if is_bounds(column)}
    exact = {name: each.left for name, each in bounds.items() if (each.left == each.right).all()}
    return table.assign(**exact) if exact else table


def censored_variables(side: RightSide, table: pd.DataFrame) -> dict[str, str]:
    """Each one's column, by its key. The linear predictor must be linear in each of them."""
    found: dict[str, str] = {}
    for key, variable in side.variables.items():
        if not (names := [name for name in variable.columns if is_bounds(table[name])]):
            continue
        if len(names) > 1 or not variable.keeps_order_of(names[0]):
            raise _misuse(
                names[0],
                f"{variable.label} cannot be used",
                "Use it as it is, or in a log, a square root or arithmetic that keeps its order",
            )
        if names[0] in found.values():
            raise _misuse(names[0], "it can enter in one form only", f"Take out {variable.label}")
        found[key] = names[0]
    for keys in ([key for key in term if key in found] for term in side.fixed):
        if len(keys) > 1:
            cause = f"it cannot be multiplied by {found[keys[1]]}, which is censored too"
            raise _misuse(found[keys[0]], cause, "Take out that interaction")
    for terms, grouping, _ in side.varying:
        slopes = [found[key] for term in terms for key in term if key in found]
        for name in [*slopes, *(name for name in grouping if is_bounds(table[name]))]:
            raise _misuse(name, "it cannot be in a (... | group) term", "Keep it as a fixed term")
    return found


def variable_bounds(variable: Expression, column: pd.Series, at: Evaluation) -> Floats:
    """The variable's lower bounds, upper bounds and stand-ins, from those of its `column`."""
    low, high = (end.to_numpy(float) for end in (column.array.left, column.array.right))
    typical, direction = at(middle := stand_in(low, high)), _direction(at, middle)
    with np.errstate(invalid="ignore"):
        images = [np.where(np.isinf(end), direction * end, at(end)) for end in (low, high)]
    ends = np.sort(images, axis=0)
    if (bad := ~np.isfinite(typical) | np.isnan(ends[1]) | np.isinf(ends).all(axis=0)).any():
        raise DataError(
            f"{variable.label} is infinite or undefined in {name_rows(column.index[bad])}. Write a "
            "non-detect as <limit, correct those rows, or use a transform that suits them."
        )
    return np.vstack([ends, typical])


def column_values(column: pd.Series, at: Evaluation, targets: Floats) -> Floats:
    """The values within the `column`'s bounds at which its variable equals the `targets`.

    A variable keeps its column's order, so bisection inverts any. That is done on the scale of
    asinh(x / tiny), which is a signed logarithm. Where the variable is undefined, as a root is
    below 0, the answer lies towards the stand-in.
    """
    bounds = np.array([column.array.left, column.array.right], dtype=float)
    low, high = np.arcsinh(bounds.clip(-1 / _TINY, 1 / _TINY) / _TINY)
    direction = _direction(at, middle := stand_in(*bounds))
    for _ in range(_HALVINGS):
        gap = direction * (at(values := np.sinh(half := (low + high) / 2) * _TINY) - targets)
        is_short = np.where(np.isnan(gap), values < middle, gap < 0)
        low, high = np.where(is_short, [half, high], [low, half])
    return (np.sinh(high) * _TINY).clip(*bounds)


def bounds_of_new(
    table: pd.DataFrame, left_side: str, right_side: str, units: Mapping[str, str | None]
) -> pd.DataFrame:
    """New rows may give a censored predictor as the fitted ones did, or as plain numbers.

    `units` has the fitted unit of each that was read as censored.
    """
    texts = {name: quote_name(name) for name in columns_of(right_side) if name in units}
    texts |= censored_predictors(right_side, table)
    beside = []
    for text in left_side, *texts.values():
        with suppress(ModelError):  # new rows need not have its columns
            read_spelling(text, table.columns.tolist())
            beside.append(text)
    shared: dict[str, Any] = {"positive": False, "missing": "drop", "pool": True, "beside": beside}
    for name, text in texts.items():
        columns = list(spelling_of(parse(tokenise(text))).columns)
        if name in table and (is_bounds(table[name]) or not {*columns} <= {*table.columns}):
            text, columns = quote_name(name), [name]
        if {*columns} <= {*table.columns} and not is_bounds(table[columns[0]]):
            read = read_response(text, table, **shared)
            if read.unit and (unit := units.get(name)) and dimension(read.unit) != dimension(unit):
                raise DataError(f"{name} was fitted in {unit}, not {read.unit}. Convert it.")
            table = table.assign(**{name: as_bounds(read.values)})
    return table


def _direction(at: Evaluation, middle: Floats) -> Floats:
    return np.sign(at(middle + abs(middle) / 100 + (middle == 0)) - at(middle))


def _misuse(name: str, cause: str, remedy: str) -> ModelError:
    return ModelError(f"{name} is a censored predictor, so {cause}. {remedy}.")
