"""What reading found in which rows, kept by row so that any subset can be judged alone."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jagsflow.core.arrays import Floats, Mask, Positions
from jagsflow.core.errors import Caution, DataError, Note, count, listing, name_rows


class Finding(NamedTuple):
    """One thing that is true of some rows, with the cells to quote as evidence."""

    rows: Mask
    what: str
    remedy: str = ""
    cells: NDArray[Any] | None = None
    level: type[Note] = Note

    def take(self, positions: Positions) -> Self:
        """The finding within some rows."""
        cells = None if self.cells is None else self.cells[positions]
        return self._replace(rows=self.rows[positions], cells=cells)

    def as_problem(self, labels: pd.Index) -> str:
        """The message that names its rows, with their cells and the remedy."""
        cells: Any = [] if self.cells is None else self.cells[self.rows][:8]
        quoted = f": {listing(dict.fromkeys(map(quote, cells)))}" if len(cells) else ""
        return f"{self.what} in {name_rows(labels[self.rows])}{quoted}. {self.remedy}"

    def as_note(self, labels: pd.Index, kind: str) -> Note:
        """The sentence that counts and names its rows, out of its numbers if it has `cells`."""
        named = labels[self.rows]
        many = count(len(named), "row")
        if self.cells is not None:
            many = f"{len(named):,} of {(~np.isnan(self.cells)).sum():,} values"
        text = f"{many} {self.what} ({name_rows(named)}). {self.remedy}"
        return self.level(text.strip(), kind)


@dataclass
class Findings:
    """The problems that make rows unusable, and the notes on how the others were read."""

    labels: pd.Index
    problems: list[Finding] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)

    @property
    def refused(self) -> Mask:
        """The rows with a problem."""
        return self._rows_of(self.problems)

    @property
    def doubted(self) -> Mask:
        """The rows that are refused, or that a caution is about."""
        return self._rows_of([*self.problems, *(n for n in self.notes if n.level is Caution)])

    def _rows_of(self, findings: list[Finding]) -> Mask:
        return np.any([np.zeros(len(self.labels), bool), *(each.rows for each in findings)], axis=0)

    def refuse(self, rows: Mask, what: str, remedy: str, cells: Any = None) -> None:
        """Record a problem. A row keeps only its first, since later ones follow from it."""
        if rows.any() and (rows := rows & ~self.refused).any():
            quoted = None if cells is None else np.asarray(cells)
            self.problems.append(Finding(rows, what, remedy, quoted))

    def note(self, rows: Mask, what: str, level: type[Note] = Note) -> None:
        """Record how rows were read; `what` continues the words "3 rows"."""
        if rows.any():
            self.notes.append(Finding(rows, what, level=level))

    def caution(self, rows: Mask, what: str, remedy: str, numbers: Floats | None = None) -> None:
        """Record a reading that may be wrong, and how to settle it."""
        if rows.any():
            self.notes.append(Finding(rows, what, remedy, numbers, Caution))

    def take(self, positions: Positions) -> "Findings":
        """The findings within some rows, without those that touch none of them."""

        def within(findings: list[Finding]) -> list[Finding]:
            return [each.take(positions) for each in findings if each.rows[positions].any()]

        return Findings(self.labels[positions], within(self.problems), within(self.notes))

    def as_notes(self, kind: str = "reading") -> list[Note]:
        """A sentence for each note and caution."""
        return [each.as_note(self.labels, kind) for each in self.notes]

    def raise_problems(self) -> None:
        """Raise DataError with every problem, if there is one."""
        if self.problems:
            raise DataError("\n".join(p.as_problem(self.labels) for p in self.problems))


class Doubtful(str):
    """A cell that a file's reader could not settle, and why it must not be read.

    Being in the cell, the doubt outlives a merge. Converting the column ends it.
    """

    what: str
    remedy: str

    def __new__(cls, text: str, what: str = "", remedy: str = "") -> Self:
        cell = super().__new__(cls, text)
        cell.what, cell.remedy = what, remedy
        return cell


def raise_doubts(table: pd.DataFrame, used: Collection[str], remedy: str = "") -> None:
    """Raise what `read_table` could not settle in these columns, or only what has this remedy."""
    for name in (name for name in used if name in table and table[name].dtype == object):
        if Doubtful in set(map(type, cells := table[name].to_numpy())):
            rows = np.array([isinstance(cell, Doubtful) for cell in cells])
            if remedy in (first := cells[rows.argmax()]).remedy:
                doubt = Finding(rows, f"{name} {first.what}", first.remedy, cells)
                raise DataError(doubt.as_problem(table.index))


def quote(cell: object) -> str:
    """A cell as a message shows it: text in quotes and cut short, numbers as typed."""
    if isinstance(cell, str):
        return repr(str(cell) if len(cell) <= 40 else f"{cell[:40]}...")
    if isinstance(cell, float):
        return "blank" if np.isnan(cell) else f"{cell:.10g}"
    return str(cell)
