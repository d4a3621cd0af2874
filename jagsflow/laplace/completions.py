"""Hidden values, integrated out by a quadrature whose points are held fixed.

A row with hidden values becomes several complete rows, one for each point, and its likelihood is a
weighted sum of theirs. The points are laid for one value of the parameters, and serve near it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from jagsflow.core.arrays import Floats, stand_in
from jagsflow.laplace.distinct_rows import DistinctRows
from jagsflow.model.hidden.conditional import Conditional


@dataclass(frozen=True, eq=False)
class Completions:
    """Each of `rows` completes the row numbered `source`. A complete row is there once."""

    rows: DistinctRows
    source: np.ndarray
    values: Floats  # (variable, point)
    log_weights: Floats

    @classmethod
    def of(cls, rows: DistinctRows, given: Conditional, points: int) -> Self:
        """`given` is the law of the rows' values, at one draw."""
        parts = [
            (
                own.repeat(len(logs)),
                values[:, :, 0].mT.reshape(len(values), -1),
                logs[:, 0].T.ravel(),
            )
            for own, values, logs in given.quadrature(points)
        ]
        source, values, logs = (np.hstack(each) for each in zip(*parts, strict=True))
        usable = np.isfinite(values).all(axis=0) & np.isfinite(logs)
        values = np.where(
            usable, values, stand_in(given.bounds.lower, given.bounds.upper)[:, source]
        )
        return cls(rows[source].completed(values), source, values, np.where(usable, logs, -1e100))

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each row's points begin."""
        return np.flatnonzero(np.diff(self.source, prepend=-1))

    def total(self, cells: Floats) -> Floats:
        """Over each row's points, which are the last axis."""
        return np.add.reduceat(cells, self.starts, axis=-1)

    def integrated(self, terms: Floats) -> Floats:
        """Each row's log-likelihood, from those of its points."""
        logs = np.fmax(terms + self.log_weights, -np.inf)
        top = np.maximum.reduceat(logs, self.starts, axis=-1)
        return top + np.log(self.total(np.exp(logs - top[..., self.source])))

    def shares(self, terms: Floats) -> Floats:
        """Each point's part in its row's likelihood."""
        return np.nan_to_num(
            np.exp(terms + self.log_weights - self.integrated(terms)[..., self.source])
        )
