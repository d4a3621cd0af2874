"""The rows of several censored variables."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from jagsflow.core.arrays import Floats, stand_in
from jagsflow.core.weights import Weights, root_weighted, weighted_mean, weighted_sd
from jagsflow.model.hidden import truncated

_EM_STEPS = 100
_SETTLED = 2e-3  # the change in a step of EM, in sds, that is enough for a start
_LEAST_SD = 1e-3  # of the values' own, so that a perfect fit leaves a spread


@dataclass(frozen=True, eq=False)
class Bounds:
    """On the scale where the variables are normal. `given` begins with a column of ones."""

    lower: Floats  # (variable, row)
    upper: Floats
    given: Floats  # (row, column)
    weights: Weights

    def __len__(self) -> int:
        return len(self.given)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        ends = self.lower[:, rows], self.upper[:, rows]
        return type(self)(*ends, self.given[rows], self.weights[rows])

    @property
    def hidden(self) -> np.ndarray:
        return self.lower < self.upper

    @property
    def table(self) -> Floats:
        return np.hstack([self.lower.T, self.upper.T, self.given])

    @cached_property
    def margins(self) -> tuple[Floats, Floats]:
        """Each variable's own coefficients and sd, near their maximum likelihood, by EM."""
        weights, hidden = self.weights, self.hidden
        solve = root_weighted(np.linalg.pinv(root_weighted(self.given, weights)).T, weights)
        values = stand_in(self.lower, self.upper)
        variances = np.zeros_like(values)
        least = _LEAST_SD * weighted_sd(values.T, weights)
        for _ in range(_EM_STEPS):
            means = (coefficients := values @ solve) @ self.given.T
            squares = weighted_mean(((values - means) ** 2 + variances).T, weights)
            sds = np.fmax(np.sqrt(squares), least)
            own = means[hidden], np.repeat(sds, hidden.sum(axis=1))
            before = values[hidden]
            moments = truncated.moments(self.lower[hidden], self.upper[hidden], *own)
            values[hidden], variances[hidden] = moments
            if (abs(moments[0] - before) < _SETTLED * own[1]).all():
                break
        return coefficients, sds
