"""The response of a formula, read from a table."""

import os
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jagsflow.core.arrays import Floats, Mask
from jagsflow.core.errors import DataError, ModelError, Note, listing, name_rows
from jagsflow.data.censored import Censored, check_bounds
from jagsflow.data.columns import Distinct, aligned
from jagsflow.data.evidence.contents import Contents
from jagsflow.data.evidence.strata import find_strata
from jagsflow.data.evidence.unit_columns import find_units, reported_units
from jagsflow.data.findings import Findings, raise_doubts
from jagsflow.data.notation.cells import read_numbers
from jagsflow.data.notation.units import is_concentration
from jagsflow.data.response.bounds import BoundsReader
from jagsflow.data.response.guards import Guard, check_predictor
from jagsflow.data.response.response import Response
from jagsflow.data.response.spelling import LIMITS, Spelling, read_spelling
from jagsflow.data.response.support import as_counts, as_positive


class _Part(NamedTuple):
    """A response, or one of those that a total adds up."""

    lower: Floats
    upper: Floats
    units: list[Distinct]
    guard: Guard | None


def read_response(
    left_side: str,
    table: Any,
    *,
    positive: bool,
    missing: str | None = None,
    predictors: Collection[str] = (),
    used: Collection[str] = (),
    beside: Collection[str] = (),
    pool: bool = False,
    zeros: bool = False,
    counts: bool = False,
    lenient: bool = False,
) -> Response:
    """Read the left side of a formula.

    `positive` says that the family lives on (0, inf), and `zeros` that it gives exact zeros too.
    With `counts`, values and bounds are whole numbers from 0, and the bounds are inclusive.
    `predictors` names the columns of the right side, and `used` any others that the model reads.
    `beside` are those of its other censored variables.
    `missing="drop"` leaves out blanks that could otherwise be non-detects, and `pool` lets several
    analytes, fractions or media be fitted as one. With `lenient`, problems of single rows or
    groups wait in the result until `take` meets them.
    """
    if missing not in (None, "drop"):
        raise ModelError(f'missing must be "drop" or None, not {missing!r}.')
    table = as_table(table)
    above = [text for text in table.attrs.get("above_header", ()) if text not in table]
    spelling = read_spelling(left_side, table.columns.tolist(), above)
    contents = Contents(table, [*spelling.columns, *predictors, *used, *beside])
    raise_doubts(contents.table, contents.used)
    notes, findings = _file_notes(table, spelling, contents.used), Findings(table.index)

    parts = []
    for each in spelling.parts or [spelling]:
        reader = BoundsReader(each, contents.table, findings, drop_blanks=missing == "drop")
        parts.append(_read_part(reader, contents, counts, lenient))
    lower, upper = parts[0][:2]
    if spelling.parts:
        lower, upper = _add_up(spelling, parts, positive or counts, findings)
    if spelling.parts and counts:
        closed = np.ones(len(lower), dtype=bool)
        lower, upper = as_counts(spelling.name, lower, upper, (closed, closed), findings)
    entry = None
    if "entry" in spelling.terms:
        entry, left_out = _read_entry(spelling, contents, lower, positive, findings)
        lower, upper = np.where(left_out, -np.inf, lower), np.where(left_out, np.inf, upper)
    if positive and not counts:
        lower = as_positive(spelling, lower, upper, zeros, findings)
    usable = np.isfinite(lower) | np.isfinite(upper)
    for name in dict.fromkeys([*predictors, *used]):
        check_predictor(name, contents, usable, findings)
    if (refused := findings.refused).any():
        lower, upper = np.where(refused, -np.inf, lower), np.where(refused, np.inf, upper)
        usable &= ~refused

    def of_usable(columns: list[Distinct]) -> tuple[Distinct, ...]:
        return tuple(columns if usable.all() else [each.only(usable) for each in columns])

    units = of_usable([each for part in parts for each in part.units])
    is_amount = any(is_concentration(unit) for each in units for unit in each.present())
    is_lab = is_amount or bool((np.isinf(lower) & usable).any())
    strata = find_strata(contents, predictors, spelling.name, is_lab)
    response = Response(
        Censored.unchecked(lower, upper),
        spelling.name,
        None,
        spelling.columns,
        findings,
        entry,
        notes,
        units,
        of_usable(reported_units(contents)),
        of_usable([labels for labels, _ in strata]),
        tuple(part.guard for part in parts if part.guard and lenient),
        {labels.name: 0 if pool else weight for labels, weight in strata},
    )
    return response if lenient else response.judged()


def read_beside(
    table: pd.DataFrame, texts: Collection[str], used: Collection[str], text: str, **options: Any
) -> Response:
    """Read one of several responses, all in `texts`. The others' flags do not count as unused."""
    names = table.columns.tolist()
    others = [read_spelling(each, names) for each in texts if each != text]
    beside = [column for spelling in others for column in spelling.columns]
    return read_response(text, table, used=used, beside=beside, **options)


