"""The response of a formula, read from a table."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import DataError, ModelError, listing
from jagsflow.data.censored import Censored, check_bounds
from jagsflow.data.columns import aligned
from jagsflow.data.findings import Findings, Mask
from jagsflow.data.notation.units import heading_unit, one_unit
from jagsflow.data.response.bounds import BoundsReader
from jagsflow.data.response.related_columns import strata, unit_columns
from jagsflow.data.response.spelling import quote_name, read_spelling
from jagsflow.data.response.unused_flags import refuse_unused_flags


@dataclass(frozen=True, eq=False)
class Response:
    """A response with one row for each row of its table; unusable rows are marked missing."""

    values: Censored
    name: str
    unit: str | None
    columns: tuple[str, ...]
    findings: Findings = field(repr=False)
    # The rest lets `take` judge a group of rows on its own.
    row_units: tuple[NDArray[np.object_], ...] = field(default=(), repr=False)
    on_limit: Mask | None = field(default=None, repr=False)
    strata: Mapping[str, NDArray[Any]] = field(default_factory=dict, repr=False)
    column_notes: tuple[str, ...] = field(default=(), repr=False)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Plain sentences on how these rows were read, and which were left out and why."""
        notes = [note.as_note(self.findings.labels) for note in self.findings.notes]
        for column, cells in self.strata.items():
            if len(levels := pd.unique(cells[~self.values.missing])) > 1:
                notes.append(
                    f"The rows pool several kinds of {column}: {listing(levels)}. "
                    "Fit each apart with by= (--by)."
                )
        return (*self.column_notes, *notes)

    @cached_property
    def problems(self) -> dict[int, str]:
        """After a lenient reading, the message for each unusable row, by position."""
        return self.findings.problem_by_position()

    def take(self, positions: ArrayLike) -> Self:
        """The response of some rows, with its own notes and unit. Their problems are raised."""
        rows = np.asarray(positions)
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp)
        return replace(
            self,
            values=self.values[rows],
            findings=self.findings.take(rows),
            row_units=tuple(units[rows] for units in self.row_units),
            on_limit=None if self.on_limit is None else self.on_limit[rows],
            strata={column: cells[rows] for column, cells in self.strata.items()},
        )._judged()

    def _judged(self) -> Self:
        """Raise what stops these rows from being fitted together, and settle their unit."""
        self._refuse_substituted()
        self.findings.raise_problems()
        unit = one_unit(self.name, self.row_units, self.findings.labels)
        if self.values.missing.all():
            raise DataError(" ".join([f"{self.name} has no rows with a value.", *self.notes]))
        return replace(self, unit=unit)

    def _refuse_substituted(self) -> None:
        # Rounding puts a few honest values on the limit, so it takes several to count.
        if self.on_limit is not None and self.on_limit.sum() >= max(3, len(self.on_limit) / 20):
            name = quote_name(self.name)
            self.findings.refuse(
                self.on_limit,
                f"{self.name} has no blank or ND, yet equals its limit, or half or 1/√2 of it,",
                "These look like non-detects that someone has already substituted. Make them "
                f"blank, or flag them and write censored({name}, left=flag, limit=...). "
                f"If every value is measured, write censored({name}).",
                self.values.upper,
            )


