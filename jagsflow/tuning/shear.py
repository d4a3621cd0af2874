"""Proposals that follow a curved ridge.

A posterior of a few parameters is nearly normal but for the cubic terms of its log density. Each
coordinate's own skew takes up those in one coordinate. A term c z_i z_j z_k in several is taken up
by the shear z_k -> z_k + c z_i z_j. Shears of later coordinates by earlier ones together have a
Jacobian of 1, as a triangular map does (Parno and Marzouk 2018, SIAM/ASA JUQ 6:645). So do those of
earlier ones by later ones, and the two in turn take up every term.
"""

from dataclasses import asdict, dataclass
from itertools import combinations_with_replacement

import numpy as np

from jagsflow.bugs.builder import Builder
from jagsflow.core.arrays import Floats
from jagsflow.tuning.proposals import LogDensity, Proposals

_MOST_COORDINATES = 7  # the terms to fit are about a sixth of their cube
_WORTH_IT = 1e-3  # the variance of the log weights, under which fitting costs more than it saves
_PAIRS_A_TERM = 3  # of opposite points


@dataclass(frozen=True, eq=False, kw_only=True)
class ShearedProposals(Proposals):
    """Each of the `shears` in turn adds its product with the `_products` of z."""

    shears: Floats

    def from_scores(self, w: Floats) -> tuple[Floats, Floats]:
        z, densities = super().from_scores(w)
        for shear in self.shears:
            z = z + _products(z) @ shear.T
        return z, densities

    def log_density(self, z: Floats) -> Floats:
        for shear in self.shears[::-1]:
            sheared = z
            for _ in range(self.size):  # each pass settles one more coordinate
                z = sheared - _products(z) @ shear.T
        return Proposals.joined([self]).log_density(z)

    def write(self, bugs: Builder, name: str = "z", uniform: str | None = None) -> None:
        super().write(bugs, z := f"{name}_plain", uniform or f"{name}_u")
        first, second = np.add(np.triu_indices(self.size), 1)
        i, j = bugs.given(f"{name}_first", first), bugs.given(f"{name}_second", second)
        for node, shear in zip([f"{name}_half", name], self.shears, strict=True):
            matrix = bugs.given(f"{node}_shear", shear)
            z = bugs.define(node, f"{z} + {matrix} %*% ({z}[{i}] * {z}[{j}])")


@np.errstate(all="ignore")
def sheared(plain: Proposals, log_density: LogDensity) -> Proposals:
    """If that fits far better. The cubic terms are fitted to the odd part of the log weights."""
    if not 2 < (size := plain.size) <= _MOST_COORDINATES:
        return plain
    if (mismatch := plain.mismatch(log_density)) < _WORTH_IT:
        return plain
    terms = [*combinations_with_replacement(range(size), 3)]
    w = np.random.default_rng(0).standard_normal((_PAIRS_A_TERM * len(terms), size))
    z, densities = plain.from_scores(np.vstack([w, -w]))
    ahead, behind = np.split(np.nan_to_num(log_density(z) - densities.sum(axis=1)), 2)
    cubics = np.linalg.pinv(np.hstack([w[:, terms].prod(axis=-1), w])) @ (ahead - behind) / 2
    shears = np.zeros((2, size, size, size))
    for (i, j, k), cubic in zip(terms, cubics, strict=False):
        shears[0, k, i, j], shears[1, i, j, k] = cubic * (j < k), cubic * (i < j == k)
    curved = ShearedProposals(**asdict(plain), shears=shears[..., *np.triu_indices(size)])
    return curved if 2 * curved.mismatch(log_density) < mismatch else plain


def _products(z: Floats) -> Floats:
    """Of each pair of coordinates."""
    first, second = np.triu_indices(z.shape[-1])
    return z[..., first] * z[..., second]