def as_table(data: Any) -> pd.DataFrame:
    """A DataFrame, or a mapping of columns as one. A `Censored` becomes a column of intervals."""
    if isinstance(data, str | bytes | os.PathLike):
        raise DataError("data is a path. Read the file first, with jf.read_table(path).")
    if isinstance(data, Mapping):
        given = {str(name): column for name, column in data.items()}
        for name, column in given.items():
            if isinstance(column, Censored):
                given[name] = pd.arrays.IntervalArray.from_arrays(
                    column.lower, column.upper, "both"
                )
        labels, columns = aligned(given)
        # Left to infer a type for text, pandas may drop the doubts that its cells carry.
        typed = {name: pd.Series(each, dtype=each.dtype) for name, each in columns.items()}
        data = pd.DataFrame(typed).set_axis(labels)
    if not isinstance(data, pd.DataFrame):
        raise DataError(
            f"data must be a DataFrame or a mapping of columns, not {type(data).__name__}. "
            'For one column, pass {"y": values}.'
        )
    if not len(data):
        raise DataError("The data have no rows. Check the source and any filter on it.")
    if not all(isinstance(name, str) for name in data.columns.tolist()):
        data = data.set_axis([str(name) for name in data.columns], axis="columns")
    if not data.columns.is_unique:
        repeated = data.columns[data.columns.duplicated()].unique()
        raise DataError(f"Several columns are named {listing(repeated)}. Rename them.")
    return data


def _read_part(reader: BoundsReader, contents: Contents, counts: bool, by_group: bool) -> _Part:
    spelling, findings, terms = reader.spelling, reader.findings, reader.spelling.terms
    lower, upper = reader.read()
    check_bounds(lower, upper, findings, spelling.name)
    guard, insists = None, spelling.function in ("censored", "Surv") and len(terms) == 1
    if reader.results and not insists:
        guard = Guard(spelling, reader.results, contents, by_group=by_group)
        guard.check(findings)
    if counts:
        lower, upper = as_counts(spelling.name, lower, upper, reader.closed, findings)
    amounts = [terms[key].column for key in ("value", "lower", "upper", "entry") if key in terms]
    limits = [terms[key].column for key in LIMITS if key in terms and terms[key].column]
    own, of_limits = find_units(contents, amounts, limits)
    units = [*reader.units, *own, *(each.only(lower != upper) for each in of_limits)]
    return _Part(lower, upper, units, guard)


def _add_up(
    total: Spelling, parts: list[_Part], from_zero: bool, findings: Findings
) -> tuple[Floats, Floats]:
    lower, upper = np.zeros((2, len(findings.labels)))
    gaps = np.zeros(len(lower), dtype=bool)
    for spelling, weight, part in zip(total.parts, total.weights, parts, strict=True):
        if from_zero:
            as_positive(spelling, part.lower, part.upper, True, findings)
        gaps |= np.isinf(part.lower) & np.isinf(part.upper)
        with np.errstate(invalid="ignore"):  # in a row that is refused
            lower += weight * (np.maximum(part.lower, 0) if from_zero else part.lower)
            upper += weight * part.upper
    gaps |= np.isinf(lower) & np.isinf(upper)
    findings.note(gaps, "left out of the total, since a part is missing or the sum has no bound")
    return np.where(gaps, -np.inf, lower), np.where(gaps, np.inf, upper)


def _read_entry(
    spelling: Spelling, contents: Contents, exits: Floats, positive: bool, findings: Findings
) -> tuple[Floats, Mask]:
    """The times of entry, and the rows that were never at risk or whose entry is unknown."""
    name = spelling.terms["entry"].column
    entry = read_numbers(name, contents.table[name], findings).number
    bad = np.isinf(entry) | (positive & (entry < 0))
    findings.refuse(bad, f"{name} is a negative or infinite time", "Correct it.", entry)
    blank, early = np.isnan(entry) & np.isfinite(exits), (exits <= entry) & np.isfinite(exits)
    findings.note(blank, f"left out because {name} is blank")
    findings.note(early, f"left out because the exit, {spelling.name}, is not after the entry")
    return entry, blank | early


def _file_notes(table: pd.DataFrame, spelling: Spelling, used: Collection[str]) -> tuple[Note, ...]:
    attrs = table.attrs
    for part in spelling.parts or [spelling]:
        if rows := attrs.get("merged", {}).get(part.name):
            raise DataError(
                f"{part.name} has cells merged over several rows, from {name_rows(rows)}, so one "
                "result would count more than once. Unmerge them, and keep a row for each result."
            )
    notes = [note for column, note in attrs.get("notes", {}).items() if column in used]
    every = [*attrs.get("file", ()), *attrs.get("skipped", ()), *notes]
    return tuple(note if isinstance(note, Note) else Note(note, "file") for note in every)
