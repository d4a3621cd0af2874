"""The response of a formula, read from a table, and any group of its rows."""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jagsflow.core.arrays import Floats, Mask
from jagsflow.core.errors import Caution, DataError, ModelError, Note, listing, name_rows
from jagsflow.data.censored import Censored, as_bounds, check_bounds
from jagsflow.data.columns import Distinct, aligned
from jagsflow.data.evidence.contents import Contents
from jagsflow.data.evidence.labels import find_strata, reported_units, unit_columns, units_of
from jagsflow.data.evidence.weights import PROOF
from jagsflow.data.findings import Findings, raise_doubts
from jagsflow.data.notation.cells import read_numbers
from jagsflow.data.notation.names import names_no_subject
from jagsflow.data.notation.units import dimension, is_concentration, one_unit
from jagsflow.data.response.bounds import BoundsReader
from jagsflow.data.response.guards import Guard, check_predictor
from jagsflow.data.response.spelling import LIMITS, Spelling, read_spelling
from jagsflow.data.response.support import as_counts, as_positive

_UNPOOL = (
    "Fit each apart with by= (--by), make the column a predictor, or pass pool=True (--pool) if "
    "they belong together."
)


@dataclass(frozen=True, eq=False, repr=False)
class Response:
    """A response with one row for each row of its table; unusable rows are marked missing.

    `entry` holds each row's time of entry, for Surv(entry, exit, status). `predictors` are the
    censored ones, which are read as responses are.

    `labels` and `guards` let `take` judge a group of rows on its own. Each column of labels is
    empty in the missing rows, and comes with what it states: a "unit", the unit as "reported", or
    kinds of result that are "pooled" at will, "doubted" or "refused".
    """

    values: Censored
    name: str
    findings: Findings
    entry: Floats | None
    file_notes: tuple[Note, ...]
    labels: list[tuple[str, Distinct]]
    guards: list[Guard]
    unit: str | None = None
    predictors: tuple["Response", ...] = ()

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Each a `Note` on how rows were read or left out, or a `Caution` if it casts doubt."""
        own = [*self.file_notes, *self.findings.as_notes()]
        own += [Note(f"The rows pool {kinds}.", "pooled") for kinds in self._mix("pooled")]
        doubted = self._mix("doubted")
        own += [Caution(f"The rows may pool {k}. {_UNPOOL}", "pooled") for k in doubted]
        return *own, *(note for each in self.predictors for note in each.notes if note not in own)

    @cached_property
    def converted_from(self) -> tuple[str, ...]:
        """The other units that some of these rows were reported in, before their conversion.

        If there are any, a bare number to compare with the values is ambiguous.
        """
        reported = {dimension(u): u for each in self.stating("reported") for u in each.present()}
        reported.pop(dimension(self.unit or ""), None)
        return tuple(reported.values())

    def stating(self, *roles: str) -> list[Distinct]:
        """The columns of labels that state any of these."""
        return [column for role, column in self.labels if role in roles]

    def take(self, positions: ArrayLike) -> Self:
        """The response of some rows, with its own notes and unit. Their problems are raised."""
        rows = np.asarray(positions)
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp)
        findings = self.findings.take(rows)
        for guard in self.guards:
            guard.check_group(rows, findings)
        return replace(
            self,
            values=self.values[rows],
            findings=findings,
            entry=None if self.entry is None else self.entry[rows],
            labels=[(role, column.take(rows)) for role, column in self.labels],
            predictors=tuple(each.take(rows) for each in self.predictors),
        ).judged()

    def judged(self) -> Self:
        """Raise what stops these rows from being fitted together, and settle their unit."""
        self.findings.raise_problems()
        unit = one_unit(self.name, self.stating("unit"), self.findings.labels)
        if pooled := self._mix("refused"):
            raise DataError(f"The rows pool {'; and '.join(pooled)}. {_UNPOOL}")
        if self.values.missing.all():
            raise DataError(" ".join([f"{self.name} has no rows with a value.", *self.notes]))
        return replace(self, unit=unit, guards=[])

    def _mix(self, role: str) -> list[str]:
        kinds = {each.name: each.present() for each in self.stating(role)}
        return [f"several kinds of {name}: {listing(of)}" for name, of in kinds.items() if of[1:]]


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
    `beside` are all the model's censored variables, as written, whose flags are not unused.
    `missing="drop"` leaves out blanks that could otherwise be non-detects, and `pool` lets several
    analytes, fractions or media be fitted as one. With `lenient`, problems of single rows or
    groups wait in the result until `take` meets them.
    """
    if missing not in (None, "drop"):
        raise ModelError(f'missing must be "drop" or None, not {missing!r}.')
    table = as_table(table)
    above = [text for text in table.attrs.get("above_header", ()) if text not in table]
    spelling = read_spelling(left_side, names := table.columns.tolist(), above)
    others = [name for text in beside for name in read_spelling(text, names).columns]
    contents = Contents(table, [*spelling.columns, *predictors, *used, *others])
    raise_doubts(contents.table, contents.used)
    notes, findings = _file_notes(table, spelling, contents.used), Findings(table.index)

    parts, units, guards = [], list[Distinct](), []
    for part in spelling.parts or [spelling]:
        reader = BoundsReader(part, contents.table, findings, drop_blanks=missing == "drop")
        lower, upper = reader.read()
        check_bounds(lower, upper, findings, part.name)
        insists = part.function in ("censored", "Surv") and len(part.terms) == 1
        if reader.results and not insists:
            guards.append(Guard(part, reader.results, contents, by_group=lenient))
            guards[-1].check(findings)
        if counts:
            lower, upper = as_counts(part.name, lower, upper, reader.closed, findings)
        parts.append(Censored.unchecked(lower, upper))
        units += [*reader.units, *_stated_units(part, contents, lower != upper)]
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

    is_amount = any(is_concentration(u) for each in units for u in each.only(usable).present())
    is_lab = is_amount or bool((np.isinf(lower) & usable).any())
    labels = [("unit", each) for each in units]
    labels += [("reported", each) for each in reported_units(contents)]
    strata = find_strata(contents, predictors, not names_no_subject(spelling.name), is_lab)
    for column, weight in strata:
        labels.append(("pooled" if pool else "doubted" if weight < PROOF else "refused", column))
    if not usable.all():
        labels = [(role, column.only(usable)) for role, column in labels]
    values = Censored.unchecked(lower, upper)
    response = Response(values, spelling.name, findings, entry, notes, labels, guards)
    return response if lenient else response.judged()


