"""A response that has been read, and any group of its rows."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import Caution, DataError, Note, listing
from jagsflow.data.censored import Censored
from jagsflow.data.columns import Distinct
from jagsflow.data.evidence.weights import GUESS, PROOF
from jagsflow.data.findings import Findings
from jagsflow.data.notation.units import dimension, one_unit
from jagsflow.data.response.guards import Guard

_UNPOOL = (
    "Fit each apart with by= (--by), make the column a predictor, or pass pool=True (--pool) if "
    "they belong together."
)


@dataclass(frozen=True, eq=False)
class Response:
    """A response with one row for each row of its table; unusable rows are marked missing.

    `entry` holds each row's time of entry, for Surv(entry, exit, status). `predictors` are the
    censored ones, which are read as responses are.
    """

    values: Censored
    name: str
    unit: str | None
    columns: tuple[str, ...]
    findings: Findings = field(repr=False)
    entry: Floats | None = field(default=None, repr=False)
    column_notes: tuple[Note, ...] = field(default=(), repr=False)
    # The rest lets `take` judge a group of rows on its own. They are empty in the missing rows.
    row_units: tuple[Distinct, ...] = field(default=(), repr=False)
    reported_units: tuple[Distinct, ...] = field(default=(), repr=False)
    strata: tuple[Distinct, ...] = field(default=(), repr=False)
    guards: tuple[Guard, ...] = field(default=(), repr=False)
    strata_weights: dict[str, int] = field(default_factory=dict, repr=False)  # 0 if pooled at will
    predictors: tuple["Response", ...] = field(default=(), repr=False)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Each a `Note` on how rows were read or left out, or a `Caution` if it casts doubt."""
        own = (
            *self.column_notes,
            *self.findings.as_notes(),
            *(Note(f"The rows pool {kinds}.", "pooled") for kinds in self._pooled(0)),
            *(Caution(f"The rows may pool {k}. {_UNPOOL}", "pooled") for k in self._pooled(GUESS)),
        )
        return *own, *(note for each in self.predictors for note in each.notes if note not in own)

    @cached_property
    def converted_from(self) -> tuple[str, ...]:
        """The other units that some of these rows were reported in, before their conversion.

        If there are any, a bare number to compare with the values is ambiguous.
        """
        reported = {
            dimension(unit): unit for each in self.reported_units for unit in each.present()
        }
        reported.pop(dimension(self.unit or ""), None)
        return tuple(reported.values())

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
            row_units=tuple(each.take(rows) for each in self.row_units),
            reported_units=tuple(each.take(rows) for each in self.reported_units),
            strata=tuple(each.take(rows) for each in self.strata),
            guards=(),
            predictors=tuple(each.take(rows) for each in self.predictors),
        ).judged()

    def judged(self) -> Self:
        """Raise what stops these rows from being fitted together, and settle their unit."""
        self.findings.raise_problems()
        unit = one_unit(self.name, self.row_units, self.findings.labels)
        if pooled := self._pooled(PROOF):
            raise DataError(f"The rows pool {'; and '.join(pooled)}. {_UNPOOL}")
        if self.values.missing.all():
            raise DataError(" ".join([f"{self.name} has no rows with a value.", *self.notes]))
        return replace(self, unit=unit)

    def _pooled(self, weight: int) -> list[str]:
        kinds = {each.name: each.present() for each in self.strata}
        return [
            f"several kinds of {name}: {listing(levels)}"
            for name, levels in kinds.items()
            if len(levels) > 1 and self.strata_weights[name] == weight
        ]
