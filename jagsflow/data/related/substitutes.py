"""Numbers that someone has put in the place of non-detects."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from jagsflow.core.arrays import Floats
from jagsflow.core.errors import name_rows
from jagsflow.core.notes import Caution
from jagsflow.data.findings import Findings, Mask, Positions
from jagsflow.data.notation.limits import Limit, is_fraction
from jagsflow.data.notation.names import names_limit
from jagsflow.data.related.contents import Contents
from jagsflow.data.related.piles import Piles
from jagsflow.data.syntax import quote_name


@dataclass(frozen=True, eq=False)
class Substitutes:
    """The evidence in each row, so that any group of rows can be judged on its own.

    `values` is NaN where not measured. `suspect` marks the values on `limit` or a fraction of it,
    and `honest` the rows that show how the lab really reports a result under its limit.
    """

    name: str
    values: Floats
    honest: Mask
    suspect: Mask | None = None
    limit: str = ""
    limit_is_used: bool = False
    is_titre: bool = False

    def take(self, rows: Positions) -> Self:
        suspect = None if self.suspect is None else self.suspect[rows]
        return replace(self, values=self.values[rows], honest=self.honest[rows], suspect=suspect)

    def refuse(self, findings: Findings) -> None:
        # Rounding puts a few honest values on the limit, so it takes several to count.
        if self.suspect is not None and self.limit_is_used and self._are_many(1 / 20, 2.1):
            what = f"{self.name} equals its limit, or half or 1/√2 of it,"
            remedy = (
                f"These look like non-detects that someone has already substituted. {self._fix}"
            )
            findings.refuse(self.suspect, what, remedy, self.values)

    def cautions(self, labels: pd.Index) -> Iterator[Caution]:
        # Wider than the refusal, so that one more row cannot silence both.
        if self.suspect is not None and self._are_many(1 / 25, 1):
            rows, what = self.suspect, f"the limit {self.limit}, or half or 1/√2 of it"
        elif (pile := Piles(self.values).lowest()) and pile[1] > 2 * self.honest.sum():
            which = "the minimum" if pile[0] == np.nanmin(self.values) else "one low value"
            rows, what = self.values == pile[0], f"{which}, {pile[0]:.10g}"
        else:
            return
        yield Caution(
            f"{rows.sum():,} of {np.isfinite(self.values).sum():,} values of {self.name} equal "
            f"{what} ({name_rows(labels[rows])}). They are fitted as measured, but may be "
            f"substituted non-detects. {self._fix}",
            "substituted",
        )

    @property
    def suspects(self) -> int:
        return 0 if self.suspect is None else int(self.suspect.sum())

    def _are_many(self, share: float, honest_weight: float) -> bool:
        least = max(3, share * len(self.values), honest_weight * int(self.honest.sum()))
        return self.suspects >= least

    @property
    def _fix(self) -> str:
        name = quote_name(self.name)
        if self.is_titre:
            return f"If they are under the first dilution, write titre({name}, limit=...)."
        return (
            f"If so, flag them and write censored({name}, left=flag, limit=...). "
            f"If every value is measured, write censored({name})."
        )


def find_substitutes(
    name: str,
    values: Floats,
    non_detects: Mask,
    limit: Limit | None,
    is_flagged: bool,
    contents: Contents,
    findings: Findings,
) -> Substitutes:
    """Compare the measured `values` with the formula's limit, or else with one that it ignores."""
    if is_flagged:
        return Substitutes(name, values, non_detects)

    def beside(each: Limit) -> Substitutes:
        on_limit = abs(values - each.values) <= 1e-6 * values
        suspect = on_limit | is_fraction(values, each.values)
        honest = non_detects | ((values < each.values) & ~suspect)
        return Substitutes(name, values, honest, suspect, each.text, each is limit)

    if limit:
        found = beside(limit)
        assert found.suspect is not None
        findings.note(found.suspect, "kept as measured although on the limit or a fraction of it")
        return found
    ignored = [
        beside(Limit(contents.table[other].to_numpy(dtype=float, na_value=np.nan), other))
        for other in contents.unused
        if contents.kinds[other] in "iuf"
        and names_limit(other)
        and contents.describes(other, name) is not False
    ]
    plain = Substitutes(name, values, non_detects)
    return max([plain, *ignored], key=lambda each: each.suspects)
