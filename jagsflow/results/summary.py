"""The summarisers: from the draws of any quantities, or of the parameters, to a table."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from jagsflow.core.arrays import Floats, describe, quantiles
from jagsflow.core.chains import elements
from jagsflow.core.errors import ModelError, is_number
from jagsflow.sampling.diagnostics import mcse_mean
from jagsflow.sampling.run import Run

LEVEL = 0.95
ESTIMATE, LOWER, UPPER, UCL, LCL, PROBABILITY = range(6)
COLUMNS = "estimate", "lower", "upper", "ucl", "lcl", "prob_above"

SUMMARY = "mean", "sd", "q2.5", "q50", "q97.5", "mcse_mean", "ess_bulk", "ess_tail", "r_hat"


class Numbered(str):
    """A `label` that several rows share, with this row's place: "depth = 5 (row 2)"."""

    label: Any


def told_apart(labels: Sequence[Any]) -> list[Any]:
    """The labels, with those `Numbered` that are equal to another, or that read like one."""
    found, equal, alike = list(labels), Counter(labels), Counter(map(str, labels))
    for place, label in enumerate(labels):
        if equal[label] > 1 or alike[str(label)] > 1:
            found[place] = Numbered(f"{label} (row {place + 1})")
            found[place].label = label
    return found


@dataclass(eq=False)
class Table:
    """Rows by key, of numbers and then of text. A DataFrame for each would slow many small fits.

    `notes` say how to read it, and `corner` stands over its index.
    """

    names: tuple[str, ...]
    keys: list[tuple[Any, ...]]
    columns: Sequence[str]
    values: Floats
    text: dict[str, list[Any]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    corner: str | None = None

    def __len__(self) -> int:
        return len(self.keys)

    @classmethod
    def restored(cls, fields: dict[str, Any]) -> Self:
        """From its `vars`, as JSON gives them back."""
        names, keys = tuple(fields["names"]), list(map(tuple, fields["keys"]))
        return replace(cls(**fields), names=names, keys=keys, values=np.array(fields["values"]))

    @property
    def labels(self) -> list[Any]:
        """The last part of each key."""
        return [key[-1] for key in self.keys]

    def items(self) -> Iterator[tuple[tuple[Any, ...], dict[str, Any]]]:
        """Each key, with its row by column."""
        return ((key, self._row(place)) for place, key in enumerate(self.keys))

    def row(self, *key: Any) -> dict[str, Any]:
        """A table without `where` ignores that part of the key."""
        return self._row(self.keys.index(key[-len(self.names) :]))

    def _row(self, place: int) -> dict[str, Any]:
        cells = dict(zip(self.columns, self.values[place].tolist(), strict=True))
        return cells | {name: column[place] for name, column in self.text.items()}

    def as_labelled(self) -> Self:
        """With the labels as they were given, for callers that go by position. Keys may repeat."""
        keys = [tuple(k.label if isinstance(k, Numbered) else k for k in key) for key in self.keys]
        return replace(self, keys=keys)

    def frame(self) -> pd.DataFrame:
        """As users get it, with the notes in `attrs`."""
        parts = [list(part) for part in zip(*self.keys, strict=True)] or [[]] * len(self.names)
        index = pd.Index(parts[0], name=self.names[0], tupleize_cols=False)
        if len(parts) > 1:
            # Levels in the order given let pandas look rows up without a warning about sorting.
            codes, levels = zip(*(pd.Series(part).factorize() for part in parts), strict=True)
            index = pd.MultiIndex(levels, codes, names=self.names)
        table = pd.DataFrame(self.values, index, list(self.columns), copy=True).assign(**self.text)
        table.columns.name, table.attrs["notes"] = self.corner, tuple(self.notes)
        return table


def check_level(level: Any) -> float:
    """The probability that intervals and limits hold."""
    if not (is_number(level) and 0.5 <= level < 1):
        raise ModelError(
            f"level is a probability from 0.5 to under 1, such as 0.95, not {level!r}."
        )
    return float(level)


def summarise(values: Floats, weights: Floats | None, level: float, mark: Any = np.nan) -> Floats:
    """`COLUMNS` for each row of draws. The last is the probability of lying above `mark`."""
    shares = [0.5, (1 - level) / 2, (1 + level) / 2, level, 1 - level]
    above = values > np.reshape(mark, (-1, 1))
    chance = above.mean(axis=1) if weights is None else np.minimum(above @ weights, 1)
    chance = np.where(np.isnan(mark), np.nan, chance)
    return np.column_stack([quantiles(values, shares, weights), chance])


def widen(row: Floats, edges: Floats, ends: tuple[bool, bool], bounds: tuple[float, float]) -> None:
    """Stretch a summary to all that the data allow: its `edges`, and open `ends` to `bounds`."""
    both, (no_floor, no_ceiling) = np.vstack([row, edges]), ends
    if no_floor or no_ceiling:
        both = edges  # the posterior there is the prior's
    row[[LOWER, LCL]] = both[:, [LOWER, LCL]].min(axis=0)
    row[[UPPER, UCL]] = both[:, [UPPER, UCL]].max(axis=0)
    least, most = both[:, PROBABILITY].min(), both[:, PROBABILITY].max()
    if no_floor:
        row[[ESTIMATE, LOWER, LCL]], least = (np.nan, bounds[0], bounds[0]), 0 * least
    if no_ceiling:
        row[[ESTIMATE, UPPER, UCL]], most = (np.nan, bounds[1], bounds[1]), 0 * most + 1
    # Of that range of probabilities, the end nearer to even odds, or NaN if it spans them.
    row[PROBABILITY] = most if most < 0.5 else least if least >= 0.5 else np.nan


def parameter_summary(run: Run) -> Table:
    """The table of `Fit.summary`."""
    (names, draws), found = elements(run.posterior), run.diagnostics
    figures = describe(draws.reshape(len(names), -1), [0.025, 0.5, 0.975])
    checks = mcse_mean(draws), found.ess_bulk, found.ess_tail, found.r_hat
    values = np.column_stack([*figures, *checks])
    return Table(("parameter",), [(name,) for name in names], SUMMARY, values)
