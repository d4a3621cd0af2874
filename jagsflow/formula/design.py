"""The right side of a formula as matrices."""

import re
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from jagsflow.core import limits
from jagsflow.core.arrays import Floats
from jagsflow.core.errors import DataError, ModelError, listing, name_rows, suggest
from jagsflow.formula.predictors import YEAR, as_factor, select
from jagsflow.formula.right_side import label_columns, read_right_side

INTERCEPT = "Intercept"


@dataclass(frozen=True, eq=False)
class GroupTerm:
    """One varying intercept or slope: row i gains `values[i] * effect[codes[i]]`."""

    grouping: str
    slope: str | None
    levels: list[str]
    codes: np.ndarray
    values: Floats

    @property
    def name(self) -> str:
        name = self.grouping if self.slope is None else f"{self.grouping}_{self.slope}"
        return name.replace("/", "_")  # NetCDF names cannot hold a slash


@dataclass(frozen=True, eq=False)
class Matrices:
    """The linear predictor is `x @ beta + offset`, plus the group terms."""

    x: Floats
    offset: Floats
    groups: list[GroupTerm]


class Design:
    """A right side fitted to complete rows, ready to encode new rows the same way."""

    def __init__(self, right_side: str, table: pd.DataFrame) -> None:
        self.right_side, self.table = right_side, table
        self.origins = {name: c.min() for name, c in table.items() if c.dtype.kind == "M"}
        self._side = side = read_right_side(right_side)
        self._memory: dict[str, dict] = {key: {} for key in side.variables}
        self._levels: dict[str, list[str]] = {}
        self.terms, self.matrices = self._encode(table)
        self.factors = [  # the columns behind each fixed term
            tuple(
                sorted({name for key in side.keys_in(term) for name in side.variables[key].columns})
            )
            for term in side.fixed
        ]

    @property
    def has_predictors(self) -> bool:
        return self.terms != [INTERCEPT] or bool(self._side.offsets or self._side.varying)

    @property
    def groupings(self) -> list[str]:
        """The columns that label groups."""
        return list(dict.fromkeys(name for _, names, _ in self._side.varying for name in names))

    @property
    def notes(self) -> list[str]:
        dates = self.origins.keys() - label_columns(self.right_side)
        notes = [
            f"{name} is in years since {self.origins[name]:%Y-%m-%d}." for name in sorted(dates)
        ]
        if any(group.slope for group in self.matrices.groups):
            notes.append("A group's intercept and slopes vary independently of each other.")
        return notes

    def has_levels(self, name: str) -> bool:
        """Whether a column sorts the rows into levels, as a two-valued number does too."""
        column = self.table[name]
        is_factor = name in label_columns(self.right_side) or column.dtype == "category"
        return is_factor or column.nunique() == 2

    def encode(self, table: pd.DataFrame) -> Matrices:
        """Encode new rows. Group terms carry the new rows' own levels, seen or not."""
        table = select(table, list(self.table.columns), label_columns(self.right_side))
        for name, seen in self.table.items():
            column = table[name]
            if column.isna().any():
                rows = name_rows(table.index[column.isna()])
                raise DataError(f"{name} is missing in {rows} of the new data. Fill it in.")
            if isinstance(seen.dtype, pd.CategoricalDtype):
                table[name] = as_factor(column)
            elif column.dtype.kind != seen.dtype.kind:
                kind = "dates" if name in self.origins else "numbers"
                raise DataError(f"{name} must hold {kind}, as it did in the fitted data.")
        return self._encode(table)[1]

    def _encode(self, table: pd.DataFrame) -> tuple[list[str], Matrices]:
        side, rows = self._side, len(table)
        data = self._in_years(table) if self.origins else table
        values = {key: self._evaluate(key, data) for key in side.variables}
        labels, x = self._matrix(side.fixed, values, rows)
        groups = {}
        for terms, names, _ in side.varying:
            levels, codes = _groups(table, names)
            slopes, matrix = self._matrix(terms, values, rows)
            for label, column in zip(slopes, matrix.T, strict=True):
                slope = None if label == INTERCEPT else label
                groups[names, slope] = GroupTerm(":".join(names), slope, levels, codes, column)
        offset = sum((values[key][0] for key in side.offsets), np.zeros(rows))
        return labels, Matrices(x, offset, list(groups.values()))

    def _evaluate(self, key: str, data: pd.DataFrame) -> pd.Categorical | dict[int, Floats]:
        """A factor's codes, or numeric columns by their position."""
        variable = self._side.variables[key]
        values = variable.evaluate(data, self.origins, self._memory[key])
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
        return dict(enumerate(values.T))

    def _codes(self, key: str, factor: pd.Series) -> pd.Categorical:
        label = self._side.variables[key].label
        levels = self._levels.setdefault(key, list(factor.cat.categories))
        if len(levels) < 2:
            raise DataError(f"{label} has only one level. Take it out of the formula.")
        codes = factor.cat.set_categories(levels).cat.codes
        if len(unseen := factor[codes < 0]):
            raise DataError(
                f"{label} is {unseen.iloc[0]!r} in {name_rows(unseen.index)}, a level that was "
                f"not fitted. {suggest(str(unseen.iloc[0]), levels)}"
            )
        return pd.Categorical.from_codes(codes, range(len(levels)))

    def _matrix(self, terms: list, values: dict[str, Any], rows: int) -> tuple[list[str], Floats]:
        keys = [self._side.keys_in(term) for term in terms]
        if not any(keys):
            return [INTERCEPT], np.ones((rows, 1))
        from formulaic import Formula

        sizes = {key: len(self._levels.get(key, value)) for key, value in values.items()}
        limits.check_design(rows, sum(prod(sizes[key] for key in each) for each in keys))
        matrix = Formula(terms).get_model_matrix(
            pd.DataFrame(index=range(rows)), context=values, na_action="ignore"
        )

        def label(found: re.Match[str]) -> str:
            key, place = found[1], int(found[2])
            name = self._side.variables[key].label
            if key in self._levels:
                return f"{name}[{self._levels[key][place]}]"
            return f"{name}[{place + 1}]" if sizes[key] > 1 else name

        labels = [re.sub(r"(v\d+)\[(?:T\.)?(\d+)\]", label, name) for name in matrix.columns]
        if len(set(labels)) < len(labels):
            raise ModelError(f"Two of the terms {listing(labels)} read alike. Rename a column.")
        return labels, matrix.to_numpy(dtype=float)

    def _in_years(self, table: pd.DataFrame) -> pd.DataFrame:
        years = {name: (table[name] - origin) / YEAR for name, origin in self.origins.items()}
        dates = {
            name: as_factor(table[name]) for name in years.keys() & label_columns(self.right_side)
        }
        return table.assign(**(years | dates))

    def __reduce__(self) -> tuple[Any, ...]:
        return Design, (self.right_side, self.table)


def _groups(table: pd.DataFrame, names: tuple[str, ...]) -> tuple[list[str], np.ndarray]:
    factors = [as_factor(table[name]).cat for name in names]
    cells, codes = np.unique([f.codes for f in factors], axis=1, return_inverse=True)
    parts = [factor.categories[cell] for factor, cell in zip(factors, cells, strict=True)]
    levels = [":".join(cell) for cell in zip(*parts, strict=True)]
    if len(set(levels)) < len(levels):
        raise DataError(f"Colons in {listing(names)} make two groups read alike. Rename them.")
    return levels, codes.ravel()
