"""What is kept of each group: little, and plain enough to write as JSON."""

from dataclasses import dataclass, field, fields, replace
from math import nan
from typing import Any, Self

from jagsflow.batch.groups import Group
from jagsflow.core.weights import unit_weights
from jagsflow.model.specification import Specification
from jagsflow.report.account import Figure
from jagsflow.report.wording import limits
from jagsflow.results.summary import Table

OK, NOT_CONVERGED, FAILED = "ok", "not converged", "failed"
COUNTS = "rows", "measured", "below", "above", "interval", "left_out"
_PLAIN = str, int, float


@dataclass(slots=True, eq=False)
class Outcome:
    """`tables` are the summary and the answer's, and `lacks` says why any is missing.

    `figures` are those that its sentences would quote. `fit` is the `Fit` as bytes. An outcome is
    `final` unless another try might change it.
    """

    number: int
    status: str
    counts: tuple[int, ...]
    limits: str
    unit: str | None
    notes: tuple[str, ...]
    reason: str = ""
    cautions: tuple[str, ...] = ()
    family: str = ""
    tables: dict[str, Table] = field(default_factory=dict)
    lacks: dict[str, str] = field(default_factory=dict)
    figures: list[Figure] = field(default_factory=list)
    draws: int | None = None
    r_hat: float = nan  # the largest
    ess: float = nan  # the smallest
    fit: bytes = b""
    final: bool = True

    @classmethod
    def of(cls, group: Group, status: str, spec: Specification | None, **rest: Any) -> Self:
        """Fitted rows count by their weights, and the group's others are reported as left out."""
        used = spec.response if spec else group.values
        weights = spec.weights if spec else unit_weights(len(used))
        kinds = [int(weights @ rows) for rows in (used.exact, used.left, used.right, used.interval)]
        left_out = spec.left_out if spec else int(used.missing.sum())
        counts = sum(kinds) + left_out, *kinds, left_out
        # The rows of a refused group may be in several units, and limits would then mislead.
        read = (limits(used, weights), group.response.unit) if group.response else ("", None)
        return cls(group.number, status, counts, *read, **rest)

    @classmethod
    def failed(cls, group: Group, reason: str, final: bool = True) -> Self:
        """Of a group that has no fit."""
        notes = group.response.notes if group.response else ()
        return cls.of(group, FAILED, None, notes=notes, reason=reason, final=final)

    def record(self) -> dict[str, Any]:
        """All but the fit, for JSON."""
        plain = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "fit"}
        plain["figures"] = [*map(vars, self.figures)]
        return plain | {"tables": {name: vars(table) for name, table in self.tables.items()}}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self | None:
        """None if it has other fields than a `record`."""
        if record.keys() != {each.name for each in fields(cls)} - {"fit"}:
            return None
        tables = {name: Table.restored(saved) for name, saved in record["tables"].items()}
        figures = [Figure(**saved) for saved in record["figures"]]
        return replace(cls(**record), tables=tables, figures=figures)


def kept(table: Table) -> Table:
    """Without its notes, and with labels that JSON gives back as they were."""
    table = table.as_labelled()
    keys = [tuple(k if isinstance(k, _PLAIN) else str(k) for k in key) for key in table.keys]
    return replace(table, keys=keys, notes=[], corner=None)
