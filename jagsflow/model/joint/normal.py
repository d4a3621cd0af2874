"""Several censored variables as one multivariate normal, given some measured columns."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np

from jagsflow.core.arrays import Floats, stand_in
from jagsflow.core.weights import Weights, root_weighted, weighted_mean, weighted_sd
from jagsflow.families.links import ATANH, IDENTITY, LOG
from jagsflow.model.correlations import covariance_root
from jagsflow.model.joint import truncated
from jagsflow.model.reported import Reported

_EM_STEPS = 100


@dataclass(frozen=True, eq=False)
class Bounds:
    """On the scale where the variables are normal. `given` begins with a column of ones.

    A row with a censored value has a weight of 1, as no two copies would share that value.
    """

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
        least = 1e-3 * weighted_sd(values.T, weights)
        for _ in range(_EM_STEPS):
            means = (coefficients := values @ solve) @ self.given.T
            squares = weighted_mean(((values - means) ** 2 + variances).T, weights)
            sds = np.fmax(np.sqrt(squares), least)
            own = means[hidden], np.repeat(sds, hidden.sum(axis=1))
            before = values[hidden]
            moments = truncated.moments(self.lower[hidden], self.upper[hidden], *own)
            values[hidden], variances[hidden] = moments
            if (abs(moments[0] - before) < 2e-3 * own[1]).all():
                break
        return coefficients, sds


@dataclass(frozen=True, eq=False)
class JointNormal:
    """Of the variables themselves, or of the logs of those `on_logs`.

    Its parameters are the end of theta: each variable's mean and its coefficients on the centred
    columns `terms`, then the log sds, then the partial correlations on the scale of atanh.
    """

    names: list[str]
    on_logs: list[bool]
    terms: list[str]

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(len(self.names)), 2))

    @property
    def size(self) -> int:
        return len(self.names) * (len(self.terms) + 2) + len(self.pairs)

    @property
    def stems(self) -> list[str]:
        """For the parameters' names, which in NetCDF cannot hold a slash."""
        return [name.replace("/", "_") for name in self.names]

    def split(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The coefficients (..., variable, column), the log sds and the partial correlations."""
        count, width = len(self.names), len(self.terms) + 1
        own, log_sds, partials = np.split(
            theta[..., -self.size :], [count * width, count * (width + 1)], axis=-1
        )
        return own.reshape(*own.shape[:-1], count, width), log_sds, partials

    def root(self, theta: Floats) -> Floats:
        """The covariance's lower Cholesky factor: (..., variable, variable)."""
        _, log_sds, partials = self.split(theta)
        return covariance_root(self, np.clip(log_sds, -150, 150), np.clip(partials, -15, 15))

    def reported(self, axes: Floats) -> list[Reported]:
        """`axes` is the identity matrix of the whole of theta."""
        coefficients, sds, partials = self.split(np.arange(len(axes)))
        found = []
        for stem, own, sd in zip(self.stems, coefficients, sds, strict=True):
            found.append(Reported(f"mu_{stem}", IDENTITY, axes[own[:1]]))
            if self.terms:
                slopes = axes[own[1:]], self.terms, "given_term"
                found.append(Reported(f"beta_{stem}", IDENTITY, *slopes))
            found.append(Reported(f"sigma_{stem}", LOG, axes[[sd]]))
        labels = [f"{self.names[a]}, {self.names[b]}" for a, b in self.pairs]
        return found + [Reported("cor", ATANH, axes[partials], labels, "pair")] * bool(labels)
