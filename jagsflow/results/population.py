"""The distribution of values over a set of rows, for each draw.

On the working scale it is a mixture. Each part is a centre, plus normal scatter, plus the
family's residual. The scatter holds the groups that are averaged over, and the differences
between rows that share a part.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy import special

from jagsflow.core.arrays import Floats
from jagsflow.families.catalogue import FAMILIES, Family

_MOST_DISTINCT = 12
_MOST_PARTS = 64
_PART_WIDTH = 0.25  # of the spread within a row
_BLOCK_VALUES = 1_000_000


@dataclass(frozen=True, eq=False)
class Linear:
    """Row i is centred on `coefficients @ x[i]`, with variance `variances @ loadings[i]`."""

    coefficients: Floats  # (draw, column)
    x: Floats
    variances: Floats  # (draw, group term)
    loadings: Floats


@dataclass(frozen=True, eq=False)
class Population:
    family: Family
    spread: Floats  # (draw, 1)
    centre: Floats  # (draw, part)
    scatter: Floats  # (draw, part), as a variance
    share: Floats  # (part,)

    @classmethod
    def single(cls, family: Family, spread: Floats, centre: Floats) -> Self:
        return cls(family, spread, centre, np.zeros_like(centre), np.ones(1))

    @classmethod
    def over(cls, family: Family, spread: Floats, rows: Linear) -> Self:
        """Rows that are alike share a part, so that memory does not grow as rows x draws."""
        labels = _parts(rows, float(np.median(spread)))
        centre, scatter = np.empty((2, len(spread), labels.max() + 1))
        for part in range(centre.shape[1]):
            x, loadings = rows.x[labels == part], rows.loadings[labels == part]
            centre[:, part] = rows.coefficients @ x.mean(axis=0)
            scatter[:, part] = rows.variances @ loadings.mean(axis=0)
            if (x != x[0]).any():
                root = np.linalg.qr(x - x.mean(axis=0), mode="r")
                scatter[:, part] += ((rows.coefficients @ root.T) ** 2).sum(axis=1) / len(x)
        return cls(family, spread, centre, scatter, np.bincount(labels) / len(labels))

    def mean(self) -> Floats:
        """In the data's units. Everything else here is on the working scale."""
        if not self.family.positive:
            return self.moments()[0]
        logs = self.centre + self.scatter / 2 + self.family.residual.log_mean_exp(self.spread)
        return self.family.from_working(logs) @ self.share

    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the standard deviation."""
        shift, sd = residual_moments(self.family, self.spread[:, 0])
        centre = self.centre @ self.share
        between = ((self.centre - centre[:, None]) ** 2 + self.scatter) @ self.share
        return centre + shift, np.sqrt(between + sd**2)

    def probability(self, value: float, above: bool = False) -> Floats:
        """The share of values at or below `value`, or else above it."""
        curve = self.family.residual.logsf if above else self.family.residual.logcdf
        with np.errstate(all="ignore"):
            shares = [np.exp(curve(value - eta, s)) @ w for eta, s, w in self._blocks()]
        return np.minimum(np.concatenate(shares), 1)

    def quantile(self, probability: float) -> Floats:
        return np.concatenate([self._quantile(probability, *block) for block in self._blocks()])

    def _quantile(self, probability: float, eta: Floats, spread: Floats, weights: Floats) -> Floats:
        residual = self.family.residual
        each = eta + residual.quantile(probability, spread)
        if len(weights) == 1:
            return each[:, 0]
        from scipy.optimize.elementwise import find_root

        unit, low = spread.min(axis=1), each.min(axis=1)

        def shortfall(steps: Floats, draw: np.ndarray) -> Floats:
            value = (low[draw] + steps * unit[draw])[:, None]
            with np.errstate(all="ignore"):
                below = np.exp(residual.logcdf(value - eta[draw], spread[draw]))
            return below @ weights - probability

        bracket = -0.1, (each.max(axis=1) - low) / unit + 0.1
        close = {"xatol": 1e-5, "fatol": 1e-7}
        steps = find_root(shortfall, bracket, args=(np.arange(len(eta)),), tolerances=close).x
        return low + steps * unit

    def _blocks(self) -> Iterator[tuple[Floats, Floats, Floats]]:
        """The mixture without scatter, as (eta, spread, weights), some draws at a time."""
        spread, sd, (nodes, weights) = self.spread, np.sqrt(self.scatter), _normal_nodes(1)
        if self.family.residual is FAMILIES["normal"].residual:
            spread = np.hypot(spread, sd)  # normals add, so nothing is left to integrate
        elif sd.any():
            ratio = np.quantile(sd.max(axis=1) / spread[:, 0], 0.9)
            nodes, weights = _normal_nodes(int(min(3 + 8 * ratio**2, 150)))
        weights = np.outer(self.share, weights).ravel()
        step = max(1, _BLOCK_VALUES // len(weights))
        for start in range(0, len(spread), step):
            draws = slice(start, start + step)
            eta = self.centre[draws, :, None] + sd[draws, :, None] * nodes
            yield eta.reshape(-1, len(weights)), spread[draws], weights


def residual_moments(family: Family, spread: Floats) -> tuple[Floats, Floats]:
    """The residual's mean and sd, by quadrature, so that a family needs to supply neither.

    Over the spread they are constant, or for the gamma smooth, so a short table serves all draws.
    """
    nodes, weights = _normal_nodes(20)
    grid = np.exp(np.linspace(np.log(spread.min()), np.log(spread.max()), 48))
    values = family.residual.quantile(special.ndtr(nodes), grid[:, None]) / grid[:, None]
    mean = values @ weights
    sd = np.sqrt((values - mean[:, None]) ** 2 @ weights)
    return spread * np.interp(spread, grid, mean), spread * np.interp(spread, grid, sd)


@cache
def _normal_nodes(size: int) -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.hermite_e.hermegauss(size)
    kept = weights > 1e-10
    return nodes[kept], weights[kept] / weights[kept].sum()


def _parts(rows: Linear, spread: float) -> np.ndarray:
    """Number the distinct rows or, if they are many, the cells of rows that the fit finds alike."""
    if (labels := _numbered(np.column_stack([rows.x, rows.loadings]), _MOST_DISTINCT)) is not None:
        return labels
    mean = rows.coefficients.mean(axis=0)
    root = np.linalg.qr(rows.coefficients - mean, mode="r") / np.sqrt(len(rows.coefficients))
    doubt = np.linalg.norm(rows.x @ root.T, axis=1)
    scatter = np.sqrt(rows.loadings @ np.median(rows.variances, axis=0))
    keys = np.column_stack([rows.x @ mean, doubt, scatter])
    width = _PART_WIDTH * np.hypot(spread, scatter.min())
    while (labels := _numbered((keys - keys.min(axis=0)) // width, _MOST_PARTS)) is None:
        width *= 1.5
    return labels


def _numbered(keys: Floats, most: int) -> np.ndarray | None:
    """Equal rows get equal numbers, unless that takes more than `most`."""
    labels = np.zeros(len(keys), dtype=int)
    for column in keys.T:
        values, codes = np.unique(column, return_inverse=True)
        labels = np.unique(labels * len(values) + codes, return_inverse=True)[1]
        if labels.max() >= most:
            return None
    return labels
