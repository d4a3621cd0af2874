"""The right side of a formula as matrices."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, combinations
from math import prod
from typing import Any, Self

import numpy as np
import pandas as pd

from jagsflow.core import limits
from jagsflow.core.arrays import Floats, distinct_rows, stand_in
from jagsflow.core.errors import DataError, ModelError, Note, listing, name_rows, suggest
from jagsflow.core.weights import Weights, unit_weights
from jagsflow.data.notation.dates import UNKNOWN, zone_of
from jagsflow.formula.censored import (
    CensoredColumns,
    censored_variables,
    column_values,
    measured_as_numbers,
    variable_bounds,
)
from jagsflow.formula.columns import INTERCEPT, Column, term_columns
from jagsflow.formula.expressions import Expression
from jagsflow.formula.predictors import YEAR, as_factor, is_bounds, is_time, select
from jagsflow.formula.right_side import columns_of, label_columns, read_right_side
from jagsflow.formula.smooth import Smooth

type Pairs = list[tuple[int, int]]

_DAYS = YEAR / pd.Timedelta(days=1)  # a season of a date has its period in days


@dataclass(frozen=True, eq=False)
class Grouping:
    """The terms that vary by one grouping: row i gains `values[i] @ effects[codes[i]]`.

    A slope of None is the intercept. The terms in each of `pairs` are correlated.

    A smooth's coefficients are levels with one term, and a row's values are for several in a run.
    """

    columns: tuple[str, ...]
    slopes: list[str | None]
    pairs: Pairs
    levels: list[str]
    codes: np.ndarray
    values: Floats  # (row, term)
    is_smooth: bool = False

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return replace(self, codes=self.codes[rows], values=self.values[rows])

    @property
    def places(self) -> np.ndarray:
        """Of the effects that the `values` multiply, among all of them level by level."""
        return self.codes[:, None] * len(self.slopes) + np.arange(self.values.shape[1])

    @property
    def label(self) -> str:
        return ":".join(self.columns)

    @property
    def name(self) -> str:
        return _term_name(self.columns, INTERCEPT)

    @property
    def terms(self) -> list[str]:
        return [_term_name(self.columns, slope or INTERCEPT) for slope in self.slopes]


@dataclass(frozen=True, eq=False)
class Matrices:
    """The linear predictor is `x @ beta + offset`, plus the groups' effects and smooths' bends."""

    x: Floats
    offset: Floats
    groups: list[Grouping]
    weights: Weights
    censored_x: CensoredColumns | None = None
    smooths: Sequence[Grouping] = ()

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        groups, smooths = ([each[rows] for each in own] for own in (self.groups, self.smooths))
        rest = self.weights[rows], self.censored_x and self.censored_x[rows], smooths
        return type(self)(self.x[rows], self.offset[rows], groups, *rest)

    @property
    def columns(self) -> Floats:
        """`x`, then a column for each of the smooths' coefficients."""
        bends = [dense(each.codes, each.values, len(each.levels)) for each in self.smooths]
        return np.hstack([self.x, *bends]) if bends else self.x


def dense(codes: np.ndarray, values: Floats, width: int) -> Floats:
    """A smooth's rows as a matrix. Each one's `values` begin in the column that its code gives."""
    matrix = np.zeros((len(codes), width))
    np.put_along_axis(matrix, codes[:, None] + np.arange(values.shape[1]), values, axis=1)
    return matrix