def read_response(
    left_side: str,
    table: pd.DataFrame,
    *,
    positive: bool,
    missing: str | None = None,
    predictors: Collection[str] = (),
    lenient: bool = False,
) -> Response:
    """Read the left side of a formula.

    `positive` says that the family lives on (0, inf), and `predictors` names the columns of the
    right side. `missing="drop"` leaves out blanks that could otherwise be non-detects. With
    `lenient`, problems of single rows or groups wait in the result until `take` meets them.
    """
    if missing not in (None, "drop"):
        raise ModelError(f'missing must be "drop" or None, not {missing!r}.')
    table = as_table(table)
    above = [text for text in table.attrs.get("above_header", ()) if text not in table]
    spelling = read_spelling(left_side, list(table.columns), above)
    columns, terms = spelling.columns, spelling.terms
    name = terms["value"].column if "value" in terms else f"interval({', '.join(columns)})"
    used = [*columns, *predictors]
    raise_doubts(table, used)

    findings = Findings(table.index)
    reader = BoundsReader(table, findings, drop_blanks=missing == "drop")
    lower, upper = reader.read(spelling)
    check_bounds(lower, upper, findings, name)
    refuse_unused_flags(spelling, table, used, (lower, upper), findings)
    if positive:
        lower = _within_positive_support(name, lower, upper, findings)
    refused = findings.refused
    values = Censored(np.where(refused, -np.inf, lower), np.where(refused, np.inf, upper))

    on_limit = None
    if reader.limits is not None and len(terms) == 2:
        on_limit = values.exact & _like_substitutes(values.upper, reader.limits)
        findings.note(on_limit, "kept as measured although on the limit or a fraction of it")
        if values.left.any():  # this table has another way of writing a non-detect
            on_limit = None
    row_units = reader.units + unit_columns(columns, table, used)
    amounts = [terms[key].column for key in ("value", "limit", "lower", "upper") if key in terms]
    if unit := heading_unit(amounts, table.attrs.get("units", {})):
        row_units.append(np.full(len(table), unit, dtype=object))
    response = Response(
        values,
        name,
        None,
        columns,
        findings,
        tuple(np.where(values.missing, "", units) for units in row_units),
        on_limit,
        strata(table, used),
        _file_notes(table, used),
    )
    if not lenient:
        return response._judged()
    response._refuse_substituted()
    return response


def as_table(data: Any) -> pd.DataFrame:
    """A DataFrame, or a mapping of columns as one. A `Censored` becomes a column of intervals."""
    if isinstance(data, str | bytes | os.PathLike):
        raise DataError("data is a path. Read the file first, with jf.read_table(path).")
    if isinstance(data, Mapping):
        given = {str(name): _as_column(column) for name, column in data.items()}
        labels, columns = aligned(given)
        data = pd.DataFrame(columns, index=labels)
    if not isinstance(data, pd.DataFrame):
        raise DataError(
            f"data must be a DataFrame or a mapping of columns, not {type(data).__name__}. "
            'For one column, pass {"y": values}.'
        )
    if not len(data):
        raise DataError("The data have no rows. Check the source and any filter on it.")
    if not all(isinstance(name, str) for name in data.columns):
        data = data.set_axis([str(name) for name in data.columns], axis="columns")
    if not data.columns.is_unique:
        repeated = data.columns[data.columns.duplicated()].unique()
        raise DataError(f"Several columns are named {listing(repeated)}. Rename them.")
    return data


def _as_column(column: Any) -> Any:
    if isinstance(column, Censored):
        return pd.arrays.IntervalArray.from_arrays(column.lower, column.upper, closed="both")
    return column


def raise_doubts(table: pd.DataFrame, used: Collection[str]) -> None:
    """Raise what `read_table` could not settle in these columns."""
    for column, doubt in table.attrs.get("doubts", {}).items():
        # A column that the user has since converted is no longer in doubt.
        if column in used and column in table and _is_text(table[column]):
            raise DataError(doubt)


def _file_notes(table: pd.DataFrame, used: Collection[str]) -> tuple[str, ...]:
    notes = [note for column, note in table.attrs.get("notes", {}).items() if column in used]
    return (*table.attrs.get("skipped", ()), *notes)


def _is_text(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) in ("string", "mixed", "mixed-integer")


def _within_positive_support(name: str, lower: Floats, upper: Floats, findings: Findings) -> Floats:
    """Refuse what a positive family cannot produce, and open the lower bounds of 0."""
    needs = "which this family cannot give,"
    findings.refuse(
        (upper <= 0) & (lower == upper),
        f"{name} is zero or negative, {needs}",
        'If these are non-detects, write them as <limit. Otherwise use family="normal".',
        upper,
    )
    findings.refuse(
        (upper <= 0) | ((lower < 0) & np.isfinite(lower)),
        f"{name} has a limit or bound at or under zero, {needs}",
        'Give a positive one, or use family="normal".',
        np.where(upper <= 0, upper, lower),
    )
    uninformative = (lower == 0) & (upper == np.inf)
    findings.note(uninformative, "left out because being above 0 says nothing in this family")
    return np.where(lower == 0, -np.inf, lower)


def _like_substitutes(values: Floats, limits: Floats) -> Mask:
    with np.errstate(all="ignore"):
        share = values / limits
    # The limit over √2 is usually rounded, to three digits or so.
    return (abs(share - 1) < 1e-6) | (abs(share - 0.5) < 1e-6) | (abs(share - 0.5**0.5) < 1e-3)