def as_table(data: Any) -> pd.DataFrame:
    """A DataFrame, or a mapping of columns as one. A `Censored` becomes a column of intervals."""
    if isinstance(data, str | bytes | os.PathLike):
        raise DataError("data is a path. Read the file first, with jf.read_table(path).")
    if isinstance(data, Mapping):
        given = {str(k): as_bounds(v) if isinstance(v, Censored) else v for k, v in data.items()}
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


def _stated_units(spelling: Spelling, contents: Contents, censored: Mask) -> Iterator[Distinct]:
    """Those of its results, and in the `censored` rows those of its limits."""
    found = unit_columns(contents)
    for key, term in spelling.terms.items():
        if term.column and key in ("value", "lower", "upper", "entry", *LIMITS):
            for units in units_of(term.column, key in LIMITS, found, contents):
                yield units.only(censored) if key in LIMITS else units


def _add_up(
    total: Spelling, parts: list[Censored], from_zero: bool, findings: Findings
) -> tuple[Floats, Floats]:
    lower, upper = np.zeros((2, len(findings.labels)))
    gaps = np.zeros(len(lower), dtype=bool)
    for spelling, weight, part in zip(total.parts, total.weights, parts, strict=True):
        if from_zero:
            as_positive(spelling, part.lower, part.upper, True, findings)
        gaps |= part.missing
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
    entry = read_numbers(contents.table[name], findings).number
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