class Design:
    """A right side fitted to complete rows, ready to encode new rows the same way.

    `renamed` maps a variable's own label to the one that its terms show instead. In a sum of
    factors, `apart` may give the only levels that have a column: (factor's place, level's place).
    Any other level, seen or not, is then with the intercept.
    """

    def __init__(
        self,
        right_side: str,
        table: pd.DataFrame,
        weights: Weights | None = None,
        renamed: Mapping[str, str] | None = None,
        apart: Sequence[Sequence[int]] = (),
    ) -> None:
        self.apart = apart
        self.right_side, self.table, self.renamed = right_side, table, dict(renamed or {})
        self.weights = unit_weights(len(table)) if weights is None else weights
        self._side = side = read_right_side(right_side)
        self._labels = {k: self.renamed.get(v.label, v.label) for k, v in side.variables.items()}
        self.names = columns_of(right_side)
        dates = [name for name in self.names if table[name].dtype.kind == "M"]
        self.origins = {name: table[name].min() for name in dates}
        self.zones = {name: zone_of(origin) for name, origin in self.origins.items()}
        self._memory: dict[str, dict] = {key: {} for key in side.variables}
        self._bends: dict[Smooth, dict] = {smooth: {} for smooth in side.smooths}
        self._levels: dict[str, list[str]] = {}
        self._cells: dict[tuple[str, ...], dict[tuple[str, ...], np.ndarray]] = {}
        self._censored = censored_variables(side, table)
        self.columns, self.matrices = self._encode(table, self.weights)
        self.terms = [column.label for column in self.columns]

    @property
    def is_constant(self) -> bool:
        side = self._side
        return self.terms == [INTERCEPT] and not (side.offsets or side.varying or side.smooths)

    @property
    def smooths(self) -> list[tuple[Expression, Smooth]]:
        """Each with its variable, in the order of their matrices."""
        return [(self._side.variables[smooth.key], smooth) for smooth in self._side.smooths]

    @property
    def censored(self) -> dict[str, Expression]:
        """Each censored predictor's column and its variable, in the order of `CensoredColumns`."""
        return {name: self._side.variables[key] for key, name in self._censored.items()}

    @property
    def plain_table(self) -> pd.DataFrame:
        """For plots: the table with each censored value at its limit, or its interval's middle."""
        ends = {name: self.table[name].array for name in self.censored}
        return self.table.assign(**{n: stand_in(e.left, e.right) for n, e in ends.items()})

    @property
    def groupings(self) -> list[str]:
        """The table's columns that label groups."""
        return list(dict.fromkeys(name for g in self.matrices.groups for name in g.columns))

    @property
    def fixed(self) -> list[tuple[Expression, ...]]:
        """The variables of each fixed term but the intercept."""
        side = self._side
        return [tuple(side.variables[key] for key in term) for term in side.fixed if term]

    @property
    def factors(self) -> list[tuple[str, ...]]:
        """The table's columns behind each of those terms, and each smooth."""
        terms = [*self.fixed, *((variable,) for variable, _ in self.smooths)]
        return [tuple(sorted({c for each in term for c in each.columns})) for term in terms]

    @property
    def trends(self) -> list[str]:
        """The table's columns that a trend runs along: times, and others that have a smooth."""
        used = [each for term in self.fixed for each in term if not each.periodic]
        names = [name for each in used if not each.only_labels for name in each.columns]
        names = [name for name in names if is_time(name, self.table[name])]
        names += [name for each, own in self.smooths if not own.period for name in each.columns]
        return list(dict.fromkeys(names))

    @property
    def baselines(self) -> dict[str, str]:
        """For each factor that is a term of its own, the level that has no coefficient."""
        found = {}
        for key, levels in self._levels.items():
            variable = self._side.variables[key]
            own = [column for column in self.columns if column.variables == (variable,)]
            if len(own) == len(levels) - 1 and (variable.only_labels or not variable.function):
                found[variable.columns[0]] = levels[0]
        return found

    @property
    def notes(self) -> list[Note]:
        dates = sorted(self.origins.keys() - label_columns(self.right_side))
        texts = [f"{name} is in years since {self.origins[name]:%Y-%m-%d}." for name in dates]
        texts += [
            f"A value of {name} with no time zone is taken to be in {zone}."
            for name, zone in self.zones.items()
            if zone not in ("", UNKNOWN)
        ]
        return [*map(Note, texts)]

    @property
    def level_columns(self) -> list[str]:
        """The fixed predictors that sort the rows into levels."""
        return list(filter(self.has_levels, dict.fromkeys(chain(*self.factors))))

    def has_levels(self, name: str) -> bool:
        """Whether a column sorts the rows into levels, as a two-valued number does too."""
        column = self.table[name]
        if name in label_columns(self.right_side) or column.dtype == "category":
            return True
        if is_bounds(column):
            return False
        values = column.to_numpy(column.dtype.base)  # times with a zone would become objects
        others = values[values != values[0]]
        return len(others) > 0 and bool((others == others[0]).all())

    def cells(self, names: tuple[str, ...]) -> dict[tuple[str, ...], np.ndarray]:
        """The positions of the fitted rows at each combination of these columns' levels."""
        if names not in self._cells:
            self._cells[names] = cells_of(self.table, names)
        return self._cells[names]

    def encode(self, table: pd.DataFrame) -> Matrices:
        """Encode new rows. Groupings carry the new rows' own levels, seen or not.

        Censored predictors come as intervals, from `bounds_of_new`.
        """
        labels = label_columns(self.right_side)
        table = select(table, self.names, labels, self.zones)
        table = measured_as_numbers(table).assign(**{name: table[name] for name in self.censored})
        for name in self.names:
            seen, column = self.table[name], table[name]
            if column.isna().any():
                rows = name_rows(table.index[column.isna()])
                raise DataError(f"{name} is missing in {rows} of the new data. Fill it in.")
            if seen.dtype == "category" or (name in labels and seen.dtype.kind == "f"):
                table[name] = as_factor(column)
            elif is_bounds(column) and not is_bounds(seen):
                raise DataError(
                    f"{name} is censored in the new data but in no fitted row, so the fit does not "
                    "know its distribution. Give measured values."
                )
            elif column.dtype.kind != seen.dtype.kind:
                kind = "dates" if name in self.origins else "numbers"
                raise DataError(f"{name} must hold {kind}, as it did in the fitted data.")
        return self._encode(table, unit_weights(len(table)))[1]

    def censored_columns(self, rows: np.ndarray, variables: Floats) -> Iterator[Floats]:
        """Each censored column at these fitted rows, from its variable: x, from log(x)."""
        data = self._in_years(self.table.take(rows))
        for (key, name), targets in zip(self._censored.items(), variables, strict=True):
            at = partial(self._at, key, data, self.weights[rows])
            yield column_values(data[name], at, targets)

    def _encode(self, table: pd.DataFrame, weights: Weights) -> tuple[list[Column], Matrices]:
        side, rows = self._side, len(table)
        data = self._in_years(table) if self.origins else table
        bounds = {key: self._bounds(key, data, weights) for key in self._censored}
        values = {
            key: bounds[key][2][:, None] if key in bounds else self._evaluate(key, data, weights)
            for key in side.variables
        }
        columns, x = self._matrix(side.fixed, values, rows)
        slopes: dict[tuple[str, ...], dict[str, Floats]] = {}
        pairs: dict[tuple[str, ...], Pairs] = {}
        self.group_terms_as_written: dict[str, None] = {}
        for terms, names, correlated in side.varying:
            varying, matrix = self._matrix(terms, values, rows)
            labels, known = [column.label for column in varying], slopes.setdefault(names, {})
            new = range(len(known), len({*known, *labels})) if correlated else ()
            self.group_terms_as_written |= dict.fromkeys(_term_name(names, k) for k in labels)
            known |= dict(zip(labels, matrix.T, strict=True))
            pairs.setdefault(names, []).extend(combinations(new, 2))
        groups = [_grouping(table, names, slopes[names], pairs[names]) for names in slopes]
        offset = sum((values[key][:, 0] for key in side.offsets), np.zeros(rows))
        censored_x = self._unknowns(bounds, values) if bounds else None
        smooths = [self._bend(smooth, values, weights) for smooth in side.smooths]
        return columns, Matrices(x, offset, groups, weights, censored_x, smooths)

    def _bend(self, smooth: Smooth, values: dict[str, Any], weights: Weights) -> Grouping:
        label, x, memory = self._labels[smooth.key], values[smooth.key], self._bends[smooth]
        if x.shape[1:] != (1,) or smooth.key in self._censored:
            raise ModelError(f"s() takes a date or a measured number, and {label} is neither.")
        if smooth.by and smooth.by not in self._levels:
            raise ModelError(f"by= takes a factor. Write by=factor({self._labels[smooth.by]}).")
        levels = [f"{level}, " for level in self._levels[smooth.by]] if smooth.by else [""]
        codes = values[smooth.by].astype(int) if smooth.by else np.zeros(len(x), dtype=int)
        in_days = smooth.period and label in self.origins
        cells = smooth.columns(label, x[:, 0] * (_DAYS if in_days else 1), codes, weights, memory)
        width, twins = cells.shape[1], [each for each in self._bends if each.key == smooth.key]
        limits.check_design(len(x), len(levels) * width)
        name = f"s_{label}" + f"_{twins.index(smooth) + 1}" * (smooth != twins[0])
        labels = [f"{level}{place + 1}" for level in levels for place in range(width)]
        return Grouping((name,), [None], [], labels, codes * width, cells, is_smooth=True)

    def _bounds(self, key: str, data: pd.DataFrame, weights: Weights) -> Floats:
        at = partial(self._at, key, data, weights)
        return variable_bounds(self._side.variables[key], data[self._censored[key]], at)

    def _at(self, key: str, data: pd.DataFrame, weights: Weights, values: Floats) -> Floats:
        """A censored variable, if its column had these values."""
        data = data.assign(**{self._censored[key]: values})
        found = self._side.variables[key].evaluate(data, weights, self.origins, self._memory[key])
        return np.asarray(found, dtype=float).reshape(len(data))

    def _unknowns(self, bounds: dict[str, Floats], values: dict[str, Any]) -> CensoredColumns:
        def matrix(key: str, value: float) -> Floats:
            own = np.full_like(values[key], value)
            return self._matrix(self._side.fixed, values | {key: own}, len(own))[1]

        loadings = np.array([matrix(key, 1) - matrix(key, 0) for key in bounds])
        return CensoredColumns(*np.stack(list(bounds.values()), axis=1), loadings)  # type: ignore[call-arg]

    def _evaluate(self, key: str, data: pd.DataFrame, weights: Weights) -> np.ndarray:
        """A factor's codes, or a matrix of numbers."""
        variable = self._side.variables[key]
        values = variable.evaluate(data, weights, self.origins, self._memory[key])
        if np.shape(values)[:1] != (len(data),) or values.dtype == object:
            raise ModelError(f"{variable.label} must give a number or a level for each row.")
        if values.ndim == 1 and (values.dtype == bool or values.dtype == "category"):
            return self._codes(key, as_factor(pd.Series(values).set_axis(data.index)))
        values = np.asarray(values, dtype=float).reshape(len(data), -1)
        if (bad := ~np.isfinite(values).all(axis=1)).any():
            raise DataError(
                f"{variable.label} is infinite or undefined in {name_rows(data.index[bad])}. "
                "Correct those rows, or use a transform that suits them."
            )
        return values

    def _codes(self, key: str, factor: pd.Series) -> np.ndarray:
        label = self._side.variables[key].label
        levels = self._levels.setdefault(key, list(factor.cat.categories))
        if len(levels) < 2:
            raise DataError(f"{label} has only one level. Take it out of the formula.")
        codes = factor.cat.set_categories(levels).cat.codes
        if not self.apart and len(unseen := factor[codes < 0]):
            raise DataError(
                f"{label} is {unseen.iloc[0]!r} in {name_rows(unseen.index)}, a level that was "
                f"not fitted. {suggest(str(unseen.iloc[0]), levels)}"
            )
        return codes.to_numpy()

    def _matrix(
        self, terms: list, values: dict[str, Any], rows: int
    ) -> tuple[list[Column], Floats]:
        if not any(terms):
            return [Column(INTERCEPT, ())], np.ones((rows, 1))
        sizes = {key: len(self._levels.get(key) or value.T) for key, value in values.items()}
        limits.check_design(rows, sum(prod(sizes[key] for key in term) for term in terms))
        found = term_columns(tuple(terms), tuple(sizes.items()), frozenset(self._levels))
        if self.apart:
            found = [(), *(((terms[1 + factor][0], level),) for factor, level in self.apart)]
        columns, x = [], np.ones((rows, len(found)), order="F")
        for parts, cells in zip(found, x.T, strict=True):
            labels = []
            for key, place in parts:
                levels, label = self._levels.get(key), self._labels[key]
                cells *= values[key] == place if levels else values[key][:, place]
                suffix = f"[{levels[place] if levels else place + 1}]"
                labels.append(label + suffix * (sizes[key] > 1))
            variables = tuple(self._side.variables[key] for key, _ in parts)
            columns.append(Column(":".join(labels) or INTERCEPT, variables))
        if len(set(labels := [column.label for column in columns])) < len(labels):
            raise ModelError(f"Two of the terms {listing(labels)} read alike. Rename a column.")
        return columns, x

    def _in_years(self, table: pd.DataFrame) -> pd.DataFrame:
        years = {name: (table[name] - origin) / YEAR for name, origin in self.origins.items()}
        labels = years.keys() & label_columns(self.right_side)
        return table.assign(**years | {name: as_factor(table[name]) for name in labels})

    def __reduce__(self) -> tuple[Any, ...]:
        return Design, (self.right_side, self.table, self.weights, self.renamed, self.apart)


