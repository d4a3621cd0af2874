"""What is kept of each group: little, and plain enough to write as JSON."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from jagsflow.batch.groups import Group
from jagsflow.core.arrays import Floats
from jagsflow.data.censored import Censored
from jagsflow.posterior.subsets import OVERALL
from jagsflow.posterior.table import Table

OK, NOT_CONVERGED, FAILED = "ok", "not converged", "failed"
COUNTS = "rows", "measured", "below", "above", "interval", "left_out"


class Block(NamedTuple):
    """The rows of a small table. A DataFrame for each group would cost far more."""

    labels: list[Any]
    values: Floats

    @classmethod
    def of(cls, table: Table, nested: bool = False) -> Self:
        """A group with nothing measured has no levels, even where the others are `nested`."""
        alone = [(OVERALL, *key) if nested else key[0] for key in table.keys]
        return cls(table.keys if len(table.names) > 1 else alone, table.values)


@dataclass(slots=True, eq=False)
class Outcome:
    """`fit` is the `Fit` as bytes. An outcome is `final` unless another try might change it."""

    number: int
    status: str
    counts: tuple[int, ...]
    limits: str
    unit: str | None
    notes: tuple[str, ...]
    reason: str = ""
    cautions: tuple[str, ...] = ()
    summary: Block | None = None
    estimates: Block | None = None
    effects: Block | None = None  # labelled by term and measure
    draws: int | None = None
    fit: bytes = b""
    final: bool = True

    @classmethod
    def of(cls, group: Group, status: str, used: Censored, **rest: Any) -> Self:
        """`used` holds the rows that count; the group's others are reported as left out."""
        kinds = [int(rows.sum()) for rows in (used.exact, used.left, used.right, used.interval)]
        counts = len(group.values), *kinds, len(group.values) - sum(kinds)
        # The rows of a refused group may be in several units, and limits would then mislead.
        limits, unit = (_limits(used), group.response.unit) if group.response else ("", None)
        return cls(group.number, status, counts, limits, unit, **rest)

    @classmethod
    def failed(cls, group: Group, reason: str, final: bool = True) -> Self:
        notes = group.response.notes if group.response else ()
        return cls.of(group, FAILED, group.values, notes=notes, reason=reason, final=final)

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        for name in ("summary", "estimates", "effects"):
            if record[name]:
                labels, values = record[name]
                labels = [tuple(label) if isinstance(label, list) else label for label in labels]
                record[name] = Block(labels, np.array(values))
        return cls(**record)


def _limits(values: Censored) -> str:
    """'<0.5 (3), <1 (2)': each limit, with its number of rows."""
    found = []
    for sign, limits in [("<", values.upper[values.left]), (">", values.lower[values.right])]:
        distinct, rows = np.unique(limits, return_counts=True)
        if len(distinct) > 8:
            found += [f"{sign}{distinct[0]:.10g} to {sign}{distinct[-1]:.10g} ({len(limits)})"]
        else:
            found += [f"{sign}{limit:.10g} ({n})" for limit, n in zip(distinct, rows, strict=True)]
    return ", ".join(found)
