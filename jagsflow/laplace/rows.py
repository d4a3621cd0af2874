"""The fitted rows in the shape that optimisation and the marginal form share."""

from dataclasses import dataclass, replace

import numpy as np

from jagsflow.core.arrays import Floats
from jagsflow.families.catalogue import Family, Residual
from jagsflow.model.likelihood import working_log_likelihood
from jagsflow.model.specification import Specification

_STEP = 5e-4
_ETA_STEPS = np.array([0, 1, -1, 0, 0, 1, -1])[:, None] * _STEP
_SPREAD_STEPS = np.array([0, 0, 0, 1, -1, 1, -1])[:, None] * _STEP


@dataclass(frozen=True, eq=False)
class Slopes:
    """Each row's first and second derivatives in eta (e) and the log spread (s)."""

    e: Floats
    s: Floats
    ee: Floats
    es: Floats
    ss: Floats


@dataclass(frozen=True, eq=False)
class Rows:
    """Distinct rows on the working scale, each standing for `count` equal ones.

    `x` is orthogonal, and its coefficients are turned into the user's by `basis`. Rows are sorted
    by `cell`, a combination of group levels. `codes` and `slopes` have a column a group term.
    """

    family: Family
    lower: Floats
    upper: Floats
    x: Floats
    basis: Floats
    codes: np.ndarray
    slopes: Floats
    cell: np.ndarray
    count: Floats

    @classmethod
    def of(cls, spec: Specification) -> "Rows":
        (lower, upper), x = spec.bounds, spec.design.matrices.x
        groups = spec.design.matrices.groups
        codes = np.array([g.codes for g in groups], dtype=int).reshape(-1, len(x)).T
        slopes = np.array([g.values for g in groups]).reshape(-1, len(x)).T
        cell = np.zeros(len(x), dtype=int)
        for column in codes.T:
            cell = np.unique(cell * len(x) + column, return_inverse=True)[1]

        keys = np.column_stack([cell, lower, upper, x, slopes])
        fingerprint = keys[:, 3:] @ np.sqrt(np.arange(2, keys.shape[1] - 1))
        order = np.lexsort((fingerprint, upper, lower, cell))
        keys = keys[order]
        starts = np.flatnonzero(np.append(True, (keys[1:] != keys[:-1]).any(axis=1)))
        first, count = order[starts], np.diff(starts, append=len(x)).astype(float)

        r = np.linalg.qr(x, mode="r") / np.sqrt(len(x))
        basis = np.linalg.inv(r * np.sign(np.diag(r))[:, None]) if x.shape[1] > 1 else 1 / abs(r)
        return cls(
            spec.family,
            lower[first],
            upper[first],
            x[first] @ basis,
            basis,
            codes[first],
            slopes[first],
            cell[first],
            count,
        )

    @property
    def residual(self) -> Residual:
        return self.family.residual

    def __len__(self) -> int:
        return len(self.count)

    def __getitem__(self, rows: np.ndarray) -> "Rows":
        columns = "lower", "upper", "x", "codes", "slopes", "cell", "count"
        return replace(self, **{name: getattr(self, name)[rows] for name in columns})

    def log_likelihood(self, eta: Floats, spread: float | Floats) -> Floats:
        """The term of one row of each kind."""
        return working_log_likelihood(self.residual, self.lower, self.upper, eta, spread)

    def differentiate(self, eta: Floats, spread: float) -> Slopes:
        """By central differences, so that a family needs to supply no derivatives."""
        unit = spread if self.residual.costs.scaled else min(spread, 1)
        at, right, left, up, down, both, neither = self.count * self.log_likelihood(
            eta + unit * _ETA_STEPS, spread * np.exp(_SPREAD_STEPS)
        )
        ee, ss = right + left - 2 * at, up + down - 2 * at
        return Slopes(
            e=(right - left) / (2 * _STEP * unit),
            s=(up - down) / (2 * _STEP),
            ee=np.minimum(ee, 0) / (_STEP * unit) ** 2,  # every family is log-concave in eta
            es=(both + neither - 2 * at - ee - ss) / (2 * _STEP**2 * unit),
            ss=ss / _STEP**2,
        )