def _term_name(grouping: tuple[str, ...], slope: str) -> str:
    name = ":".join(grouping) + f"_{slope}" * (slope != INTERCEPT)
    return name.replace("/", "_")  # NetCDF names cannot hold a slash


def cells_of(table: pd.DataFrame, names: Sequence[str]) -> dict[tuple[str, ...], np.ndarray]:
    """The positions of the rows at each combination of these columns' levels, if there are any."""
    levels, codes = _cells(table, names) if names else ([()], np.zeros(len(table), dtype=int))
    rows = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
    return dict(zip(levels, rows, strict=True)) if len(table) else {}


def _cells(table: pd.DataFrame, names: Sequence[str]) -> tuple[list[tuple[str, ...]], np.ndarray]:
    """The combinations of levels that occur, and each row's place among them."""
    factors = [as_factor(table[name]).array for name in names]
    first, codes = distinct_rows(np.column_stack([factor.codes for factor in factors]))
    parts = [factor.categories[factor.codes[first]].tolist() for factor in factors]
    return list(zip(*parts, strict=True)), codes


def _grouping(
    table: pd.DataFrame, names: tuple[str, ...], slopes: dict[str, Floats], pairs: Pairs
) -> Grouping:
    cells, codes = _cells(table, names)
    levels = [":".join(cell) for cell in cells]
    if len(set(levels)) < len(levels):
        raise DataError(f"Colons in {listing(names)} make two groups read alike. Rename them.")
    terms = [None if label == INTERCEPT else label for label in slopes]
    return Grouping(names, terms, pairs, levels, codes, np.column_stack([*slopes.values()]))
