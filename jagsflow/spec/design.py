"""The right side of a formula as matrices. The only importer of formulae."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from jagsflow import limits
from jagsflow.data.arrays import Floats
from jagsflow.errors import DataError, JagsflowError, ModelError, listing, name_rows, suggest
from jagsflow.spec.predictors import as_factor, select

INTERCEPT = "Intercept"
_YEAR = pd.Timedelta(days=365.25)
_QUOTED = re.compile(r"(`[^`]*`|'[^']*'|\"[^\"]*\")")
_MATH = {
    name: getattr(np, name) for name in ["log", "log2", "log10", "log1p", "exp", "sqrt", "abs"]
}
_MATH |= {"sin": np.sin, "cos": np.cos}
_FACTORS = ["factor", "as.factor", "C", "T", "S"]
_STATEFUL = ["center", "scale", "poly", "bs"]
_CALLS = [*_MATH, *(f"np.{name}" for name in _MATH), *_FACTORS, *_STATEFUL, "I", "offset"]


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
        self.origins = {
            name: column.min() for name, column in table.items() if column.dtype.kind == "M"
        }
        self.terms = [INTERCEPT]
        self.factors: list[tuple[str, ...]] = []  # the columns behind each fixed term
        self._fixed: list[Any] = []
        self._offsets: list[Any] = []
        self._varying: list[Any] = []
        if right_side != "1":
            self._fit()
        self.matrices = self._encode(table)

    @property
    def has_predictors(self) -> bool:
        return self.terms != [INTERCEPT] or bool(self._offsets or self._varying)

    @property
    def groupings(self) -> list[str]:
        """The columns that label groups."""
        return list(dict.fromkeys(c.name for t in self._varying for c in t.factor.components))

    @property
    def notes(self) -> list[str]:
        dates = self.origins.keys() - label_columns(self.right_side)
        notes = [
            f"{name} is in years since {self.origins[name]:%Y-%m-%d}." for name in sorted(dates)
        ]
        if any(group.slope for group in self.matrices.groups):
            notes.append("A group's intercept and slopes vary independently of each other.")
        return notes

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
        return self._encode(table)

    def _fit(self) -> None:
        from formulae.environment import Environment

        model = _describe(self.right_side)
        self._offsets = [t for t in model.common_terms if re.fullmatch(r"offset\(.*\)", t.name)]
        model.common_terms = [t for t in model.common_terms if t not in self._offsets]
        model.common_terms.sort(key=lambda term: term.name != INTERCEPT)
        if not model.common_terms:
            raise ModelError("The formula has no fixed term. Keep the intercept: remove 0 or -1.")
        # formulae would build a dense rows-by-levels matrix for each grouping.
        self._varying, model.group_terms = model.group_terms, []
        names = {**_MATH, "np": SimpleNamespace(**_MATH), "pi": np.pi, "factor": as_factor}
        scope = Environment([names | {"as": SimpleNamespace(factor=as_factor)}])
        data = self._in_years(self.table)
        # formulae builds splines and polynomials while it learns a term's type.
        for size in re.findall(r"\b(?:bs|poly)\(.*?,\s*(?:\w+\s*=\s*)?(\d+)", self.right_side):
            limits.check_design(len(data), int(size))
        with _formula_errors(self.right_side):
            model.set_types(data, scope)
            limits.check_design(len(data), sum(map(_width, model.common_terms)))
            model.eval(data, scope)
            for term in self._offsets:
                term.set_type(data, scope)
                term.set_data(False)
            intercepts = {t.factor.name for t in self._varying if t.expr.name == INTERCEPT}
            for term in self._varying:
                term.expr.set_type(data, scope)
                term.expr.set_data(term.factor.name not in intercepts)
        self._fixed = model.common_terms
        self.terms = [label for term in self._fixed for label in term.labels]
        self.factors = [tuple(sorted(term.var_names & set(data))) for term in self._fixed]
        for term in self._fixed:
            if not term.labels:
                raise DataError(f"{term.name} has only one level. Take it out of the formula.")

    def _encode(self, table: pd.DataFrame) -> Matrices:
        if self.right_side == "1":
            return Matrices(np.ones((len(table), 1)), np.zeros(len(table)), [])
        data = self._in_years(table)
        x = np.column_stack([self._evaluate(term, data) for term in self._fixed])
        offset = sum((self._evaluate(t, data)[:, 0] for t in self._offsets), np.zeros(len(data)))
        groups = []
        for term in self._varying:
            levels, codes = _groups(table, [c.name for c in term.factor.components])
            for label, values in zip(
                term.expr.labels, self._evaluate(term.expr, data).T, strict=True
            ):
                slope = None if label == INTERCEPT else label
                groups.append(GroupTerm(term.factor.name, slope, levels, codes, values))
        return Matrices(x, offset, groups)

    def _evaluate(self, term: Any, data: pd.DataFrame) -> Floats:
        with _formula_errors(self.right_side):
            values = np.asarray(term.eval_new_data(data), dtype=float).reshape(len(data), -1)
        if (bad := ~np.isfinite(values).all(axis=1)).any():
            raise DataError(
                f"{term.name} is infinite or undefined in {name_rows(data.index[bad])}. "
                "Correct those rows, or use a transform that suits them."
            )
        return values

    def _in_years(self, table: pd.DataFrame) -> pd.DataFrame:
        years = {name: (table[name] - origin) / _YEAR for name, origin in self.origins.items()}
        dates = {
            name: as_factor(table[name]) for name in years.keys() & label_columns(self.right_side)
        }
        return table.assign(**(years | dates))

    def __reduce__(self) -> tuple[Any, ...]:
        return Design, (self.right_side, self.table)  # formulae's terms do not pickle


@lru_cache(maxsize=64)
def columns_of(right_side: str) -> tuple[str, ...]:
    """The columns a right side uses."""
    if right_side == "1":
        return ()
    return tuple(sorted(_describe(right_side).var_names - {"", "pi"}))


@lru_cache(maxsize=64)
def label_columns(right_side: str) -> tuple[str, ...]:
    """The columns used only as groupings or inside factor()."""
    if right_side == "1":
        return ()
    model = _describe(right_side)
    terms = [*model.common_terms, *(term.expr for term in model.group_terms)]
    as_they_are = {
        name
        for term in terms
        for part in getattr(term, "components", [])
        if not (hasattr(part, "call") and part.call.callee in _FACTORS)
        for name in part.var_names
    }
    return tuple(name for name in columns_of(right_side) if name not in as_they_are)


def _describe(right_side: str) -> Any:
    from formulae import model_description

    pieces = _QUOTED.split(right_side)
    pieces[::2] = [code.replace("^", "**").replace("||", "|") for code in pieces[::2]]
    for call in re.findall(r"([\w.]+|`)\s*\(", "`".join(pieces[::2])):
        if call not in _CALLS:  # also keeps the formula of a loaded fit from calling anything else
            raise ModelError(f"The formula cannot call {call}(). {suggest(call, _CALLS)}")
    with _formula_errors(right_side):
        model = model_description("".join(pieces))
    for term in model.group_terms:
        if any(hasattr(part, "call") for part in term.factor.components):
            raise ModelError(f"Name the column alone after |, not {term.factor.name}.")
    return model


def _width(term: Any) -> int:
    """At most how many columns a term makes, known before they are allocated."""
    factors = [c for c in getattr(term, "components", []) if c.kind == "categoric"]
    values = [getattr(c._intermediate_data, "data", c._intermediate_data) for c in factors]
    return int(np.prod([len(set(column)) for column in values], dtype=float))


def _groups(table: pd.DataFrame, names: list[str]) -> tuple[list[str], np.ndarray]:
    factors = [as_factor(table[name]).cat for name in names]
    cells, codes = np.unique([f.codes for f in factors], axis=1, return_inverse=True)
    parts = [factor.categories[cell] for factor, cell in zip(factors, cells, strict=True)]
    levels = [":".join(cell) for cell in zip(*parts, strict=True)]
    if len(set(levels)) < len(levels):
        raise DataError(f"Colons in {listing(names)} make two groups read alike. Rename them.")
    return levels, codes.ravel()


@contextmanager
def _formula_errors(right_side: str) -> Iterator[None]:
    try:
        with redirect_stdout(io.StringIO()), np.errstate(all="ignore"):  # formulae prints on error
            yield
    except (JagsflowError, MemoryError):
        raise
    except Exception as error:  # formulae raises many kinds, with no common base
        raise ModelError(
            f"Cannot use the formula's right side, {right_side!r}: {str(error).rstrip('.')}. Check "
            "its terms and levels, and put names that have spaces or symbols in `backticks`."
        ) from None
